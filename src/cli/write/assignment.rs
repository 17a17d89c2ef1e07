//! What `set` and `unset` do once they have decided.

use super::summary::{Impact, Summary, SummaryLine};
use crate::cli::args::WriteArgs;
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::model::{Entry, SecretEdit};
use crate::repo::{Backup, Editor, Transaction};

/// Carries out a `revision` of stored values alone. If `step` replaces something, that is backed
/// up and the user is asked.
pub fn revise_values(
    cx: &Invocation<'_>,
    args: &WriteArgs,
    command: &str,
    editor: &Editor<'_>,
    edit: SecretEdit,
    step: SummaryLine,
) -> Result<()> {
    let (target, edits) = (Target::offline(editor.env), [edit]);
    let replaces = step.impact == Impact::Replaces;
    let mut transaction = Transaction::default();
    if replaces {
        let backup = Backup::of_repository(target.origin(command), &edits);
        transaction = editor.values.stage_backup(&backup, None)?;
    }
    transaction.extend(editor.stage_values(&edits)?);
    let question = replaces.then_some("Replace what the Secret has now?");
    if Summary::new(Some(target), [step]).carry_out(
        cx,
        args,
        question,
        &editor.repository.root,
        transaction,
    )? {
        if edits[0].after.entry.as_ref().is_some_and(Entry::ignores_data) {
            cx.ui.warn(
                "the entry has `lifecycle.ignore_changes`, so no apply changes the live Secret",
            );
        } else {
            cx.ui.next("plan and apply, to bring the change to the cluster");
        }
    }
    Ok(())
}
