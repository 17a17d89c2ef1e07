//! Turns revisions into writes, in an order that is safe to stop at any point.

use super::{EnvName, Error, Holdings, Repository, Revision, Transaction, Values, Wiring};
use crate::sops::Keyring;
use crate::terraform::{Blocks, BlocksFile};
use crate::threads::concurrently;

/// One environment, opened in order to change it.
pub struct Editor<'a> {
    /// Its entries and values as they stand.
    pub holdings: Holdings,
    /// The values file, which also gives backups their recipients.
    pub values: Values<'a>,
    /// The repository.
    pub repository: &'a Repository,
    /// The environment.
    pub env: &'a EnvName,
}

impl Repository {
    /// Opens an environment for change.
    pub fn editor<'a>(&'a self, env: &'a EnvName, keyring: &Keyring) -> Result<Editor<'a>, Error> {
        let (values, entries) =
            concurrently(|| self.values_or_new(keyring), || self.inventory.entries(env));
        let values = values?;
        let holdings = Holdings { entries: entries?, values: values.stored(env)? };
        Ok(Editor { holdings, values, repository: self, env })
    }

    /// Opens an environment for a change that its generated blocks must follow.
    pub fn editor_and_wiring<'a>(
        &'a self,
        env: &'a EnvName,
        keyring: &Keyring,
    ) -> Result<(Editor<'a>, Wiring), Error> {
        let (editor, wiring) = concurrently(|| self.editor(env, keyring), || self.wiring(env));
        Ok((editor?, wiring?))
    }
}

impl Editor<'_> {
    /// The write for revisions that change values and no entry.
    pub fn stage_values(&self, revisions: &[Revision]) -> Result<Transaction, Error> {
        let mut transaction = Transaction::default();
        if let Some(text) = self.values.revised(self.env, revisions, false)? {
            transaction.write(&self.values.source, text);
        }
        Ok(transaction)
    }

    /// The writes for `revisions`, and for the `blocks` that [`Wiring::revised`] gave for them.
    /// Values come before the entries that need them, and go after those that needed them.
    pub fn stage(
        &self,
        revisions: &[Revision],
        wiring: &Wiring,
        blocks: &Blocks,
    ) -> Result<Transaction, Error> {
        let inventory = &self.repository.inventory;
        // One after the other, so that the second reuses the memory of the first.
        let entries = inventory.revised(self.env, &self.holdings.entries, revisions)?;
        let mut transaction = Transaction::default();
        if let Some(text) = self.values.revised(self.env, revisions, true)? {
            transaction.write(&self.values.source, text);
        }
        if blocks.moves() != wiring.blocks().moves() {
            transaction.write(&wiring.source, BlocksFile::INTERLOCK.to_owned());
        }
        if let Some(text) = entries {
            transaction.write(&inventory.source, text);
        }
        wiring.stage(blocks, &mut transaction);
        let drops_values = |Revision { before, after, .. }: &Revision| {
            before.values.is_some() && (after.values.is_none() || after.key != before.key)
        };
        if revisions.iter().any(drops_values) {
            transaction.extend(self.stage_values(revisions)?);
        }
        Ok(transaction)
    }
}
