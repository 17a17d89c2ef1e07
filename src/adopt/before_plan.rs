//! What the state needs before Terraform can plan: released Secrets forgotten, and moves targeted.

use std::collections::{HashMap, HashSet};

use crate::adopt::{DataSource, Scope, Writes};
use crate::model::{Entries, Entry, Secret, Secrets, StoredEnvironment};
use crate::terraform::{
    Action, AppliedSecret, Blocks, GuardForm, Instance, Plan, PlannedSecret, PlannedValue,
    ResourceChange, SecretChange, State, Unit, UnitError,
};

/// The released Secrets that `apply` must take out of the state. With a `removed` block, Terraform
/// does that itself, but only in a plan of the whole unit.
pub fn secrets_to_forget<'a>(
    state: &'a State,
    blocks: &Blocks,
    guard_form: Option<GuardForm>,
    entries: &Entries,
    scope: &Scope,
) -> Vec<&'a AppliedSecret> {
    let guards: HashMap<_, _> = blocks.guards().collect();
    let must_forget = |AppliedSecret { secret, address, .. }: &&AppliedSecret| {
        let Some(last) = guards.get(secret).filter(|_| entries.of(secret).is_none()) else {
            return false;
        };
        if blocks.last_address(address).guarded_secret().is_some() {
            guard_form != Some(GuardForm::Removed) || *scope != Scope::WholeUnit
        } else {
            // The guard is for another key. At another resource, the user manages it by hand.
            address.resource == last.resource
        }
    };
    state.secrets.iter().filter(must_forget).collect()
}

/// The addresses to give as `-target`, for the `selected` entries of `unit`.
pub fn targets(
    selected: &[&Entry],
    unit: &Unit,
    state: &State,
    blocks: &Blocks,
) -> Result<Vec<Instance>, UnitError> {
    let in_state: HashMap<_, _> =
        state.secrets.iter().map(|applied| (&applied.secret, &applied.address)).collect();
    let mut targets = Vec::new();
    for entry in selected {
        targets.push(unit.address(entry)?);
        targets.extend(in_state.get(&entry.secret).map(|address| blocks.last_address(address)));
    }
    // Terraform refuses a plan that leaves out either end of a move.
    for AppliedSecret { address, .. } in &state.secrets {
        let last = blocks.last_address(address);
        if last != *address {
            targets.extend([address.clone(), last]);
        }
    }
    targets.sort();
    targets.dedup();
    Ok(targets)
}

/// The plan that Terraform will make once `forgotten` are out of the state, as far as the stored,
/// applied and live versions tell. It has no computed change, and no other resource.
pub fn predict_plan(
    stored: &StoredEnvironment,
    state: &State,
    live: &Secrets,
    forgotten: &[&AppliedSecret],
    scope: &Scope,
) -> Plan {
    let applied: HashMap<_, _> =
        state.secrets.iter().map(|applied| (&applied.secret, applied)).collect();
    let entries = stored.entries.iter().filter(|entry| scope.includes(&entry.secret));
    let declared = entries.map(|entry| {
        predict_change(stored, entry, applied.get(&entry.secret).copied(), live.get(&entry.secret))
    });
    let forgotten: HashSet<_> = forgotten.iter().map(|applied| &applied.address).collect();
    let released = state.secrets.iter().filter(|applied| forgotten.contains(&applied.address));
    let released = released.map(|AppliedSecret { address, attributes, .. }| SecretChange {
        change: change_of(address.to_string(), Action::Forget, false),
        last_applied: None,
        before: Some(attributes.clone()),
        after: None,
        replaced_for: Vec::new(),
    });
    Plan { secrets: released.chain(declared).collect(), ..Plan::default() }
}

fn predict_change(
    stored: &StoredEnvironment,
    entry: &Entry,
    applied: Option<&AppliedSecret>,
    live: Option<&Secret>,
) -> SecretChange {
    let importing = applied.is_none() && entry.adopt && live.is_some();
    let before = live.filter(|_| importing || applied.is_some()).map(PlannedSecret::of_live);
    let mut after = before.clone().unwrap_or_else(|| PlannedSecret {
        secret: Some(entry.secret.clone()),
        labels: entry.labels.keys().map(|key| (key.clone(), None)).collect(),
        annotations: entry.annotations.keys().map(|key| (key.clone(), None)).collect(),
        ..PlannedSecret::default()
    });
    (after.secret_type, after.immutable) = (entry.k8s_type.clone(), entry.immutable);
    match DataSource::of(entry, stored.values_of(entry), &stored.module) {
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
