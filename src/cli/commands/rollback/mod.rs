//! `sadopt rollback`

mod saved;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use miette::Context;

use self::saved::Saved;
use crate::adopt::{
    Applied, Edits, Operation, Rollback, RollbackPlan, Selector, Undo, edits_since,
    forces_replacement, joined, restored_parts,
};
use crate::cli::{
    ChangeSet, Exit, Hint, Impact, Invocation, Result, RollbackSource, SelectorArgs, SummaryLine,
    Target, WriteArgs, choose_environment, connect, get_secrets, has_context, open_repository,
    open_repository_or_folder,
};
use crate::cluster::{Purpose, Restoration, RestoreStep, VerifiedCluster};
use crate::model::{SecretEdit, Secrets, StoredEnvironment, by_reference};
use crate::repo;
use crate::repo::{Access, Editor, Git, read_histories};
use crate::threads::concurrently;

/// Go back to the moment before a backup, or to a commit
///
/// Restores the Secrets exactly, and undoes what that command wrote in the repository; later work
/// stays. An entry that is taken out leaves a guard, so that no apply deletes the Secret. Every
/// write is first tried on the server as a dry run, and what is overwritten goes into a new backup.
/// Exits with 1 if it has to leave an entry as it is.
///
/// With --rev, it needs no BACKUP and writes nothing to the cluster. It makes the entries and values
/// what they were at that commit, as a new change for `sadopt apply`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt rollback backup.yaml
  sadopt rollback backup.yaml proc/db --cluster-only
  sadopt rollback --rev 'HEAD~1' proc/db
  sadopt rollback saved-with-kubectl.yaml --recreate")]
pub struct RollbackArgs {
    /// A backup of sadopt's, or what `kubectl get secret -o yaml` or `-o json` saved
    #[arg(value_name = "BACKUP", required_unless_present = "rev")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectorArgs,
    /// Go back to this git revision instead of a backup
    #[arg(long, value_name = "REV", conflicts_with_all = ["cluster_only", "recreate", "rebind"])]
    rev: Option<String>,
    /// Restore the Secrets, and leave the repository as it is
    #[arg(long, conflicts_with_all = ["repo_only", "never_applied", "recompute"])]
    cluster_only: bool,
    /// Undo the change in the repository, and do not contact the cluster
    #[arg(long, conflicts_with_all = ["recreate", "rebind"])]
    repo_only: bool,
    /// Delete and create a Secret that is immutable or has another type by now
    #[arg(long)]
    recreate: bool,
    /// Let an entry that was captured over its computed data be computed again
    #[arg(long)]
    recompute: bool,
    /// Leave out the guard, because no apply has run since the capture
    #[arg(long)]
    never_applied: bool,
    /// Bind the environment to this cluster, because its own was rebuilt
    #[arg(long)]
    rebind: bool,
    #[command(flatten)]
    write: WriteArgs,
}

impl RollbackArgs {
    fn undo<'a>(&self, stored: &'a StoredEnvironment) -> Undo<'a> {
        let applied = if self.never_applied { Applied::Never } else { Applied::Perhaps };
        Undo { stored, applied, may_recompute: self.recompute }
    }
}

pub fn run(cx: &Invocation<'_>, args: &RollbackArgs) -> Result<Exit> {
    match (&args.rev, args.backup.as_deref()) {
        (Some(revision), first) => {
            // The parser takes the first selector for a backup.
            let first = first.map(|word| word.to_string_lossy().parse()).transpose()?;
            to_commit(cx, args, revision, &args.selection.selector_with(first)?)
        }
        (None, path) => to_backup(cx, args, path.unwrap_or(Path::new("-"))),
    }
}

