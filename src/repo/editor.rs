//! Turns edits of Secrets into writes, in an order that is safe to stop at any point.
//!
//! No other code changes an entry or a stored value, and this code takes the edits from their
//! backup. So no command can make an edit that `rollback` could not undo.

use std::sync::OnceLock;

use crate::model::{Binding, EnvName, ModuleForm, SecretEdit, StoredEnvironment, TerraformKeys};
use crate::repo::{
    Backup, DecryptedValues, Error, OldValues, RepoFile, Repository, Transaction, UnitBlocks,
    stage_backup,
};
use crate::sops::{Keyring, NewKey};
use crate::terraform::{Blocks, Engine};
use crate::threads::concurrently;

/// One environment, opened in order to change it.
pub struct Editor<'a> {
    pub repository: &'a Repository,
    pub env: &'a EnvName,
    pub stored: StoredEnvironment,
    pub values: DecryptedValues<'a>,
    /// An age key that is saved with the first backup, for a user who has none.
    pub new_key: Option<NewKey>,
    unit_blocks: OnceLock<UnitBlocks>,
}

/// All that one command writes to the repository.
pub struct RepoChange<'a> {
    /// The edits to make, and the live Secrets to save.
    pub backup: &'a Backup<'a>,
    /// Whether to keep the backup even if no edit changes anything.
    pub always_backs_up: bool,
    /// Where to put a second copy of the backup.
    pub backup_copy: Option<RepoFile>,
    /// The blocks that `sadopt.tf` must hold afterwards, and the engine that will read them. `None`
    /// leaves the file alone.
    pub blocks: Option<(&'a Blocks, Engine)>,
    pub binding: Option<&'a Binding>,
    pub unit: &'a UnitChange,
}

/// A change of how the unit keeps its state.
#[derive(Default)]
pub struct UnitChange {
    pub keys: Option<TerraformKeys>,
    pub module: Option<ModuleForm>,
    /// Terraform files, each with its new text.
    pub files: Vec<(RepoFile, String)>,
}

impl<'a> Editor<'a> {
    pub fn open(
        repository: &'a Repository,
        env: &'a EnvName,
        keyring: &Keyring,
    ) -> Result<Self, Error> {
        let (values, new_key) = repository.values_for_writing(env, keyring)?;
        let stored = repository.stored_with(env, values.stored(env)?)?;
        Ok(Self { repository, env, stored, values, new_key, unit_blocks: OnceLock::new() })
    }

    /// The unit and its `sadopt.tf`, which are read only for the commands that need them.
    pub fn unit_blocks(&self) -> Result<&UnitBlocks, Error> {
        if let Some(unit_blocks) = self.unit_blocks.get() {
            return Ok(unit_blocks);
        }
        let unit_blocks = self.repository.unit_blocks(self.env)?;
        Ok(self.unit_blocks.get_or_init(|| unit_blocks))
    }

    /// The writes for `change`, the backup first.
    pub fn stage(&self, change: &RepoChange<'_>) -> Result<Transaction<'static>, Error> {
        let (edits, inventory) = (&*change.backup.edits, &self.repository.inventory);
        let (keys, stored_keys) =
            (change.unit.keys.as_ref(), TerraformKeys::of(&self.stored.values));
        let backs_up = change.always_backs_up || edits.iter().any(SecretEdit::is_change);
        let (backup, (with_additions, entries)) = concurrently(
            || {
                backs_up.then(|| {
                    self.values
                        .encrypt_alike(&change.backup.to_content(keys.unwrap_or(&stored_keys)))
                })
            },
            || {
                concurrently(
                    || self.values.text_after(self.env, edits, keys, OldValues::Keep),
                    || inventory.text_after(self.env, &self.stored.entries, edits),
                )
            },
        );
        let mut transaction = Transaction::default();
        if let Some(text) = backup.transpose()? {
            let (root, origin) = (&self.repository.root, &change.backup.origin);
            if let Some(key) = &self.new_key {
                transaction.write_private(&root.observe(&key.path)?, key.file_text());
            }
            stage_backup(root, origin, text, change.backup_copy.as_ref(), &mut transaction)?;
        }
        if let Some(binding) = change.binding {
            self.repository.stage_binding(self.env, binding, &mut transaction)?;
        }

        // Add values before their entry, and remove them after it, so that a crash never leaves
        // an entry without values.
        if let Some(text) = with_additions? {
            transaction.write(&self.values.file, text);
        }
        // A moved block without its entry's new key, or the reverse, would let an apply destroy
        // the Secret. So sadopt.tf fails every plan until both are written.
        if let Some((blocks, _)) = change.blocks {
            self.unit_blocks()?.stage_interlock(blocks, &mut transaction);
        }
        change.unit.files.iter().for_each(|(file, text)| transaction.write(file, text.clone()));
        if let Some(form) = change.unit.module {
            self.repository.stage_module(self.env, form, &mut transaction)?;
        }
        if let Some(text) = entries? {
            transaction.write(&inventory.yaml.file, text);
        }
        if let Some((blocks, engine)) = change.blocks {
            self.unit_blocks()?.stage(blocks, engine, &mut transaction);
        }
        let removes_values = |SecretEdit { before, after, .. }: &SecretEdit| {
            (before.values.is_some() && (after.values.is_none() || after.key != before.key))
                || (before.annotations.is_some() && after.annotations.is_none())
        };
        if edits.iter().any(removes_values)
            && let Some(text) = self.values.text_after(self.env, edits, keys, OldValues::Remove)?
        {
            transaction.write(&self.values.file, text);
        }
        Ok(transaction)
    }
}
