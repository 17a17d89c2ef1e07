//! Keeps a settled conflict from costing a Secret. The side that lost may have been applied.

use crate::adopt::{BlocksError, rename};
use crate::model::{Entries, SecretEdit, StoredEnvironment};
use crate::terraform::{Blocks, Unit};
use crate::yaml::Versions;

/// What the `merged` repository needs so that every address of either side leads to its own Secret,
/// or to a guard.
pub fn keep_lost_addresses(
    sides: Versions<&Entries>,
    merged: &StoredEnvironment,
    unit: &Unit,
    blocks: &Blocks,
) -> Result<(Vec<SecretEdit>, Blocks), BlocksError> {
    let (mut edits, mut blocks) = (Vec::new(), blocks.clone());
    let declared = sides.ours.iter().chain(sides.theirs.iter());
    for entry in declared.filter(|entry| sides.base.of(&entry.secret) != Some(entry)) {
        let end = blocks.last_address(&unit.address(entry)?);
        let holder = merged
            .entries
            .with_key(end.key.as_str())
            .filter(|holder| unit.address(holder).is_ok_and(|address| address == end));
        match (holder, merged.entries.of(&entry.secret)) {
            _ if end.guarded_secret().is_some() => {}
            (Some(holder), _) if holder.secret == entry.secret => {}
            // The state may have either Secret at this address. So it forgets whichever it has, and the
            // one that stays is imported under another key.
            (Some(holder), _) => {
                let edit = rename(merged, holder, &(&holder.secret).into())?;
                blocks.guard(&holder.secret, &end)?;
                blocks.imported.remove(&holder.secret);
                if let Some(renamed) =
                    edit.after.entry.as_ref().filter(|entry| unit.needs_import_block(entry))
                {
                    blocks.imports.insert(holder.secret.clone(), unit.address(renamed)?);
                }
                edits.push(edit);
            }
            (None, Some(kept)) => {
                let address = unit.address(kept)?;
                if end.resource.can_move_to(&address.resource) {
                    let first = blocks.former_addresses(&address).pop().unwrap_or(address);
                    blocks.add_move(end, first);
                }
            }
            (None, None) => blocks.guard(&entry.secret, &end)?,
        }
        if merged.entries.of(&entry.secret).is_none() {
            blocks.imports.remove(&entry.secret);
        }
    }
    Ok((edits, blocks))
}
