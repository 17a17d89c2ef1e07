//! Gives each difference of a Secret its side, and says what to do about it.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::adopt::{Basis, DataSource, Difference, Side, side_of_key};
use crate::model::{
    Entry, FieldManager, Secret, SecretHistory, SecretKeyName, SecretRef, StoredEnvironment,
};

/// The program that wrote a live value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Writer {
    /// Its name in `managedFields`, such as `kubectl-edit`.
    pub manager: String,
    /// When it last wrote to the Secret.
    pub time: Option<Timestamp>,
}

/// A difference, and where it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Drift {
    #[serde(flatten)]
    pub difference: Difference,
    pub changed_in: Side,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<Writer>,
}

impl Drift {
    /// `live` is the Secret that `difference` was found in, unless that is missing.
    pub fn of(
        difference: Difference,
        stored: &StoredEnvironment,
        entry: &Entry,
        live: Option<&Secret>,
        history: &SecretHistory,
    ) -> Self {
        let values = stored.values_of(entry);
        let writer =
            difference.key().zip(live).and_then(|(key, live)| live.metadata.writer_of(key));
        let seen_live = history.backups.iter().find_map(|backup| backup.live.as_ref());
        let changed_in = match (&difference, live) {
            (Difference::NoValues | Difference::IgnoredField { .. }, _) => Side::Repository,
            (Difference::Edited { .. }, _) => Side::Cluster,
            (_, None) if entry.adopt || seen_live.is_some() => Side::Cluster,
            (_, None) => Side::Unknown,
            (Difference::Type { .. }, Some(live)) => {
                side_of_setting(seen_live.map(|seen| seen.secret_type == live.secret_type))
            }
            (Difference::Immutable { .. }, Some(live)) => {
                side_of_setting(seen_live.map(|seen| seen.immutable == live.immutable))
            }
            (difference, Some(live)) => {
                match (difference.key(), DataSource::at_creation(entry, values, &stored.module)) {
                    (Some(key), DataSource::Stored(values)) => {
                        side_of_key(key, values.get(key), live, history)
                    }
                    (Some(key), DataSource::Overlay(values)) if values.contains_key(key) => {
                        side_of_key(key, values.get(key), live, history)
                    }
                    _ => side_of_computed(writer, live),
                }
            }
        };
        let changed_by = match writer {
            Some(FieldManager { name, time, .. }) if changed_in != Side::Repository => {
                Some(Writer { manager: name.clone(), time: *time })
            }
            _ => None,
        };
        Self { difference, changed_in, changed_by }
    }

    /// A difference from the state, which only a change in the cluster can have made.
    pub fn since_apply(difference: Difference, live: Option<&Secret>) -> Self {
        let writer =
            difference.key().zip(live).and_then(|(key, live)| live.metadata.writer_of(key));
        let changed_by =
            writer.map(|writer| Writer { manager: writer.name.clone(), time: writer.time });
        Self { difference, changed_in: Side::Cluster, changed_by }
    }

    /// The side as a phrase that follows "changed in".
    pub fn origin(&self) -> String {
        let by = self.changed_by.as_ref().map(|Writer { manager, time }| match time {
            Some(time) => format!("by `{manager}` at {}", time.strftime("%Y-%m-%d %H:%M:%S UTC")),
            None => format!("by `{manager}`"),
        });
        match (self.changed_in, by) {
            (Side::Repository, _) => "repository".to_owned(),
            (Side::Cluster, None) => "cluster".to_owned(),
            (Side::Cluster, Some(by)) => format!("cluster, {by}"),
            (Side::Both, None) => "both".to_owned(),
            (Side::Both, Some(by)) => format!("both; in the cluster {by}"),
            (Side::Unknown, None) => "unknown".to_owned(),
            (Side::Unknown, Some(by)) => format!("unknown; last written {by}"),
        }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (changed in: {})", self.difference, self.origin())
    }
}

/// For the type or the immutability. `is_as_backed_up` compares the live Secret with its backup.
fn side_of_setting(is_as_backed_up: Option<bool>) -> Side {
    match is_as_backed_up {
        Some(true) => Side::Repository,
        Some(false) => Side::Cluster,
        None => Side::Unknown,
    }
}

/// Terraform writes every key of a Secret that it computes, so any other writer came later.
fn side_of_computed(writer: Option<&FieldManager>, live: &Secret) -> Side {
    match writer {
        Some(writer) if writer.is_terraform() => Side::Repository,
        Some(_) if live.metadata.terraform_manager().is_some() => Side::Cluster,
        _ => Side::Unknown,
    }
}

