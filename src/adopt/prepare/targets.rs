//! Narrows a plan to some Secrets.

use std::collections::HashMap;

use crate::model::Entry;
use crate::terraform::{AppliedSecret, Blocks, Instance, State, Unit, UnitError};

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