fn to_commit(
    cx: &Invocation<'_>,
    args: &RollbackArgs,
    revision: &str,
    selector: &Selector,
) -> Result<Exit> {
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let commit = Git::at(repository.root.path()).commit(revision)?;
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let mut edits =
        edits_since(&repository.stored_at(&env, &commit, &cx.keyring)?, &editor.stored, selector);
    selector.require_matches(
        &edits.iter().map(|edit| &edit.secret).collect(),
        "Secret that is or was declared",
    )?;
    edits.retain(SecretEdit::is_change);

    let returning = edits.iter().filter(|edit| edit.before.entry.is_some());
    let present = read_if_possible(cx, args, &editor, None, returning)?;
    let rollback = Rollback {
        saved: &Secrets::new(),
        live: None,
        edits: Edits::SinceCommit(&edits),
        present: &present,
        histories: &read_histories(
            &repository,
            &env,
            &present.keys().cloned().collect(),
            &cx.keyring,
        )?,
        undo: args.undo(&editor.stored),
        may_recreate: false,
    };
    let plan = rollback.plan()?;
    let operation = Operation::Rollback { writes_to_cluster: false, skips_later_work: true };
    let change = ChangeSet::new(&editor, operation, &plan.edits, summary_lines(&plan));
    if change.going_back_to(Some(RollbackSource::Commit(commit))).finish(cx, &args.write)? {
        advise(cx, &plan);
    }
    Ok(Exit::findings_if(!plan.kept.is_empty()))
}

fn to_backup(cx: &Invocation<'_>, args: &RollbackArgs, path: &Path) -> Result<Exit> {
    let mut saved = Saved::read(cx, path)?;
    saved.narrow(&args.selection.selector()?)?;
    let repository = open_repository_or_folder(cx, Access::Write)?;
    let env = saved.environment(cx, &repository)?;
    saved.require_not_foreign(cx, &repository, &env)?;
    if !repository.has_inventory() && (saved.secrets.is_empty() || args.repo_only || args.rebind) {
        return Err(repo::Error::NoRoot(cx.folder.clone()))
            .context("that rollback changes a repository");
    }
    let unrelated =
        if args.cluster_only || args.repo_only { BTreeMap::new() } else { saved.unrelated() };

    let needs_cluster = args.rebind || (!args.repo_only && saved.secrets.len() > unrelated.len());
    let cluster = needs_cluster
        .then(|| connect(cx, &repository, &env, Purpose::use_or_rebind(args.rebind)))
        .transpose()?;
    let (live, editor) = concurrently(
        || {
            cluster
                .as_ref()
                .map(|cluster| saved.read_live(cx, cluster, &repository.binding(&env)))
                .transpose()
        },
        || Editor::open(&repository, &env, &cx.keyring),
    );
    let (live, editor) = (live?, editor?);
    let edits =
        if args.cluster_only || !repository.has_inventory() { &[] } else { &saved.edits[..] };
    let released =
        edits.iter().filter(|edit| edit.before.entry.is_some() && edit.after.entry.is_none());
    let present = read_if_possible(cx, args, &editor, cluster.as_ref(), released)?;
    if live.is_some() {
        saved.secrets.retain(|secret, _| !unrelated.contains_key(secret));
    }
    let rollback = Rollback {
        saved: &saved.secrets,
        live: live.as_ref(),
        edits: Edits::Recorded(edits),
        present: &present,
        histories: &read_histories(
            &repository,
            &env,
            &present.keys().cloned().collect(),
            &cx.keyring,
        )?,
        undo: args.undo(&editor.stored),
        may_recreate: args.recreate,
    };
    let plan = rollback.plan()?;

    let writes = plan.restores.iter().filter(|(_, needed)| *needed != Restoration::Unchanged);
    let writes = Vec::from_iter(writes.map(|(step, _)| *step));
    let overwritten = by_reference(writes.iter().filter_map(|step| step.live.cloned()).collect());
    let source = saved.source(cx, &repository.root)?;
    let operation = Operation::Rollback {
        writes_to_cluster: !writes.is_empty(),
        skips_later_work: matches!(&source, Some(RollbackSource::Backup { newer, .. }) if !newer.is_empty()),
    };
    let left =
        unrelated.iter().map(|(secret, why)| SummaryLine::new(Impact::Skips, "leave", secret, why));
    let lines = summary_lines(&plan).into_iter().chain(left);
    let mut change = ChangeSet::new(&editor, operation, &plan.edits, lines).going_back_to(source);
    if let Some(cluster) = &cluster {
        change = change
            .saving(Target::of_cluster(&env, cluster), &overwritten)
            .rebinding(cluster)
            .restoring(cluster, &writes);
    }
    if change.finish(cx, &args.write)? && live.is_none() {
        advise(cx, &plan);
    }
    for (secret, differences) in &plan.disagreements {
        let name = &secret.reference;
        let harm = if forces_replacement(secret, differences) {
            "replace the Secret"
        } else {
            "write them"
        };
        cx.ui.warn(format!(
            "the stored values of {name} disagree with the backup ({}), and the next apply would \
             {harm}; `sadopt capture {name}` stores the live ones",
            joined(differences)
        ));
    }
    Ok(Exit::findings_if(!plan.kept.is_empty()))
}

