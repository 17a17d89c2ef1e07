//! What is left to do by hand after entries were taken out or moved.

use crate::cli::invocation::Invocation;
use crate::cli::output::text::shell_command;
use crate::model::{EnvName, SecretEdit};
use crate::repo::{Repository, UnitBlocks};
use crate::terraform::{Blocks, GuardForm};

/// Says what is left to do by hand after `revisions` took entries out or moved them.
pub fn advise_on_state(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    unit_blocks: &UnitBlocks,
    edits: &[SecretEdit],
    blocks: &Blocks,
) {
    for SecretEdit { secret, before, after, .. } in edits {
        let is_stale = before.entry.is_some() && (after.entry.is_none() || after.key != before.key);
        for import in
            unit_blocks.unit.foreign_imports.get(secret).filter(|_| is_stale).into_iter().flatten()
        {
            let file = cx.shown(&repository.root, &import.file);
            cx.ui.warn(format!(
                "{} still imports {secret} under its old key; remove that block",
                file.display()
            ));
        }
    }
    let is_new = |from: &_| !unit_blocks.blocks().moves().contains_key(from);
    let released: Vec<_> =
        blocks.guards().map(|(_, from)| from).filter(|from| is_new(*from)).collect();
    if released.is_empty() {
        return;
    } else if unit_blocks.unit.guard_form() == GuardForm::Removed {
        return cx
            .ui
            .next("plan and apply; Terraform then forgets the Secrets and leaves them alive");
    }
    let addresses = (released.iter())
        .flat_map(|from| [(*from).clone()].into_iter().chain(blocks.former_addresses(from)));
    let start = cx.terraform_command(repository, env, &unit_blocks.unit, &["state", "rm"]);
    let commands: Vec<_> = addresses
        .map(|address| format!("{start} {}", shell_command([&*address.to_string()])))
        .collect();
    cx.ui.next(format!(
        "if the state holds a released Secret, the plan now stops with \"Instance cannot be destroyed\". \
         This makes Terraform forget the Secret and leaves it alive:\n{}",
        commands.join("\n")
    ));
    cx.ui.note(
        "If the unit runs Terraform 1.7 or later, set `terraform_version` in sadopt.yaml, and \
         later guards need no such step.",
    );
}
