//! Turns revisions into writes, in an order that is safe to stop at any point.

use super::Repository;
use super::error::Error;
use super::files::transaction::Transaction;
use super::unit_blocks::UnitBlocks;
use super::values::file::Values;
use crate::model::{EnvName, SecretEdit, StoredEnvironment};
use crate::sops::Keyring;
use crate::terraform::{Blocks, BlocksFile};
use crate::threads::concurrently;

/// One environment, opened in order to change it.
pub struct Editor<'a> {
    /// Its entries and values as they stand.
    pub stored_env: StoredEnvironment,
    /// The values file, which also gives backups their recipients.
    pub values: Values<'a>,
    pub repository: &'a Repository,
    pub env: &'a EnvName,
}

impl Repository {
    /// Opens an environment for change.
    pub fn editor<'a>(&'a self, env: &'a EnvName, keyring: &Keyring) -> Result<Editor<'a>, Error> {
        let (values, entries) =
            concurrently(|| self.values_or_new(keyring), || self.inventory.entries(env));
        let values = values?;
        let stored_env = StoredEnvironment { entries: entries?, values: values.stored(env)? };
        Ok(Editor { stored_env, values, repository: self, env })
    }

    /// Opens an environment for a change that its generated blocks must follow.
    pub fn editor_and_wiring<'a>(
        &'a self,
        env: &'a EnvName,
        keyring: &Keyring,
    ) -> Result<(Editor<'a>, UnitBlocks), Error> {
        let (editor, unit_blocks) =
            concurrently(|| self.editor(env, keyring), || self.unit_blocks(env));
        Ok((editor?, unit_blocks?))
    }
}

impl Editor<'_> {
    /// The write for revisions that change values and no entry.
    pub fn stage_values(&self, edits: &[SecretEdit]) -> Result<Transaction, Error> {
        let mut transaction = Transaction::default();
        if let Some(text) = self.values.revised(self.env, edits, false)? {
            transaction.write(&self.values.source, text);
        }
        Ok(transaction)
    }

    /// The writes for `revisions`, and for the `blocks` that [`UnitBlocks::revised`] gave for them.
    /// Values come before the entries that need them, and go after those that needed them.
    pub fn stage(
        &self,
        edits: &[SecretEdit],
        unit_blocks: &UnitBlocks,
        blocks: &Blocks,
    ) -> Result<Transaction, Error> {
        let inventory = &self.repository.inventory;
        // One after the other, so that the second reuses the memory of the first.
        let entries = inventory.revised(self.env, &self.stored_env.entries, edits)?;
        let mut transaction = Transaction::default();
        if let Some(text) = self.values.revised(self.env, edits, true)? {
            transaction.write(&self.values.source, text);
        }
        if blocks.moves() != unit_blocks.blocks().moves() {
            transaction.write(&unit_blocks.source, BlocksFile::INTERLOCK.to_owned());
        }
        if let Some(text) = entries {
            transaction.write(&inventory.source, text);
        }
        unit_blocks.stage(blocks, &mut transaction);
        let drops_values = |SecretEdit { before, after, .. }: &SecretEdit| {
            before.values.is_some() && (after.values.is_none() || after.key != before.key)
        };
        if edits.iter().any(drops_values) {
            transaction.extend(self.stage_values(edits)?);
        }
        Ok(transaction)
    }
}
