//! `sadopt rollback`

mod report;
mod saved;
mod steps;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use self::report::{RestoreResult, Rollback};
use self::saved::Saved;
use self::steps::{plan_cluster, plan_repository};
use crate::adopt::{Applied, Difference, compare, joined};
use crate::cli::Exit;
use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::error::{Context, Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::live::connect::Connection;
use crate::cli::output::target::Target;
use crate::cli::output::text::counted;
use crate::cli::write::advice::advise_on_state;
use crate::cli::write::summary::{Impact, Summary};
use crate::cluster::RestoreStep;
use crate::model::{SecretEdit, Secrets, StoredEnvironment};
use crate::repo::{Access, Backup, Transaction};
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
    let repository = cx.repository(Access::Write)?;
    let env = saved.environment(cx, &repository)?;
    let needs_cluster = !args.repo_only && !saved.secrets.is_empty();
    let connection =
        needs_cluster.then(|| cx.connect(&env, repository.binding(&env))).transpose()?;
    let (found, editor) = concurrently(
        || connection.as_ref().map(|connection| saved.read_live(cx, connection)).transpose(),
        || repository.editor(&env, &cx.keyring),
    );
    let ((target, live), editor) =
        (found?.unwrap_or_else(|| (Target::offline(&env), Secrets::new())), editor?);

    let mut steps = Vec::new();
    let wanted = saved.secrets.values().filter(|_| needs_cluster);
    let restores = wanted.map(|wanted| RestoreStep { wanted, live: live.get(&wanted.reference) });
    let restores = plan_cluster(restores, args.recreate, &mut steps)?;
    let applied = if args.never_applied { Applied::Never } else { Applied::Perhaps };
    let recorded = if args.cluster_only { &[] } else { saved.edits.as_slice() };
    let edits = plan_repository(recorded, &saved.secrets, &editor.stored_env, applied, &mut steps);

    let is_partial = steps.iter().any(|step| step.impact == Impact::Skips);

    let mut transaction = Transaction::default();
    if !restores.is_empty() || !edits.is_empty() {
        let overwritten = Backup {
            origin: target.origin("rollback"),
            secrets: Cow::Borrowed(&live),
            edits: Cow::Borrowed(&edits),
            state: None,
        };
        transaction = editor.values.stage_backup(&overwritten, None)?;
    }
    let mut rewiring = None;
    if !edits.is_empty() {
        let unit_blocks = repository.unit_blocks(&env)?;
        let blocks = unit_blocks.revised(&edits)?;
        transaction.extend(editor.stage(&edits, &unit_blocks, &blocks)?);
        rewiring = Some((unit_blocks, blocks));
    }
    if let Some(connection) = &connection {
        connection
            .cluster
            .dry_run(&restores)
            .context("nothing was changed, because a dry run failed")?;
    }

    let question = format!("Roll {env} back?");
    let overwrites = |edit: &SecretEdit| edit.before.entry.is_some() && edit.after.entry.is_some();
    let needs_consent = !restores.is_empty() || edits.iter().any(overwrites);
    let mut report = Rollback { plan: Summary::new(Some(target), steps), cluster: Vec::new() };
    let wrote = report.plan.commit(
        cx,
        &args.write,
        needs_consent.then_some(&question),
        &repository.root,
        transaction,
    )?;
    if let Some(connection) = connection.filter(|_| wrote) {
        report.cluster = restore(cx, &connection, &restores);
    }
    cx.ui.report(&report, args.write.output)?;
    warn_of_disagreement(cx, &saved.secrets, &editor.stored_env, &edits);
    if let Some((unit_blocks, blocks)) = rewiring.filter(|_| wrote) {
        advise_on_state(cx, &repository, &env, &unit_blocks, &edits, &blocks);
    }
    if wrote && saved.secrets.is_empty() && edits.iter().any(overwrites) {
        cx.ui.next("plan and apply: this backup holds no live Secret, so the cluster is as it was");
    }
    match report.cluster.iter().filter(|outcome| outcome.error.is_some()).count() {
        0 => Ok(Exit::findings_if(is_partial)),
        failed => Err(Error::new(format!("{} could not be restored", counted(failed, "Secret")))
            .hint("run the same command again: it does only what is left")),
    }
}

fn restore(
    cx: &Invocation<'_>,
    connection: &Connection,
    restores: &[RestoreStep<'_>],
) -> Vec<RestoreResult> {
    let outcomes = connection.cluster.restore(restores).into_iter().map(|(secret, outcome)| {
        for dropped in outcome.iter().flat_map(|restored| &restored.dropped) {
            cx.ui.warn(format!("{secret} was created without {dropped}"));
        }
        let error = outcome.err().map(|error| Error::from(error).causes.join(": "));
        RestoreResult { secret, error }
    });
    outcomes.collect()
}

/// Names the Secrets that are still declared, and that an apply would change again.
fn warn_of_disagreement(
    cx: &Invocation<'_>,
    saved: &Secrets,
    stored_env: &StoredEnvironment,
    edits: &[SecretEdit],
) {
    let revised: BTreeMap<_, _> = edits.iter().map(|edit| (&edit.secret, &edit.after)).collect();
    for (name, secret) in saved {
        let held = revised.get(name).map(|after| (*after).clone());
        let Some(held) =
            held.or_else(|| stored_env.entries.of(name).map(|entry| stored_env.of(entry)))
        else {
            continue;
        };
        let comparison =
            held.entry.map(|entry| compare(&entry, held.values.as_ref(), Some(secret)));
        if let Some(comparison) = comparison.filter(|comparison| !comparison.differences.is_empty())
        {
            let is_retyped = comparison
                .differences
                .iter()
                .any(|difference| matches!(difference, Difference::Type { .. }));
            let harm =
                if secret.immutable || is_retyped { "replace the Secret" } else { "write them" };
            cx.ui.warn(format!(
                "the stored values of {name} disagree with the backup ({}), and the next apply \
                 would {harm}; `sadopt capture {name}` stores the live ones",
                joined(&comparison.differences)
            ));
        }
    }
}
