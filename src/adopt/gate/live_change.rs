//! Finds the changes made in the cluster that an update would overwrite.

use std::collections::BTreeSet;

use crate::adopt::{Hazard, Side, Writes, side_by_history};
use crate::model::{FieldManager, Secret, SecretData, SecretHistory, SecretKeyName};
use crate::terraform::PlannedSecret;

/// An update of one Secret, and the evidence of who changed what.
pub struct Update<'a> {
    /// As the last apply left it. An import has none.
    pub applied: Option<&'a PlannedSecret>,
    /// As it is in the cluster, or else as the plan found it.
    pub present: &'a PlannedSecret,
    pub after: &'a PlannedSecret,
    pub writes: &'a Writes,
    /// The values that the repository stores for it.
    pub stored: Option<&'a SecretData>,
    pub history: Option<(&'a Secret, &'a SecretHistory)>,
}

impl Update<'_> {
    pub fn hazards(&self) -> Vec<Hazard> {
        let overwritten = self.overwritten_keys();
        let (mut hazards, mut keys, mut capturable) = (Vec::new(), Vec::new(), Vec::new());
        let mut changed_in = Side::Cluster;
        match self.applied {
            None if overwritten.is_empty() => {}
            None => hazards.push(Hazard::ChangesOnImport { keys: overwritten }),
            Some(applied) => {
                keys.extend(overwritten.iter().map(ToString::to_string));
                if overwritten.iter().any(|key| self.has_stored_change(applied, key)) {
                    changed_in = Side::Both;
                } else if self.stored.is_some() {
                    capturable = overwritten;
                }
            }
        }
        keys.extend(self.writes.metadata.iter().filter(|key| self.is_live_metadata(key)).cloned());
        if !keys.is_empty() {
            hazards.push(Hazard::UndoesLiveChange { keys, changed_in, capturable });
        }
        let dropped = self.writes.dropped_metadata.iter().filter(|key| self.is_live_metadata(key));
        let keys = Vec::from_iter(dropped.cloned());
        hazards.extend((!keys.is_empty()).then_some(Hazard::DropsMetadata { keys }));
        hazards
    }

    /// The written keys whose live value comes from neither the last apply nor the repository.
    fn overwritten_keys(&self) -> Vec<SecretKeyName> {
        let written: BTreeSet<_> = match self.applied {
            Some(applied) if self.writes.unknown => applied.keys_with(self.present),
            _ => self.writes.data_keys().collect(),
        };
        let is_as_applied = |key| match self.applied {
            Some(applied) if !applied.has_unknown_keys && applied.may_equal(self.present, key) => {
                !self.was_only_refreshed(key)
            }
            // A write-only state has no values, and takes a failed write for done. So the last writer counts too.
            Some(applied) => {
                applied.is_write_only()
                    && self.history.is_none_or(|(live, _)| {
                        live.metadata.writer_of(key).is_some_and(FieldManager::is_terraform)
                    })
            }
            None => false,
        };
        written
            .into_iter()
            .filter(|key| !is_as_applied(key) && !self.was_captured(key))
            .cloned()
            .collect()
    }

    /// Whether the repository has changed `key` too.
    fn has_stored_change(&self, applied: &PlannedSecret, key: &SecretKeyName) -> bool {
        // Where the state has the edit itself, only the history can tell.
        match self.stored.zip(self.history).filter(|_| applied.may_equal(self.present, key)) {
            Some((stored, (live, history))) => {
                side_by_history(key, stored.get(key), live, history) != Side::Cluster
            }
            None => !applied.may_equal(self.after, key),
        }
    }

    /// Whether the live value is an edit that was never stored. The state can have such a value too,
    /// after `terraform apply -refresh-only` or a failed apply.
    fn was_only_refreshed(&self, key: &SecretKeyName) -> bool {
        self.stored.and(self.history).is_some_and(|(live, history)| {
            live.metadata.was_edited(key)
                && live.data.get(key).is_some_and(|value| history.never_stored(key, value))
        })
    }

    /// Whether the live value was stored once, so that the user has seen it and replaced it.
    fn was_captured(&self, key: &SecretKeyName) -> bool {
        self.stored.zip(self.history).is_some_and(|(stored, (live, history))| {
            side_by_history(key, stored.get(key), live, history) == Side::Repository
        })
    }

    /// Whether this label or annotation was set in the cluster.
    fn is_live_metadata(&self, key: &str) -> bool {
        let of = |side: &PlannedSecret| {
            [&side.labels, &side.annotations].map(|map| map.get(key).cloned())
        };
        let present = of(self.present);
        present != of(self.after) && present != self.applied.map(of).unwrap_or_default()
    }
}
