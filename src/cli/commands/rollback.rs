//! `sadopt rollback`

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::adopt::{Applied, Difference, Selector, Undo, compare, joined, restored_parts, undo};
use crate::cli::advice::advise_on_state;
use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::error::Context;
use crate::cli::invocation::input_name;
use crate::cli::live::{Connection, Place, Secrets, by_reference};
use crate::cli::markdown::Markdown;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::table::{Cell, Table};
use crate::cli::text::{BAD, GOOD, counted};
use crate::cli::ui::Report;
use crate::cli::{Error, Exit, Invocation, Result, Ui};
use crate::cluster::{Restoration, RestoreStep, SecretRef, read_dump};
use crate::repo::{Access, Backup, EnvName, Holdings, Origin, Repository, Revision, Transaction};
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
    let connection = needs_cluster
        .then(|| cx.connect(&env, repository.binding(&env)))
        .transpose()?;
    let (found, editor) = concurrently(
        || {
            connection
                .as_ref()
                .map(|connection| saved.read_live(cx, connection))
                .transpose()
        },
        || repository.editor(&env, &cx.keyring),
    );
    let ((place, live), editor) = (
        found?.unwrap_or_else(|| (Place::offline(&env), Secrets::new())),
        editor?,
    );

    let mut steps = Vec::new();
    let wanted = saved.secrets.values().filter(|_| needs_cluster);
    let restores = wanted.map(|wanted| RestoreStep {
        wanted,
        live: live.get(&wanted.reference),
    });
    let restores = plan_cluster(restores, args.recreate, &mut steps)?;
    let applied = if args.never_applied {
        Applied::Never
    } else {
        Applied::Perhaps
    };
    let recorded = if args.cluster_only {
        &[]
    } else {
        saved.revisions.as_slice()
    };
    let revisions = plan_repository(
        recorded,
        &saved.secrets,
        &editor.holdings,
        applied,
        &mut steps,
    );

    let is_partial = steps.iter().any(|step| step.weight == Weight::Skips);

    let mut transaction = Transaction::default();
    if !restores.is_empty() || !revisions.is_empty() {
        let overwritten = Backup {
            origin: place.origin("rollback"),
            secrets: Cow::Borrowed(&live),
            revisions: Cow::Borrowed(&revisions),
            state: None,
        };
        transaction = editor.values.stage_backup(&overwritten, None)?;
    }
    let mut rewiring = None;
    if !revisions.is_empty() {
        let wiring = repository.wiring(&env)?;
        let blocks = wiring.revised(&revisions)?;
        transaction.extend(editor.stage(&revisions, &wiring, &blocks)?);
        rewiring = Some((wiring, blocks));
    }
    if let Some(connection) = &connection {
        connection
            .cluster
            .rehearse(&restores)
            .context("nothing was changed, because a dry run failed")?;
    }

    let question = format!("Roll {env} back?");
    let overwrites =
        |revision: &Revision| revision.before.entry.is_some() && revision.after.entry.is_some();
    let needs_consent = !restores.is_empty() || revisions.iter().any(overwrites);
    let mut report = Rollback {
        plan: Plan::new(Some(place), steps),
        cluster: Vec::new(),
    };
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
    warn_of_disagreement(cx, &saved.secrets, &editor.holdings, &revisions);
    if let Some((wiring, blocks)) = rewiring.filter(|_| wrote) {
        advise_on_state(cx, &repository, &env, &wiring, &revisions, &blocks);
    }
    match report
        .cluster
        .iter()
        .filter(|outcome| outcome.error.is_some())
        .count()
    {
        0 => Ok(Exit::findings_if(is_partial)),
        failed => Err(Error::new(format!(
            "{} could not be restored",
            counted(failed, "Secret")
        ))
        .hint("run the same command again: it does only what is left")),
    }
}

/// A backup of either kind. One that kubectl saved has no origin and no revisions.
struct Saved {
    origin: Option<Origin>,
    secrets: Secrets,
    revisions: Vec<Revision>,
}

