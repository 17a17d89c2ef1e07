//! Finds the generated blocks that a plan proves finished.

use std::collections::HashSet;

use crate::model::Entries;
use crate::terraform::{Blocks, Instance, Plan, Resource};

/// `blocks` without those that Terraform no longer needs.
pub fn prune(blocks: &Blocks, plan: &Plan) -> Blocks {
    let in_state = plan.instances_in_state();
    let mut pruned = blocks.clone();

    // The state may be at any address of a chain, so a chain goes as a whole or not at all.
    for end in blocks.moves().values().filter(|to| !blocks.moves().contains_key(*to)) {
        let is_held = |address: &Instance| in_state.contains(address);
        let is_guarding = end.guarded_secret().is_some() && is_held(end);
        if !is_guarding && !blocks.former_addresses(end).iter().any(is_held) {
            pruned.forget(end);
        }
    }

    let settled = plan
        .secrets
        .iter()
        .filter(|planned| !planned.change.importing && planned.change.previous_address.is_none());
    let settled: HashSet<_> = settled
        .filter_map(|planned| {
            Some((
                planned.before.as_ref()?.secret.as_ref()?,
                Instance::parse(&planned.change.address)?,
            ))
        })
        .collect();
    let finished =
        pruned.imports.extract_if(.., |secret, to| settled.contains(&(secret, to.clone())));
    pruned.imported.extend(finished.map(|(secret, _)| secret));
    pruned
}

/// Whether `plan` was made of a unit with exactly these entries, which it keeps at `resources`.
/// Any other plan lacks a released Secret for reasons of its own.
pub fn is_plan_of(plan: &Plan, entries: &Entries, resources: &[Resource]) -> bool {
    let planned = plan.secrets.iter().filter_map(|planned| {
        let instance = Instance::parse(&planned.change.address)
            .filter(|found| resources.contains(&found.resource))?;
        Some((instance.key, planned.after.as_ref()?.secret.as_ref()?))
    });
    let declared: HashSet<_> = entries.iter().map(|entry| (entry.key(), &entry.secret)).collect();
    plan.configures_secrets && declared == planned.collect()
}
