//! Finds the generated blocks that a plan proves finished.

use std::collections::HashSet;

use jiff::Timestamp;
use miette::Diagnostic;

use crate::model::Entries;
use crate::terraform::{Blocks, Instance, Plan, Resource};

/// A plan that cannot show whether a move or a guard is finished.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum PruneError {
    #[error(
        "the plan's Secrets are not those that the environment declares, so it proves nothing of its moves"
    )]
    #[diagnostic(help("pass a plan of the whole unit"))]
    OtherEntries,
    /// It knows nothing of an import that was applied after it and before the guard was written.
    #[error("the plan is older than sadopt.tf, so it proves nothing of its moves")]
    #[diagnostic(help("plan again"))]
    Stale,
}

/// `blocks` without those that Terraform no longer needs. They were last written at `written`, for
/// `entries` that the unit keeps at `resources`.
pub fn prune(
    blocks: &Blocks,
    written: Option<Timestamp>,
    plan: &Plan,
    entries: &Entries,
    resources: &[Resource],
) -> Result<Blocks, PruneError> {
    let pruned = without_finished(blocks, plan);
    if pruned.moves() == blocks.moves() {
        Ok(pruned)
    } else if !is_plan_of(plan, entries, resources) {
        Err(PruneError::OtherEntries)
    } else if plan.timestamp.is_none() || plan.timestamp < written {
        Err(PruneError::Stale)
    } else {
        Ok(pruned)
    }
}

fn without_finished(blocks: &Blocks, plan: &Plan) -> Blocks {
    let in_state = plan.instances_in_state();
    let mut pruned = blocks.clone();

    // The state may be at any address of a chain, so a chain goes as a whole or not at all.
    for end in blocks.moves().values().filter(|to| !blocks.moves().contains_key(*to)) {
        let is_held = |address: &Instance| in_state.contains(address);
        let is_guarding = end.guarded_secret().is_some() && is_held(end);
        if !is_guarding && !blocks.former_addresses(end).iter().any(is_held) {
            pruned.forget(end);
            pruned.released.extend(end.guarded_secret());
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
/// That some other plan lacks a released Secret does not show that the state lacks it.
fn is_plan_of(plan: &Plan, entries: &Entries, resources: &[Resource]) -> bool {
    let planned = plan.secrets.iter().filter_map(|planned| {
        let instance = Instance::parse(&planned.change.address)
            .filter(|found| resources.contains(&found.resource))?;
        Some((instance.key, planned.after.as_ref()?.secret.as_ref()?))
    });
    let declared: HashSet<_> = entries.iter().map(|entry| (entry.key(), &entry.secret)).collect();
    plan.configures_secrets && declared == planned.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn a_block_goes_only_once_a_fresh_plan_of_the_same_entries_shows_it_finished() {
        let (secret, address) =
            (entry("").secret, Instance::parse(r#"kubernetes_secret.this["db"]"#).unwrap());
        let resources = [address.resource.clone()];
        let (mut importing, mut guarding) = (Blocks::default(), Blocks::default());
        importing.imports.insert(secret.clone(), address.clone());
        guarding.guard(&secret, &address).unwrap();
        let is_kept = |blocks: &Blocks, name, declared: &[_], written| {
            let entries = environment(declared, Default::default()).entries;
            prune(blocks, written, &plan(name), &entries, &resources)
                .map(|pruned| pruned == *blocks)
        };
        let declared = [stored(entry("adopt: true"), "k=old")];
        assert_eq!(is_kept(&importing, "import", &declared, None), Ok(true));
        assert_eq!(is_kept(&importing, "no-change", &declared, None), Ok(false));
        assert_eq!(is_kept(&guarding, "delete", &[], None), Ok(true));
        assert_eq!(is_kept(&guarding, "empty", &[], None), Ok(false));
        assert_eq!(is_kept(&guarding, "empty", &declared, None), Err(PruneError::OtherEntries));
        assert_eq!(is_kept(&guarding, "empty", &[], Some(Timestamp::MAX)), Err(PruneError::Stale));
    }
}