impl Saved {
    fn read(cx: &Invocation<'_>, path: &Path) -> Result<Self> {
        let bytes = cx
            .read_input(path)
            .map_err(|error| error.hint("`sadopt backup --list` shows the kept backups"))?;
        if Backup::is_encrypted(&bytes) {
            let Backup {
                origin,
                secrets,
                revisions,
                ..
            } = Backup::open(path, bytes, &cx.keyring)?;
            return Ok(Self {
                origin: Some(origin),
                secrets: secrets.into_owned(),
                revisions: revisions.into_owned(),
            });
        }
        let secrets =
            read_dump(bytes).context(format!("cannot use {} as a backup", input_name(path)))?;
        Ok(Self {
            origin: None,
            secrets: by_reference(secrets),
            revisions: Vec::new(),
        })
    }

    fn narrow(&mut self, selector: &Selector) -> Result<()> {
        let secrets = &self.secrets;
        let is_selected = |name: &SecretRef| {
            secrets
                .get(name)
                .map_or(selector.matches(name), |secret| selector.selects(secret))
        };
        let all = secrets
            .keys()
            .chain(self.revisions.iter().map(|revision| &revision.secret));
        let selected: BTreeSet<_> = all.filter(|name| is_selected(name)).cloned().collect();
        selector.require_matches(&selected.iter().collect(), "Secret in the backup")?;
        if selected.is_empty() {
            return Err(Error::new("the backup holds no Secret that is selected"));
        }
        self.secrets.retain(|name, _| selected.contains(name));
        self.revisions
            .retain(|revision| selected.contains(&revision.secret));
        Ok(())
    }

    fn environment(&self, cx: &Invocation<'_>, repository: &Repository) -> Result<EnvName> {
        match (
            self.origin.as_ref().map(|origin| &origin.environment),
            cx.global.env()?,
        ) {
            (Some(saved), Some(asked)) if *saved != asked => Err(Error::new(format!(
                "the backup is of environment {saved}, not {asked}"
            ))
            .hint("`sadopt backup --list` shows the kept backups")),
            (Some(saved), _) => Ok(saved.clone()),
            (None, _) => cx.environment(repository),
        }
    }

    /// The Secrets as they are now, from the cluster that the backup was made of.
    fn read_live(&self, cx: &Invocation<'_>, connection: &Connection) -> Result<(Place, Secrets)> {
        let (place, live) =
            connection.get(cx, &self.secrets.keys().cloned().collect::<Vec<_>>())?;
        let cluster = self
            .origin
            .as_ref()
            .and_then(|origin| origin.cluster.as_ref());
        place
            .sighting
            .iter()
            .try_for_each(|sighting| sighting.check_backup(cluster, &self.secrets, &live))?;
        Ok((place, live))
    }
}

/// Those of `restores` that need a write. Any that cannot be made stops them all.
fn plan_cluster<'a>(
    restores: impl Iterator<Item = RestoreStep<'a>>,
    recreate: bool,
    steps: &mut Vec<Step>,
) -> Result<Vec<RestoreStep<'a>>> {
    let (mut writes, mut refusals) = (Vec::new(), Vec::new());
    for restore @ RestoreStep { wanted, live } in restores {
        let name = &wanted.reference;
        let changes = || {
            live.map(|live| restored_parts(wanted, live))
                .unwrap_or_default()
        };
        let step = match Restoration::plan(wanted, live) {
            Restoration::Unchanged => {
                steps.push(Step::new(
                    Weight::Idle,
                    "unchanged",
                    name,
                    "the live Secret equals the backup",
                ));
                continue;
            }
            Restoration::Update => Step::new(Weight::Replaces, "restore", name, changes()),
            Restoration::Create => Step::new(Weight::Adds, "create", name, "it was deleted"),
            Restoration::Recreate if recreate => {
                Step::new(Weight::Replaces, "recreate", name, changes())
            }
            Restoration::Recreate => {
                refusals.push(format!(
                    "cannot restore {name}: it is immutable or of another type by now; \
                     --recreate deletes it and creates it again"
                ));
                continue;
            }
            Restoration::Blocked(obstacle) => {
                refusals.push(format!("cannot restore {name}: {obstacle}"));
                continue;
            }
        };
        steps.push(step);
        writes.push(restore);
    }
    if refusals.is_empty() {
        Ok(writes)
    } else {
        Err(Error::new(refusals.join("\n")))
    }
}

