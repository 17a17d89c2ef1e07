//! Keeps a bulk capture from undoing a stored change that is not applied yet.

use crate::adopt::{DesiredData, Difference, Drift, Side, compare};
use crate::model::{Entry, Secret, SecretData, SecretHistory, SecretKeyName, StoredEnvironment};

/// Where a capture of `live` would overwrite what is stored for `entry`.
pub fn changes_to_settle(
    stored: &StoredEnvironment,
    entry: &Entry,
    live: &Secret,
) -> Vec<Difference> {
    let Some(values) = stored.values_of(entry) else {
        return Vec::new();
    };
    let mut differences = compare(entry, Some(values), &stored.module, Some(live)).differences;
    differences.retain(|difference| {
        matches!(difference, Difference::Type { .. } | Difference::Immutable { .. })
    });
    differences.extend(DesiredData::exactly(values).differences(&live.data));
    differences
}

/// The differences that are not known to come from the cluster, and so stay as they are stored.
/// So do those of a Secret that has lost all its keys, which is far more often an accident than meant.
pub fn pending_changes(
    stored: &StoredEnvironment,
    entry: &Entry,
    live: &Secret,
    history: &SecretHistory,
) -> Vec<Drift> {
    let differences = changes_to_settle(stored, entry, live).into_iter();
    let drifts =
        differences.map(|difference| Drift::of(difference, stored, entry, Some(live), history));
    drifts.filter(|drift| drift.changed_in != Side::Cluster || live.data.is_empty()).collect()
}

/// The `stored` values, with those keys as they are `live` for which `takes` is true.
pub fn take_keys(
    stored: &SecretData,
    live: &SecretData,
    takes: impl Fn(&SecretKeyName) -> bool,
) -> SecretData {
    let kept = stored.iter().filter(|(key, _)| !takes(key));
    let taken = live.iter().filter(|(key, _)| takes(key));
    kept.chain(taken).map(|(key, value)| (key.clone(), value.clone())).collect()
}
