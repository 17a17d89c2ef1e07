//! Keeps the unit's blocks in step with the inventory, so that no apply destroys a Secret.

use std::collections::HashMap;

use miette::Diagnostic;

use crate::adopt::{KeyError, Operation};
use crate::model::{Entries, Entry, SecretEdit, SecretRef};
use crate::terraform::{Blocks, Instance, Placement, ReservedAddress, Unit, UnitError};

/// An edit for which no safe blocks can be written.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum BlocksError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    UnknownAddress(#[from] UnitError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Reserved(#[from] ReservedAddress),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Key(#[from] KeyError),
    #[error("only the state can show at which address the module keeps {0}")]
    #[diagnostic(help(
        "if its `for_each` keys are the resource keys, declare that in sadopt.yaml with `supports: [resource_key]`"
    ))]
    NeedsState(SecretRef),
    #[error(
        "the state has {0} at {1}, so the module does not go by resource keys, and sadopt cannot tell where it would move to"
    )]
    OtherKeys(SecretRef, Instance),
}

/// Where the state holds each Secret.
pub type StateAddresses = HashMap<SecretRef, Instance>;

/// The address of `entry`, to which any earlier moves lead. A guard or a move for another address
/// would let the Secret be destroyed.
fn confirmed_address(
    entry: &Entry,
    unit: &Unit,
    blocks: &Blocks,
    state: Option<&StateAddresses>,
) -> Result<Instance, BlocksError> {
    let expected = unit.address(entry)?;
    match state.map(|state| state.get(&entry.secret)) {
        _ if unit.is_address_certain(entry) => Ok(expected),
        None => Err(BlocksError::NeedsState(entry.secret.clone())),
        Some(None) => Ok(expected),
        Some(Some(address)) => Ok(blocks.last_address(address)),
    }
}

/// The import, moved and guard blocks that `unit` needs after `edits`.
pub fn blocks_after(
    current: &Blocks,
    unit: &Unit,
    state: Option<&StateAddresses>,
    operation: Operation,
    edits: &[SecretEdit],
) -> Result<Blocks, BlocksError> {
    let mut blocks = current.clone();
    let released: HashMap<_, _> = current.guards().collect();
    for SecretEdit { secret, before, after, may_be_in_state } in edits {
        // If the entry or the module was edited by hand since the import block was written, the
        // state may have the Secret at that block's address.
        if let Some(old) = &before.entry
            && let Some(imported_at) = blocks.imports.get(secret).cloned()
        {
            let address = unit.address(old)?;
            blocks.relocate(&imported_at, &address)?;
            if imported_at.resource.kind() != address.resource.kind() {
                blocks.retarget_imports(&imported_at.resource, &address.resource);
            }
        }
        match (&before.entry, &after.entry) {
            (Some(old), None) => {
                let address = unit.address(old)?;
                // A pruned import was applied, and an earlier move may have been.
                let was_applied = blocks.imported.contains(secret)
                    || !blocks.former_addresses(&address).is_empty();
                if *may_be_in_state || was_applied {
                    let address = confirmed_address(old, unit, &blocks, state)?;
                    blocks.guard(secret, &address)?;
                }
            }
            (Some(old), Some(new))
                if (old.key(), Placement::of(old)) != (new.key(), Placement::of(new)) =>
            {
                let (from, to) = (unit.address(old)?, unit.address(new)?);
                if from != to {
                    let confirmed = confirmed_address(old, unit, &blocks, state)?;
                    if confirmed != from {
                        return Err(BlocksError::OtherKeys(secret.clone(), confirmed));
                    }
                }
                blocks.relocate(&from, &to)?;
            }
            // A released Secret comes back from its last address, without the guard. Any other new
            // one "moves" from its own address, which fails if that is reserved.
            (None, Some(new)) if !blocks.moves().is_empty() => {
                let address = unit.address(new)?;
                if let Some(last) = released.get(secret) {
                    blocks.remove_move(last);
                }
                blocks.relocate(released.get(secret).copied().unwrap_or(&address), &address)?;
            }
            _ => {}
        }

        if after.entry.is_some() {
            blocks.released.remove(secret);
        }
        if operation.imports_again() {
            blocks.imported.remove(secret);
        }
        blocks.imports.remove(secret);
        match after.entry.as_ref().filter(|entry| entry.adopt) {
            Some(entry) if unit.needs_import_block(entry) && !blocks.imported.contains(secret) => {
                blocks.imports.insert(secret.clone(), unit.address(entry)?);
            }
            Some(_) => {}
            None => _ = blocks.imported.remove(secret),
        }
    }
    Ok(blocks)
}

/// The blocks of a unit whose state is about to be moved to the present addresses of `entries`.
pub fn blocks_after_migration(
    current: &Blocks,
    unit: &Unit,
    entries: &Entries,
) -> Result<Blocks, BlocksError> {
    let mut blocks = current.only_guards();
    for entry in entries.iter().filter(|entry| unit.needs_import_block(entry)) {
        if current.imported.contains(&entry.secret) {
            blocks.imported.insert(entry.secret.clone());
        } else {
            blocks.imports.insert(entry.secret.clone(), unit.address(entry)?);
        }
    }
    Ok(blocks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;
    use crate::terraform::{Addresses, UnitSettings};

    /// The imports and moves after `app/db` has gone through each of these entries in turn.
    fn blocks_through(entries: &[Option<&str>], was_applied: bool) -> String {
        let adopted = "kubernetes_secret.adopted".to_owned().try_into().ok();
        let addresses = Addresses { module: Module::Sadopt, adopted, ..Addresses::default() };
        let unit = Unit::new(
            "unit".as_ref(),
            UnitSettings { addresses, version: None, import_blocks: true },
        );
        let version = |fields: Option<&str>| {
            fields.map_or_else(undeclared, |fields| stored(entry(fields), "k=v"))
        };
        let mut blocks = Blocks::default();
        for pair in entries.windows(2) {
            let mut edit = edit(version(pair[0]), version(pair[1]));
            edit.may_be_in_state &= was_applied;
            blocks = blocks_after(&blocks, &unit, None, Operation::Rename, &[edit]).unwrap();
        }
        let imports = blocks.imports.values().map(|to| format!("import {to}"));
        let moves = blocks.moves().iter().map(|(from, to)| format!("{from} > {to}"));
        crate::adopt::joined(imports.chain(moves))
            .replace("kubernetes_secret.", "")
            .replace('"', "")
    }

    #[test]
    fn a_secret_that_may_be_in_the_state_is_always_moved_or_guarded() {
        let (adopted, renamed) = (Some("adopt: true"), Some("adopt: true, resource_key: new"));
        for (entries, was_applied, expected) in [
            (&[None, adopted][..], true, "import adopted[db]"),
            (&[Some(""), adopted], true, "import adopted[db]; this[db] > adopted[db]"),
            (&[None, adopted, renamed], true, "import adopted[new]; adopted[db] > adopted[new]"),
            (&[None, adopted, None], true, "adopted[db] > sadopt_released[app/db]"),
            (&[None, adopted, None], false, ""),
            (&[None, adopted, None, adopted], true, "import adopted[db]"),
            (
                &[None, adopted, None, renamed],
                true,
                "import adopted[new]; adopted[db] > adopted[new]",
            ),
            (
                &[None, adopted, renamed, None],
                false,
                "adopted[db] > adopted[new]; adopted[new] > sadopt_released[app/db]",
            ),
        ] {
            assert_eq!(blocks_through(entries, was_applied), expected, "{entries:?}");
        }
    }
}
