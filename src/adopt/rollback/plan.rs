//! Decides all that a rollback does, in the cluster and in the repository.

use std::collections::HashMap;

use miette::Diagnostic;

use crate::adopt::{DesiredData, Difference, KeepReason, Undo, compare, joined};
use crate::cluster::{Restoration, RestoreStep};
use crate::model::{
    Histories, Secret, SecretEdit, SecretHistory, SecretRef, Secrets, StoredSecret,
};

/// Secrets that cannot be restored. One of them stops the whole rollback.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{reasons}")]
pub struct CannotRestore {
    reasons: String,
    #[help]
    hints: Option<String>,
}

/// What is to be undone in the repository.
#[derive(Clone, Copy)]
pub enum Edits<'a> {
    /// What one command did. Later work stays.
    Recorded(&'a [SecretEdit]),
    /// All that has happened since a commit.
    SinceCommit(&'a [SecretEdit]),
}

/// A request to roll back, and the repository that it meets.
pub struct Rollback<'a> {
    /// The live Secrets as the backup has them.
    pub saved: &'a Secrets,
    /// Those Secrets as they are now. `None` leaves the cluster alone.
    pub live: Option<&'a Secrets>,
    pub edits: Edits<'a>,
    /// The edited Secrets as they are now, as far as they were read.
    pub present: &'a Secrets,
    /// Of those in `present`.
    pub histories: &'a Histories,
    pub undo: Undo<'a>,
    /// Whether a Secret may be deleted and created again.
    pub may_recreate: bool,
}

#[derive(Default)]
pub struct RollbackPlan<'a> {
    /// What each saved Secret needs in the cluster, even if that is nothing.
    pub restores: Vec<(RestoreStep<'a>, Restoration)>,
    pub edits: Vec<SecretEdit>,
    pub kept: Vec<(SecretRef, KeepReason)>,
    /// The saved Secrets that stay declared with other data, which the next apply would write.
    pub disagreements: Vec<(&'a Secret, Vec<Difference>)>,
}

impl<'a> Rollback<'a> {
    pub fn plan(&self) -> Result<RollbackPlan<'a>, CannotRestore> {
        let mut plan = RollbackPlan { restores: self.restores()?, ..RollbackPlan::default() };
        let (Edits::Recorded(edits) | Edits::SinceCommit(edits)) = self.edits;
        let no_history = SecretHistory::default();
        for recorded in edits {
            let (saved, present) =
                (self.saved.get(&recorded.secret), self.present.get(&recorded.secret));
            let undone = match self.edits {
                Edits::Recorded(_) => self.undo.recorded(recorded, saved),
                Edits::SinceCommit(_) => self.undo.revision(recorded, present),
            };
            // A Secret that this rollback restores goes back to the same moment as its entry.
            let present = present.filter(|_| self.live.and(saved).is_none());
            let history = self.histories.get(&recorded.secret).unwrap_or(&no_history);
            let checked =
                |edit| self.undo.require_adoptable(&edit, present, history).map(|()| edit);
            match undone.and_then(|edit| edit.map(checked).transpose()) {
                Ok(edit) => plan.edits.extend(edit),
                Err(reason) => plan.kept.push((recorded.secret.clone(), reason)),
            }
        }
        let edited: HashMap<_, _> =
            plan.edits.iter().map(|edit| (&edit.secret, &edit.after)).collect();
        for (name, saved) in self.saved {
            let (entry, values) = match (edited.get(name), self.undo.stored.entries.of(name)) {
                (Some(StoredSecret { entry: Some(entry), values, .. }), _) => {
                    (entry, values.as_ref())
                }
                (None, Some(entry)) => (entry, self.undo.stored.values_of(entry)),
                _ => continue,
            };
            let differences =
                compare(entry, values, &self.undo.stored.module, Some(saved)).differences;
            if !differences.is_empty() {
                plan.disagreements.push((saved, differences));
            }
        }
        Ok(plan)
    }

    fn restores(&self) -> Result<Vec<(RestoreStep<'a>, Restoration)>, CannotRestore> {
        let Some(live) = self.live else {
            return Ok(Vec::new());
        };
        let (mut restores, mut reasons, mut hints) = (Vec::new(), Vec::new(), String::new());
        for (name, wanted) in self.saved {
            let live = live.get(name);
            match Restoration::plan(wanted, live) {
                Restoration::Recreate if !self.may_recreate => {
                    reasons.push(format!(
                        "cannot restore {name}: it is immutable or of another type by now"
                    ));
                    hints += "--recreate deletes it and creates it again\n";
                }
                Restoration::Blocked(blocker) => {
                    reasons.push(format!("cannot restore {name}: {blocker}"));
                    hints.extend(blocker.help().map(|hint| format!("{hint}\n")));
                }
                restoration => restores.push((RestoreStep { wanted, live }, restoration)),
            }
        }
        if reasons.is_empty() {
            return Ok(restores);
        }
        Err(CannotRestore { reasons: reasons.join("\n"), hints: Some(hints) })
    }
}

/// What restoring `wanted` changes in `live`, as a sentence.
pub fn restored_parts(wanted: &Secret, live: &Secret) -> String {
    let mut parts = Vec::new();
    for difference in DesiredData::exactly(&wanted.data).differences(&live.data) {
        let verb = match difference {
            Difference::OnlyStored { .. } => "returns",
            Difference::OnlyLive { .. } => "goes",
            _ => "changes back",
        };
        parts.extend(difference.key().map(|key| format!("`{key}` {verb}")));
    }
    let (saved, now) = (&wanted.metadata, &live.metadata);
    let same_annotations = saved.annotations == now.annotations
        && saved.withheld_annotations == now.withheld_annotations;
    let rest = [
        (wanted.secret_type != live.secret_type, "its type"),
        (wanted.immutable != live.immutable, "its immutability"),
        (saved.labels != now.labels, "its labels"),
        (!same_annotations, "its annotations"),
    ];
    parts.extend(rest.into_iter().filter(|(differs, _)| *differs).map(|(_, part)| part.to_owned()));
    joined(parts)
}
