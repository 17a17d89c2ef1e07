//! Narrows a plan to some Secrets.

use std::collections::BTreeSet;

use crate::adopt::{Scope, UnitVersions};
use crate::terraform::{AppliedSecret, UnitError};

/// The addresses to give as `-target`. There are none for a plan of the whole unit.
pub fn targets(versions: &UnitVersions<'_>) -> Result<BTreeSet<String>, UnitError> {
    let UnitVersions { stored, state, scope, unit, blocks, .. } = *versions;
    if *scope == Scope::WholeUnit {
        return Ok(BTreeSet::new());
    }
    let entries = stored.entries.iter().filter(|entry| scope.includes(&entry.secret));
    let mut targets = entries
        .map(|entry| Ok(unit.address(entry)?.to_string()))
        .collect::<Result<BTreeSet<_>, UnitError>>()?;
    targets.extend(
        state
            .all_secrets()
            .filter(|(_, secret, _)| scope.includes(secret))
            .map(|(address, ..)| address),
    );
    // Terraform refuses a plan that leaves out either end of a move.
    for AppliedSecret { address, .. } in &state.secrets {
        let last = blocks.last_address(address);
        if last != *address {
            targets.extend([address.to_string(), last.to_string()]);
        }
    }
    // With no target at all, Terraform would plan everything.
    if targets.is_empty() {
        targets.extend(blocks.guards().map(|(_, address)| address.to_string()).take(1));
    }
    Ok(targets)
}
