//! What a rollback will do, as steps to show.

use crate::adopt::{Applied, Undo, restored_parts, undo};
use crate::cli::plan::{Step, Weight};
use crate::cli::{Error, Result};
use crate::cluster::{Restoration, RestoreStep, Secrets};
use crate::repo::{Holdings, Revision};

/// Those of `restores` that need a write. Any that cannot be made stops them all.
pub fn plan_cluster<'a>(
    restores: impl Iterator<Item = RestoreStep<'a>>,
    recreate: bool,
    steps: &mut Vec<Step>,
) -> Result<Vec<RestoreStep<'a>>> {
    let (mut writes, mut refusals) = (Vec::new(), Vec::new());
    for restore @ RestoreStep { wanted, live } in restores {
        let name = &wanted.reference;
        let changes = || live.map(|live| restored_parts(wanted, live)).unwrap_or_default();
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
                    "cannot restore {name}: it is immutable or of another type by now; --recreate \
                     deletes it and creates it again"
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
    if refusals.is_empty() { Ok(writes) } else { Err(Error::new(refusals.join("\n"))) }
}

pub fn plan_repository(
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
                    (None, _) => {
                        Step::new(Weight::Adds, "readopt", secret, "its entry and values return")
                    }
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
