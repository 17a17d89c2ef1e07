//! The backup that comes before Terraform, or a command of the user's, changes anything.

use std::path::PathBuf;

use crate::adopt::{Operation, counted};
use crate::cli::{ChangeSet, ChildEnvironment, Invocation, Result};
use crate::model::{SecretBytes, Secrets};
use crate::repo::{Access, Editor};

impl ChildEnvironment {
    /// Saves `live` Secrets, and the `state`, before something changes them. Gives the file.
    pub fn back_up(
        &self,
        cx: &Invocation<'_>,
        operation: Operation,
        live: &Secrets,
        state: Option<SecretBytes>,
    ) -> Result<Option<PathBuf>> {
        if live.is_empty() && state.is_none() {
            return Ok(None);
        }
        let repository = self.reopen(cx, Access::Write)?;
        let editor = Editor::open(&repository, &self.env, &cx.keyring)?;
        let entries = live.keys().filter_map(|secret| editor.stored.entries.of(secret));
        let edits = Vec::from_iter(entries.map(|entry| editor.stored.start_edit(entry)));
        let change_set = ChangeSet::new(&editor, operation, &edits, []).saving(self.target(), live);
        let path = change_set.saving_state(state).write_unasked(cx)?;
        let what = if live.is_empty() {
            "the state".to_owned()
        } else {
            counted(live.len(), "live Secret")
        };
        cx.ui.note(format!("Backed up {what} to {}", path.display()));
        Ok(Some(path))
    }
}
