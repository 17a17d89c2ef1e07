//! Values that have become empty. The provider takes an empty value for one that it is to
//! compute, so Terraform plans no change and keeps the old one. `apply` writes them itself.

use crate::adopt::{DataSource, DesiredData, Scope};
use crate::model::{SecretBytes, SecretKeyName, SecretRef, StoredEnvironment};
use crate::terraform::{Action, Plan, PlannedValue, SecretChange};

/// Keys that are left for sadopt to write.
pub struct EmptiedKeys {
    pub secret: SecretRef,
    pub address: String,
    pub keys: Vec<SecretKeyName>,
}

/// The keys that `planned` leaves with a value although the repository has an empty one.
pub fn emptied_keys(planned: &SecretChange, stored: &StoredEnvironment) -> Vec<SecretKeyName> {
    let Some(after) = planned.after.as_ref().filter(|after| !after.is_write_only()) else {
        return Vec::new();
    };
    let entry = planned.secret_after().and_then(|secret| stored.entries.of(secret));
    let Some(entry) = entry.filter(|entry| !entry.is_never_updated()) else { return Vec::new() };
    let desired =
        DesiredData::of(entry, DataSource::of(entry, stored.values_of(entry), &stored.module));
    let empty = desired
        .keys
        .into_iter()
        .filter(|(_, value)| value.as_ref().is_some_and(|value| value.text().is_empty()));
    empty
        .map(|(key, _)| key)
        .filter(|key| after.bytes(key).is_some_and(|old| !old.is_empty()))
        .collect()
}

/// Adds those changes to `plan`, so that they are judged, backed up and read back like any other.
pub fn plan_emptied_keys(
    plan: &mut Plan,
    stored: &StoredEnvironment,
    scope: &Scope,
) -> Vec<EmptiedKeys> {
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
            emptied.push(EmptiedKeys { secret, address: planned.change.address.clone(), keys });
        }
    }
    emptied
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;

    #[test]
    fn an_empty_value_is_planned_wherever_it_is_declared_unless_the_data_is_left_alone() {
        for (fields, values, action) in [
            ("adopt: true", "k=", Action::Update),
            ("custom_keys: {k: ''}", "", Action::Update),
            ("adopt: true", "k=old", Action::None),
            ("adopt: true, frozen: true", "k=", Action::None),
            ("adopt: true, lifecycle: {ignore_changes: true}", "k=", Action::None),
        ] {
            let stored = environment(&[stored(entry(fields), values)], Module::default());
            let mut plan = plan("no-change");
            let emptied = plan_emptied_keys(&mut plan, &stored, &Scope::WholeUnit);
            assert_eq!(plan.secrets[0].change.action, action, "{fields}");
            assert_eq!(emptied.len(), usize::from(action == Action::Update), "{fields}");
        }
    }
}
