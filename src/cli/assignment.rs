//! What `set` and `unset` do once they have decided.

use super::args::WriteArgs;
use super::place::Place;
use super::plan::{Plan, Step, Weight};
use super::{Invocation, Result};
use crate::repo::{Backup, Editor, Entry, Revision, Transaction};

/// Carries out a `revision` of stored values alone. If `step` replaces something, that is backed
/// up and the user is asked.
pub fn revise_values(
    cx: &Invocation<'_>,
    args: &WriteArgs,
    command: &str,
    editor: &Editor<'_>,
    revision: Revision,
    step: Step,
) -> Result<()> {
    let (place, revisions) = (Place::offline(editor.env), [revision]);
    let replaces = step.weight == Weight::Replaces;
    let mut transaction = Transaction::default();
    if replaces {
        let backup = Backup::of_repository(place.origin(command), &revisions);
        transaction = editor.values.stage_backup(&backup, None)?;
    }
    transaction.extend(editor.stage_values(&revisions)?);
    let question = replaces.then_some("Replace what the Secret has now?");
    if Plan::new(Some(place), [step]).carry_out(
        cx,
        args,
        question,
        &editor.repository.root,
        transaction,
    )? {
        if revisions[0].after.entry.as_ref().is_some_and(Entry::ignores_data) {
            cx.ui.warn(
                "the entry has `lifecycle.ignore_changes`, so no apply changes the live Secret",
            );
        } else {
            cx.ui.next("plan and apply, to bring the change to the cluster");
        }
    }
    Ok(())
}
