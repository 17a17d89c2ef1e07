//! Stored values that have become empty. The provider takes an empty value for one that it is to
//! compute, so Terraform plans no change and keeps the old one. `apply` writes them itself.

use crate::adopt::Scope;
use crate::model::{SecretBytes, SecretKeyName, SecretRef, StoredEnvironment};
use crate::terraform::{Action, Plan, PlannedValue, SecretChange};

/// The keys that `planned` leaves with a value although the stored one is empty.
pub fn emptied_keys(planned: &SecretChange, stored: &StoredEnvironment) -> Vec<SecretKeyName> {
    let Some(after) = planned.after.as_ref().filter(|after| !after.is_write_only()) else {
        return Vec::new();
    };
    let entry = planned.secret_after().and_then(|secret| stored.entries.of(secret));
    let values =
        entry.filter(|entry| !entry.ignores_data()).and_then(|entry| stored.values_of(entry));
    let empty = values.into_iter().flatten().filter(|(_, value)| value.text().is_empty());
    empty
        .map(|(key, _)| key)
        .filter(|key| after.bytes(key).is_some_and(|old| !old.is_empty()))
        .cloned()
        .collect()
}

/// Adds those changes to `plan`, so that they are judged, backed up and read back like any other.
/// Gives the keys that are left for sadopt to write.
pub fn plan_emptied_keys(
    plan: &mut Plan,
    stored: &StoredEnvironment,
    scope: &Scope,
) -> Vec<(SecretRef, Vec<SecretKeyName>)> {
    let mut emptied = Vec::new();
    for planned in &mut plan.secrets {
        let keys = emptied_keys(planned, stored);
        if !keys.is_empty()
            && let Some(after) = &mut planned.after
            && let Some(secret) = after.secret.clone().filter(|secret| scope.includes(secret))
        {
            after.values.extend(
                keys.iter().map(|key| (key.clone(), PlannedValue::Text(SecretBytes::default()))),
            );
            if planned.change.action == Action::None {
                planned.change.action = Action::Update;
            }
            emptied.push((secret, keys));
        }
    }
    emptied
}