fn plan_repository(
    recorded: &[Revision],
    saved: &Secrets,
    holdings: &Holdings,
    applied: Applied,
    steps: &mut Vec<Step>,
) -> Vec<Revision> {
    let mut revisions = Vec::new();
    for revision @ Revision { secret, .. } in recorded {
        match undo(revision, holdings, saved.get(secret), applied) {
            Undo::Nothing => {}
            Undo::Keep(why) => steps.push(Step::new(Weight::Skips, "keep", secret, why)),
            Undo::Revise(revision) => {
                steps.push(match (&revision.before.entry, &revision.after.entry) {
                    (_, None) => Step::new(
                        Weight::Replaces,
                        "unadopt",
                        secret,
                        "its entry and values go; the Secret stays",
                    ),
                    (None, _) => Step::new(
                        Weight::Adds,
                        "readopt",
                        secret,
                        "its entry and values return",
                    ),
                    _ => Step::new(
                        Weight::Replaces,
                        "revert",
                        secret,
                        "its entry and values, to what they were",
                    ),
                });
                revisions.push(*revision);
            }
        }
    }
    revisions
}

fn restore(
    cx: &Invocation<'_>,
    connection: &Connection,
    restores: &[RestoreStep<'_>],
) -> Vec<Outcome> {
    let outcomes = connection
        .cluster
        .restore(restores)
        .into_iter()
        .map(|(secret, outcome)| {
            for dropped in outcome.iter().flat_map(|restored| &restored.dropped) {
                cx.ui
                    .warn(format!("{secret} was created without {dropped}"));
            }
            let error = outcome
                .err()
                .map(|error| Error::from(error).causes.join(": "));
            Outcome { secret, error }
        });
    outcomes.collect()
}

/// Names the Secrets that are still declared, and that an apply would change again.
fn warn_of_disagreement(
    cx: &Invocation<'_>,
    saved: &Secrets,
    holdings: &Holdings,
    revisions: &[Revision],
) {
    let revised: BTreeMap<_, _> = revisions
        .iter()
        .map(|revision| (&revision.secret, &revision.after))
        .collect();
    for (name, secret) in saved {
        let held = revised.get(name).map(|after| (*after).clone());
        let Some(held) = held.or_else(|| holdings.entries.of(name).map(|entry| holdings.of(entry)))
        else {
            continue;
        };
        let comparison = held
            .entry
            .map(|entry| compare(&entry, held.values.as_ref(), Some(secret)));
        if let Some(comparison) = comparison.filter(|comparison| !comparison.differences.is_empty())
        {
            let is_retyped = comparison
                .differences
                .iter()
                .any(|difference| matches!(difference, Difference::Type { .. }));
            let harm = if secret.immutable || is_retyped {
                "replace the Secret"
            } else {
                "write them"
            };
            cx.ui.warn(format!(
                "the stored values of {name} disagree with the backup ({}), and the next apply would {harm}; \
                 `sadopt capture {name}` stores the live ones",
                joined(&comparison.differences)
            ));
        }
    }
}

#[derive(Serialize)]
struct Outcome {
    secret: SecretRef,
    error: Option<String>,
}

#[derive(Serialize)]
struct Rollback {
    #[serde(flatten)]
    plan: Plan,
    cluster: Vec<Outcome>,
}

impl Rollback {
    fn table(&self) -> Table {
        let rows = self
            .cluster
            .iter()
            .map(|Outcome { secret, error }| match error {
                None => [Cell::name(secret), Cell::styled("restored", GOOD)],
                Some(error) => [
                    Cell::name(secret),
                    Cell::styled(format!("failed: {error}"), BAD),
                ],
            });
        Table::new(["Secret", "In the cluster"], rows)
    }
}

impl Report for Rollback {
    fn text(&self, ui: &Ui) -> String {
        self.plan.text(ui) + &self.table().to_text(ui.width())
    }

    fn markdown(&self) -> Markdown {
        self.plan.markdown().table(&self.table())
    }
}
