//! What is left to do by hand after a change.

use crate::cli::{Invocation, Result, Ui, terraform_command};
use crate::model::{Entry, SecretEdit};
use crate::repo::Editor;
use crate::terraform::{Blocks, GuardForm};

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
    let guarded = blocks.guards().map(|(_, from)| from);
    let released =
        Vec::from_iter(guarded.filter(|from| !earlier.blocks().moves().contains_key(from)));
    if released.is_empty() {
        return Ok(());
    } else if earlier.unit.guard_form() == GuardForm::Removed {
        cx.ui.next("plan and apply; Terraform then forgets the Secrets and leaves them alive");
        return Ok(());
    }
    let addresses = released
        .iter()
        .flat_map(|from| [(*from).clone()].into_iter().chain(blocks.former_addresses(from)));
    let commands = addresses.map(|address| {
        terraform_command(
            cx,
            root,
            editor.env,
            &earlier.unit,
            &["state", "rm", &address.to_string()],
        )
    });
    cx.ui.next(format!(
        "if the state holds a released Secret, the plan now stops with \"Instance cannot be \
         destroyed\". This makes Terraform forget the Secret and leaves it alive:\n{}",
        Vec::from_iter(commands).join("\n")
    ));
    cx.ui.note(
        "If the unit runs Terraform 1.7 or later, set `terraform_version` in sadopt.yaml, and \
         later guards need no such step.",
    );
    Ok(())
}

/// Says how a change of the stored values of `entry` reaches the cluster.
pub fn advise_on_apply(ui: &Ui, entry: &Entry) {
    if entry.ignores_data() {
        ui.warn("the entry has `lifecycle.ignore_changes`, so no apply changes the live Secret");
    } else {
        ui.next("plan and apply, to bring the change to the cluster");
    }
}