/// The live Secrets of `edits`. Without a cluster there are none, and the gate is the only check.
fn read_if_possible<'a>(
    cx: &Invocation<'_>,
    args: &RollbackArgs,
    editor: &Editor<'_>,
    cluster: Option<&VerifiedCluster>,
    edits: impl Iterator<Item = &'a SecretEdit>,
) -> Result<Secrets> {
    let wanted = Vec::from_iter(edits.map(|edit| edit.secret.clone()));
    match cluster {
        Some(cluster) => get_secrets(cx.ui, cluster, &wanted),
        None if wanted.is_empty()
            || args.repo_only
            || !has_context(cx, editor.repository, editor.env) =>
        {
            Ok(Secrets::new())
        }
        None => connect(cx, editor.repository, editor.env, Purpose::Use)
            .and_then(|cluster| get_secrets(cx.ui, &cluster, &wanted))
            .map_err(|error| error.hint("--repo-only goes ahead without looking at the cluster")),
    }
}

fn advise(cx: &Invocation<'_>, plan: &RollbackPlan<'_>) {
    if plan.edits.iter().any(|edit| edit.after.entry.is_some()) {
        cx.ui.next("the cluster is unchanged; `sadopt apply` brings the change there");
    }
}

fn summary_lines(plan: &RollbackPlan<'_>) -> Vec<SummaryLine> {
    let restores = plan.restores.iter().map(|(RestoreStep { wanted, live }, restoration)| {
        let changes = || live.map(|live| restored_parts(wanted, live)).unwrap_or_default();
        let (impact, action, detail) = match restoration {
            Restoration::Unchanged => {
                (Impact::Idle, "unchanged", "the live Secret equals the backup".to_owned())
            }
            Restoration::Update => (Impact::Replaces, "restore", changes()),
            Restoration::Create => (Impact::Adds, "create", "it was deleted".to_owned()),
            Restoration::Recreate => (Impact::Replaces, "recreate", changes()),
            Restoration::Blocked(blocker) => (Impact::Skips, "skip", blocker.to_string()),
        };
        SummaryLine::new(impact, action, &wanted.reference, detail)
    });
    let edits = plan.edits.iter().map(|SecretEdit { secret, before, after, .. }| {
        let (impact, action, detail) = match (&before.entry, &after.entry) {
            (_, None) => (
                Impact::Replaces,
                "unadopt",
                "its entry and values go; the Secret stays".to_owned(),
            ),
            (None, _) => (Impact::Adds, "readopt", "its entry and values return".to_owned()),
            _ if before.key != after.key => {
                (Impact::Adds, "move", format!("back to `{}`", after.key))
            }
            _ => (Impact::Replaces, "revert", "its entry and values, to what they were".to_owned()),
        };
        SummaryLine::new(impact, action, secret, detail)
    });
    let kept =
        plan.kept.iter().map(|(secret, why)| SummaryLine::new(Impact::Skips, "keep", secret, why));
    restores.chain(edits).chain(kept).collect()
}
