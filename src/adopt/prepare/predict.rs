//! Forecasts the plan that Terraform will make once the state has been edited.

use std::collections::{HashMap, HashSet};

use crate::adopt::{DataSource, UnitVersions, Writes, write_only_data};
use crate::model::{Entry, Secret, StoredEnvironment};
use crate::terraform::{
    Action, AppliedSecret, Plan, PlannedSecret, PlannedValue, ResourceChange, SecretChange,
    StateEdit,
};

/// The plan as far as the stored, applied and live versions tell. It has no computed change, and no
/// other resource.
pub fn predict_plan(versions: &UnitVersions<'_>, edits: &[StateEdit]) -> Plan {
    let UnitVersions { stored, state, live, scope, .. } = *versions;
    let (mut forgotten, mut added, mut moved) = (HashSet::new(), HashSet::new(), HashMap::new());
    for edit in edits {
        match edit {
            StateEdit::Forget(address) => _ = forgotten.insert(address),
            StateEdit::Add { secret, .. } => _ = added.insert(secret),
            StateEdit::Move { from, to } => _ = moved.insert(from, to),
            StateEdit::SetData(..) | StateEdit::ForgetRandom(_) | StateEdit::AddRandom { .. } => {}
        }
    }
    let (released, kept): (Vec<_>, Vec<_>) =
        state.secrets.iter().partition(|applied| forgotten.contains(&applied.address));
    let applied =
        HashMap::<_, _>::from_iter(kept.into_iter().map(|applied| (&applied.secret, applied)));
    let entries = stored.entries.iter().filter(|entry| scope.includes(&entry.secret));
    let declared = entries.map(|entry| {
        let applied = applied.get(&entry.secret).copied();
        let is_adopted = added.contains(&entry.secret) || (entry.adopt && applied.is_none());
        let mut planned =
            predict_change(stored, entry, applied, live.get(&entry.secret), is_adopted);
        if let Some(to) = applied.and_then(|applied| moved.get(&applied.address)) {
            planned.change.previous_address =
                Some(std::mem::replace(&mut planned.change.address, to.to_string()));
        }
        planned
    });
    let released =
        released.into_iter().map(|AppliedSecret { address, attributes, .. }| SecretChange {
            change: change_of(address.to_string(), Action::Forget, false),
            last_applied: None,
            before: Some(attributes.clone()),
            after: None,
            replaced_for: Vec::new(),
        });
    Plan {
        secrets: released.chain(declared).collect(),
        is_migrating: state.is_migrating,
        ..Plan::default()
    }
}

fn predict_change(
    stored: &StoredEnvironment,
    entry: &Entry,
    applied: Option<&AppliedSecret>,
    live: Option<&Secret>,
    is_adopted: bool,
) -> SecretChange {
    let importing = is_adopted && live.is_some();
    let before = live.filter(|_| importing || applied.is_some()).map(PlannedSecret::of_live);
    let mut after = before.clone().unwrap_or_else(|| PlannedSecret {
        secret: Some(entry.secret.clone()),
        labels: entry.labels.keys().map(|key| (key.clone(), None)).collect(),
        annotations: entry.annotations.keys().map(|key| (key.clone(), None)).collect(),
        ..PlannedSecret::default()
    });
    (after.secret_type, after.immutable) = (entry.k8s_type.clone(), entry.immutable);
    let source = match before {
        Some(_) => DataSource::of(entry, stored.values_of(entry), &stored.module),
        None => DataSource::at_creation(entry, stored.values_of(entry), &stored.module),
    };
    match source {
        DataSource::Computed | DataSource::Overlay(_)
            if let Some(data) = write_only_data(stored, entry) =>
        {
            after.values = PlannedValue::of_data(&data)
        }
        DataSource::Stored(values) => after.values = PlannedValue::of_data(values),
        DataSource::Overlay(values) => after.values.extend(PlannedValue::of_data(values)),
        _ => after.has_unknown_keys = before.is_none(),
    }
    let action = match &before {
        None => Action::Create,
        Some(before) if Writes::of_update(before, &after, None) == Writes::default() => {
            Action::None
        }
        Some(before) if before.immutable => Action::Replace,
        Some(_) => Action::Update,
    };
    let address =
        applied.map_or_else(|| entry.key().to_string(), |applied| applied.address.to_string());
    SecretChange {
        change: change_of(address, action, importing),
        last_applied: applied.map(|applied| applied.attributes.clone()),
        before,
        after: Some(after),
        replaced_for: Vec::new(),
    }
}

fn change_of(address: String, action: Action, importing: bool) -> ResourceChange {
    ResourceChange { address, previous_address: None, action, importing }
}