/// What settles the differences of one Secret, without discarding a change on either side.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NextStep {
    Apply,
    Capture,
    /// These keys changed in the cluster, and others have a stored change that must stay.
    CaptureOnly(Vec<SecretKeyName>),
    /// A computed value was edited in the cluster.
    UndoEdit,
    /// The data of an immutable Secret differs.
    Recreate,
    /// It has been deleted, or is not created yet.
    Restore,
    /// It is adopted, and nothing is stored for it.
    StoreValues,
    /// Only the user can say which side is right.
    Choose,
    /// The evidence is in Terraform's state.
    Plan,
}

impl NextStep {
    /// `None` if there is no difference.
    pub fn of(drifts: &[Drift], basis: Basis, is_immutable: bool) -> Option<Self> {
        let has = |side| drifts.iter().any(|drift| drift.changed_in == side);
        let in_cluster = drifts.iter().filter(|drift| drift.changed_in == Side::Cluster);
        let keys = Vec::from_iter(in_cluster.filter_map(|drift| drift.difference.key().cloned()));
        Some(if drifts.is_empty() {
            return None;
        } else if drifts.iter().any(|drift| drift.difference == Difference::NoValues) {
            Self::StoreValues
        } else if drifts.iter().any(|drift| drift.difference == Difference::Missing) {
            Self::Restore
        } else if is_immutable && drifts.iter().any(|drift| drift.difference.key().is_some()) {
            Self::Recreate
        } else if has(Side::Both) {
            Self::Choose
        } else if has(Side::Unknown) {
            Self::Plan
        } else if !has(Side::Cluster) {
            Self::Apply
        } else if basis != Basis::Stored {
            Self::UndoEdit
        } else if !has(Side::Repository) {
            Self::Capture
        } else if keys.is_empty() {
            Self::Choose
        } else {
            Self::CaptureOnly(keys)
        })
    }

    pub fn advice(&self, secret: &SecretRef) -> String {
        match self {
            Self::Apply => "`sadopt apply` brings the stored changes to the cluster".to_owned(),
            Self::Capture => format!(
                "`sadopt capture {secret}` keeps the cluster's change; `sadopt apply --allow {secret}` undoes it"
            ),
            Self::CaptureOnly(keys) => format!(
                "`{}` keeps the cluster's change, and `sadopt apply` then writes yours",
                capture_only(secret, keys)
            ),
            Self::UndoEdit => format!(
                "the data of {secret} is computed, so change its source to match, or undo the edit with `sadopt apply --allow {secret}`"
            ),
            Self::Recreate => format!(
                "an apply cannot change {secret}, which is immutable: `sadopt capture {secret}` takes the live values, and `sadopt rollback BACKUP --cluster-only --recreate` restores a backup's"
            ),
            Self::Restore => {
                format!("`sadopt apply` creates {secret} from its entry and its stored values")
            }
            Self::StoreValues => format!(
                "`sadopt capture {secret}` stores the live values; if the Secret is gone, `sadopt log {secret}` shows the commits that had them"
            ),
            Self::Choose => format!(
                "both sides changed {secret}: `sadopt capture {secret}` takes the cluster's in place of yours, and `sadopt apply --allow {secret}` the reverse; a backup keeps the other"
            ),
            Self::Plan => format!(
                "`sadopt plan {secret}` reads Terraform's state, which shows the side that changed"
            ),
        }
    }
}

/// The command that takes just these keys from the cluster.
pub fn capture_only(secret: impl fmt::Display, keys: &[impl fmt::Display]) -> String {
    format!(
        "sadopt capture {secret} --only={}",
        Vec::from_iter(keys.iter().map(ToString::to_string)).join(",")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_capture_is_advised_only_where_no_stored_change_waits() {
        let step = |sides: &[Side]| {
            let drifts = sides.iter().zip(["a", "b"]).map(|(side, key)| Drift {
                difference: Difference::OnlyLive { key: key.parse().unwrap() },
                changed_in: *side,
                changed_by: None,
            });
            NextStep::of(&Vec::from_iter(drifts), Basis::Stored, false)
        };
        assert_eq!(step(&[]), None);
        assert_eq!(step(&[Side::Cluster]), Some(NextStep::Capture));
        assert_eq!(step(&[Side::Repository]), Some(NextStep::Apply));
        assert_eq!(step(&[Side::Cluster, Side::Unknown]), Some(NextStep::Plan));
        assert_eq!(
            step(&[Side::Repository, Side::Cluster]),
            Some(NextStep::CaptureOnly(vec!["b".parse().unwrap()]))
        );
    }
}
