//! What is left to do by hand after a change.

use crate::cli::{Error, Invocation, Result, Ui};
use crate::model::{Entry, SecretEdit};
use crate::repo::Editor;
use crate::terraform::Blocks;

/// For entries that were taken out or moved. `blocks` are those that `edits` have led to.
pub fn advise_on_state(
    cx: &Invocation<'_>,
    editor: &Editor<'_>,
    edits: &[SecretEdit],
    blocks: &Blocks,
) -> Result<()> {
    let (root, earlier) = (&editor.repository.root, editor.unit_blocks()?);
    for SecretEdit { secret, before, after, .. } in edits {
        let left_its_key =
            before.entry.is_some() && (after.entry.is_none() || after.key != before.key);
        if left_its_key && let Some(imports) = earlier.unit.foreign_imports.get(secret) {
            for file in imports.iter().map(|import| cx.shown(root, &import.file)) {
                cx.ui.warn(format!(
                    "{} still imports {secret} under its old key; remove that block",
                    file.display()
                ));
            }
        }
    }
    if blocks.guards().any(|(_, from)| !earlier.blocks().moves().contains_key(from)) {
        cx.ui.next("`sadopt apply` makes Terraform forget released Secrets, and leaves them alive");
    }
    Ok(())
}

/// Says how a change of the stored values of `entry` reaches the cluster.
pub fn advise_on_apply(ui: &Ui, entry: &Entry) {
    if entry.ignores_data() {
        ui.warn("the entry has `lifecycle.ignore_changes`, so no apply changes the live Secret");
    } else {
        ui.next("`sadopt apply` brings the change to the cluster");
    }
}

pub fn warn_of_kept_backups(cx: &Invocation<'_>, failures: Vec<crate::repo::Error>) {
    for failure in failures {
        let reason = format!("{:#}", Error::from(failure));
        cx.ui.warn(format!(
            "a backup stays as it is: {}",
            reason.lines().next().unwrap_or_default()
        ));
    }
}
