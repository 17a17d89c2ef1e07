//! `sadopt rollback`

mod saved;

use std::path::PathBuf;

use self::saved::Saved;
use crate::adopt::{
    Applied, Operation, Rollback, RollbackPlan, forces_replacement, joined, restored_parts,
};
use crate::cli::{
    ChangeSet, Exit, Impact, Invocation, Result, SelectorArgs, SummaryLine, Target, WriteArgs,
    connect, open_repository,
};
use crate::cluster::{Purpose, Restoration, RestoreStep};
use crate::model::SecretEdit;
use crate::repo::{Access, Editor};
use crate::threads::concurrently;

/// Go back to the moment before a backup
///
/// Restores the Secrets exactly, and undoes what that capture wrote in the repository; later work
/// stays. An entry that is taken out leaves a guard, so that no apply deletes the Secret. Every
/// write is first tried on the server as a dry run, and what is overwritten goes into a new backup.
/// Exits with 1 if it has to leave an entry as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt rollback backup.yaml
  sadopt rollback backup.yaml proc/db --cluster-only
  sadopt rollback saved-with-kubectl.yaml --recreate")]
pub struct RollbackArgs {
    /// A backup of sadopt's, or what `kubectl get secret -o yaml` or `-o json` saved
    #[arg(value_name = "BACKUP")]
    backup: PathBuf,
    #[command(flatten)]
    selection: SelectorArgs,
    /// Restore the Secrets, and leave the repository as it is
    #[arg(long, conflicts_with_all = ["repo_only", "never_applied"])]
    cluster_only: bool,
    /// Undo the capture in the repository, and leave the cluster as it is
    #[arg(long, conflicts_with = "recreate")]
    repo_only: bool,
    /// Delete and create a Secret that is immutable or has another type by now
    #[arg(long)]
    recreate: bool,
    /// Leave out the guard, because no apply has run since the capture
    #[arg(long)]
    never_applied: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &RollbackArgs) -> Result<Exit> {
    let mut saved = Saved::read(cx, &args.backup)?;
    saved.narrow(&args.selection.selector()?)?;
    let repository = open_repository(cx, Access::Write)?;
    let env = saved.environment(cx, &repository)?;
    saved.require_not_foreign(cx, &repository, &env)?;
    let needs_cluster = !args.repo_only && !saved.secrets.is_empty();
    let cluster =
        needs_cluster.then(|| connect(cx, &repository, &env, Purpose::Use)).transpose()?;
    let (live, editor) = concurrently(
        || cluster.as_ref().map(|cluster| saved.read_live(cx, cluster)).transpose(),
        || Editor::open(&repository, &env, &cx.keyring),
    );
    let (live, editor) = (live?, editor?);

    let rollback = Rollback {
        saved: &saved.secrets,
        live: live.as_ref(),
        recorded: if args.cluster_only { &[] } else { &saved.edits },
        stored: &editor.stored,
        applied: if args.never_applied { Applied::Never } else { Applied::Perhaps },
        may_recreate: args.recreate,
    };
    let plan = rollback.plan()?;
    let writes = plan.restores.iter().filter(|(_, needed)| *needed != Restoration::Unchanged);
    let writes = Vec::from_iter(writes.map(|(step, _)| *step));

    let operation = Operation::Rollback { writes_to_cluster: !writes.is_empty() };
    let mut change = ChangeSet::new(&editor, operation, &plan.edits, summary_lines(&plan));
    if let (Some(cluster), Some(live)) = (&cluster, &live) {
        change = change.saving(Target::of_cluster(&env, cluster), live).restoring(cluster, &writes);
    }
    let wrote = change.finish(cx, &args.write)?;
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
    if wrote
        && saved.secrets.is_empty()
        && plan.edits.iter().any(|edit| edit.before.entry.is_some() && edit.after.entry.is_some())
    {
        cx.ui.next("plan and apply: this backup holds no live Secret, so the cluster is as it was");
    }
    Ok(Exit::findings_if(!plan.kept.is_empty()))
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
