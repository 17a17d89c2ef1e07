//! Protects the Secrets whose entries lost a conflict.

use std::path::PathBuf;

use crate::adopt::{Operation, keep_lost_addresses};
use crate::cli::{ChangeSet, Invocation, Result};
use crate::model::{Entry, SecretEdit};
use crate::repo::{Editor, Inventory, RepoFile, Repository, YamlFile};
use crate::yaml::Versions;

/// Writes the guards and moves that the merged repository needs. Gives the files that it may have
/// changed.
pub fn protect_dropped_secrets(
    cx: &Invocation<'_>,
    repository: &Repository,
    inventories: Versions<String>,
) -> Result<Vec<PathBuf>> {
    let (layout, mut paths) = (repository.layout(), Vec::new());
    let inventories = inventories.try_map(|text| {
        YamlFile::parse(RepoFile::absent(layout.inventory().into()), text)
            .map(|yaml| Inventory { yaml })
    })?;
    for env in repository.bindings.keys() {
        let sides = inventories.each_ref().try_map(|inventory| inventory.entries(env))?;
        let merged = repository.inventory.entries(env)?;
        let is_kept = |entry: &Entry| {
            sides.base.of(&entry.secret) == Some(entry) || merged.of(&entry.secret) == Some(entry)
        };
        if sides.ours.iter().chain(sides.theirs.iter()).all(is_kept) {
            continue;
        }
        let editor = Editor::open(repository, env, &cx.keyring)?;
        let current = editor.unit_blocks()?;
        let (edits, blocks) =
            keep_lost_addresses(sides.each_ref(), &editor.stored, &current.unit, current.blocks())?;
        if blocks == *current.blocks() {
            continue;
        }
        ChangeSet::new(&editor, Operation::Merge, &edits, [])
            .with_blocks(blocks)
            .write_unasked(cx)?;
        cx.ui.warn(format!("the state of {env} may hold an entry that lost a conflict, so {} now guards or moves it", current.file.path.display()));
        for SecretEdit { secret, before, after, .. } in &edits {
            cx.ui.warn(format!(
                "another Secret had the resource key `{}` too, so {secret} now has `{}`",
                before.key, after.key
            ));
        }
        paths.extend([current.file.path.clone(), layout.values(env)]);
    }
    Ok(paths)
}
