//! Holds a planned Secret against what the repository declares and stores for it.

use std::collections::BTreeMap;

use crate::adopt::{DataSource, Hazard};
use crate::model::{Entry, Feature, Module, SecretKeyName};
use crate::terraform::{PlannedSecret, PlannedValue};

/// The fields of `entry` that have no effect on the planned Secret.
pub fn ignored_fields(
    entry: &Entry,
    after: &PlannedSecret,
    module: &Module,
    creates: bool,
) -> Vec<&'static str> {
    let lacks = |declared: &BTreeMap<String, String>, planned: &BTreeMap<String, _>| {
        creates && declared.keys().any(|key| !planned.contains_key(key))
    };
    let fields = [
        (
            "k8s_type",
            entry.k8s_type.is_some()
                && after.secret_type.is_some()
                && after.secret_type != entry.k8s_type,
        ),
        ("immutable", entry.immutable && !after.immutable),
        ("labels", lacks(&entry.labels, &after.labels)),
        ("annotations", lacks(&entry.annotations, &after.annotations)),
        // A plan does not show this one, so the module has to declare it.
        ("merge", entry.merge && !module.supports(Feature::Merge)),
    ];
    fields.into_iter().filter(|(_, is_ignored)| *is_ignored).map(|(field, _)| field).collect()
}

/// How the data that the apply sets differs from the stored values.
pub fn against_stored(
    after: &PlannedSecret,
    source: DataSource<'_>,
    creates: bool,
) -> Option<Hazard> {
    let (stored, is_overlay) = match source {
        DataSource::Stored(values) => (values, false),
        DataSource::Overlay(values) => (values, true),
        DataSource::Missing => return Some(Hazard::NoStoredValues),
        DataSource::Computed | DataSource::External => return None,
    };
    let is_unknown =
        |key: &SecretKeyName| matches!(after.values.get(key), Some(PlannedValue::Unknown));
    // For a new Secret with no text values, the provider shows `data` as computed.
    let is_whole = creates && stored.keys().all(|key| after.values.contains_key(key));
    if (after.has_unknown_keys && !is_whole && !is_overlay) || stored.keys().any(is_unknown) {
        return Some(Hazard::UnknownData);
    }
    let differing = stored.iter().filter(|(key, value)| match after.values.get(*key) {
        Some(planned) => planned.bytes() != value.decode().ok().as_ref(),
        None => !after.has_unknown_keys,
    });
    let extra = after.values.keys().filter(|key| !is_overlay && !stored.contains_key(*key));
    let keys: Vec<_> = differing.map(|(key, _)| key).chain(extra).cloned().collect();
    (!keys.is_empty()).then_some(Hazard::DiffersFromStored { keys })
}
