//! What a rollback will do, as steps to show.

use crate::adopt::{Applied, Undo, restored_parts, undo};
use crate::cli::error::{Error, Result};
use crate::cli::write::summary::{Impact, SummaryLine};
use crate::cluster::{Restoration, RestoreStep};
use crate::model::{SecretEdit, Secrets, StoredEnvironment};

/// Those of `restores` that need a write. Any that cannot be made stops them all.
pub fn plan_cluster<'a>(
    restores: impl Iterator<Item = RestoreStep<'a>>,
    recreate: bool,
    steps: &mut Vec<SummaryLine>,
) -> Result<Vec<RestoreStep<'a>>> {
    let (mut writes, mut refusals) = (Vec::new(), Vec::new());
    for restore @ RestoreStep { wanted, live } in restores {
        let name = &wanted.reference;
        let changes = || live.map(|live| restored_parts(wanted, live)).unwrap_or_default();
        let step = match Restoration::plan(wanted, live) {
            Restoration::Unchanged => {
                steps.push(SummaryLine::new(
                    Impact::Idle,
                    "unchanged",
                    name,
                    "the live Secret equals the backup",
                ));
                continue;
            }
            Restoration::Update => SummaryLine::new(Impact::Replaces, "restore", name, changes()),
            Restoration::Create => SummaryLine::new(Impact::Adds, "create", name, "it was deleted"),
            Restoration::Recreate if recreate => {
                SummaryLine::new(Impact::Replaces, "recreate", name, changes())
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
    recorded: &[SecretEdit],
    saved: &Secrets,
    stored_env: &StoredEnvironment,
    applied: Applied,
    steps: &mut Vec<SummaryLine>,
) -> Vec<SecretEdit> {
    let mut edits = Vec::new();
    for edit @ SecretEdit { secret, .. } in recorded {
        match undo(edit, stored_env, saved.get(secret), applied) {
            Undo::Nothing => {}
            Undo::Keep(why) => steps.push(SummaryLine::new(Impact::Skips, "keep", secret, why)),
            Undo::Revise(edit) => {
                steps.push(match (&edit.before.entry, &edit.after.entry) {
                    (_, None) => SummaryLine::new(
                        Impact::Replaces,
                        "unadopt",
                        secret,
                        "its entry and values go; the Secret stays",
                    ),
                    (None, _) => SummaryLine::new(
                        Impact::Adds,
                        "readopt",
                        secret,
                        "its entry and values return",
                    ),
                    _ => SummaryLine::new(
                        Impact::Replaces,
                        "revert",
                        secret,
                        "its entry and values, to what they were",
                    ),
                });
                edits.push(*edit);
            }
        }
    }
    edits
}
