//! What `apply` does by itself, before Terraform can plan and after it has applied.

use super::outcome::Outcome;
use crate::adopt::{EmptiedKeys, Operation, SetEffect, listed, store_random_keys, undrawn_keys};
use crate::cli::{
    ChangeSet, Invocation, NextAction, Planned, Planner, Result, draw_password, get_secrets,
    open_repository,
};
use crate::cluster::Identity;
use crate::model::Secrets;
use crate::repo::{Access, Editor};
use crate::terraform::{MigrationMark, PrivateFile, StateEdit};

/// Gives the planner for what follows.
pub fn carry_out<'a>(
    cx: &Invocation<'_>,
    planner: Planner<'a>,
    step: NextAction,
    outcome: &mut Outcome,
) -> Result<Planner<'a>> {
    match step {
        NextAction::Apply(_) => Ok(planner),
        NextAction::EditState { state, edits } => {
            outcome.backups.extend(planner.child.back_up(
                cx,
                Operation::Apply,
                &Secrets::new(),
                state.json.clone(),
            )?);
            planner.edit_state(&state, &edits, MigrationMark::Keep)?;
            for edit in edits {
                if let StateEdit::Forget(address) = edit {
                    outcome.forgotten.push(address.to_string());
                }
            }
            Ok(planner)
        }
        NextAction::DrawRandomKeys => {
            draw_random_keys(cx, &planner)?;
            planner.reopen()
        }
    }
}

fn draw_random_keys(cx: &Invocation<'_>, planner: &Planner<'_>) -> Result<()> {
    let (child, stored) = (&planner.child, &planner.child.stored);
    let undrawn = stored.entries.iter().filter(|entry| !undrawn_keys(stored, entry).is_empty());
    let undrawn = Vec::from_iter(undrawn.map(|entry| entry.secret.clone()));
    let live = get_secrets(cx.ui, &child.cluster, &undrawn)?;
    let repository = child.reopen(cx, Access::Write)?;
    let editor = Editor::open(&repository, &child.env, &cx.keyring)?;
    let edits = store_random_keys(&editor.stored, &live, draw_password)?;
    ChangeSet::new(&editor, Operation::Set(SetEffect::Adds), &edits, []).write_unasked(cx)?;
    cx.ui.warn(format!(
        "the random keys of {} are now stored; commit the inventory and the values file",
        listed(undrawn)
    ));
    Ok(())
}

/// Records the cluster of `identity` in place of the environment's former one.
pub fn rebind(cx: &Invocation<'_>, planner: &Planner<'_>, identity: &Identity) -> Result<()> {
    let (child, live) = (&planner.child, &planner.read_live()?);
    let repository = open_repository(cx, Access::Write)?;
    let binding = identity.bind_anew(live);
    let editor = Editor::open(&repository, &child.env, &cx.keyring)?;
    ChangeSet::new(&editor, Operation::Settings, &[], [])
        .binding(Some(binding))
        .write_unasked(cx)
        .map(drop)
}

/// Has Terraform apply `file`, and then writes what Terraform leaves out.
pub fn apply(planner: &Planner<'_>, planned: &Planned, file: &PrivateFile) -> Result<()> {
    planner.terraform().apply(file.path())?;
    for EmptiedKeys { secret, address, keys } in &planned.emptied {
        planner.child.cluster.empty_values(secret, keys)?;
        planner.terraform().refresh(address)?;
    }
    Ok(())
}
