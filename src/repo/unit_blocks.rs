//! Keeps the unit's generated blocks in step with the inventory, so that no apply destroys a Secret.

use std::collections::HashMap;
use std::path::Path;

use super::Repository;
use super::config::Config;
use super::error::Error;
use super::files::root::{RepoFile, Root};
use super::files::transaction::Transaction;
use crate::model::{Entry, EnvName, SecretEdit, SecretRef};
use crate::terraform::{
    BLOCKS_FILE, Blocks, BlocksFile, ImportBlock, Instance, Placement, Unit, UnitError,
};

/// An environment's unit and its `sadopt.tf`.
pub struct UnitBlocks {
    pub unit: Unit,
    /// The generated file.
    pub source: RepoFile,
    file: BlocksFile,
    import_blocks: bool,
}

impl Repository {
    /// Reads an environment's unit, without its `sadopt.tf`.
    pub fn unit(&self, env: &EnvName) -> Result<Unit, UnitError> {
        Unit::discover(self.root.path(), &self.config.unit_folder(env), self.config.unit_settings())
    }

    /// Reads an environment's unit.
    pub fn unit_blocks(&self, env: &EnvName) -> Result<UnitBlocks, Error> {
        UnitBlocks::read(&self.root, &self.config, env)
    }
}

impl UnitBlocks {
    /// Reads an environment's unit, whatever state the inventory is in.
    pub fn read(root: &Root, config: &Config, env: &EnvName) -> Result<Self, Error> {
        let folder = config.unit_folder(env);
        let unit = Unit::discover(root.path(), &folder, config.unit_settings())?;
        let (source, text) = root.read_utf8(&folder.join(BLOCKS_FILE))?;
        let file = BlocksFile::parse(&text.unwrap_or_default());
        Ok(Self {
            file: file.map_err(|error| Error::Hcl(source.path.clone(), error))?,
            import_blocks: config.import_blocks,
            source,
            unit,
        })
    }

    /// Every import block of one Secret in the unit, those in `sadopt.tf` last.
    pub fn import_blocks(&self) -> Vec<ImportBlock> {
        let own = self.file.import_lines.iter().cloned().map(|(secret, to, line)| ImportBlock {
            secret,
            to: Some(to),
            file: self.source.path.clone(),
            line,
        });
        self.unit.foreign_imports.values().flatten().cloned().chain(own).collect()
    }

    /// The blocks as they stand.
    pub fn blocks(&self) -> &Blocks {
        &self.file.blocks
    }

    /// Where the state holds the Secret of this entry.
    pub fn address(&self, entry: &Entry) -> Result<Instance, Error> {
        Ok(self.unit.resource(Placement::of(entry))?.instance(entry.key()))
    }

    /// The file that imports `secret` without sadopt. A second block would fail the plan.
    pub fn foreign_importer(&self, secret: &SecretRef) -> Option<&Path> {
        let written =
            self.unit.foreign_imports.get(secret).and_then(|imports| Some(&*imports.first()?.file));
        written.or(self.unit.import_generator.as_deref())
    }

    /// Whether `sadopt.tf` is where the import block of `secret` belongs.
    pub fn writes_import(&self, secret: &SecretRef) -> bool {
        self.import_blocks && self.foreign_importer(secret).is_none()
    }

    /// The blocks after `revisions`.
    pub fn revised(&self, edits: &[SecretEdit]) -> Result<Blocks, Error> {
        let mut blocks = self.blocks().clone();
        let released: HashMap<_, _> = self.blocks().guards().collect();
        for SecretEdit { secret, before, after, may_be_in_state } in edits {
            // An import block shows where the state has the Secret, even if the entry or the
            // module has changed since.
            if let Some(old) = &before.entry
                && let Some(imported_at) = blocks.imports.get(secret).cloned()
            {
                blocks.relocate(&imported_at, &self.address(old)?)?;
            }
            match (&before.entry, &after.entry) {
                (Some(old), None) => {
                    let address = self.address(old)?;
                    // A pruned import was applied, and an older move may have been.
                    let has_history = blocks.imported.contains(secret)
                        || !blocks.former_addresses(&address).is_empty();
                    if *may_be_in_state || has_history {
                        blocks.guard(secret, &address)?;
                    }
                }
                (Some(old), Some(new))
                    if (old.key(), Placement::of(old)) != (new.key(), Placement::of(new)) =>
                {
                    blocks.relocate(&self.address(old)?, &self.address(new)?)?;
                }
                (None, Some(new)) if !blocks.moves().is_empty() => {
                    let address = self.address(new)?;
                    let last = released.get(secret).copied().unwrap_or(&address);
                    if released.contains_key(secret) {
                        blocks.remove_move(last);
                    }
                    blocks.relocate(last, &address)?;
                }
                _ => {}
            }
            self.revise_import(&mut blocks, secret, after.entry.as_ref())?;
        }
        Ok(blocks)
    }

    fn revise_import(
        &self,
        blocks: &mut Blocks,
        secret: &SecretRef,
        entry: Option<&Entry>,
    ) -> Result<(), Error> {
        let adopted = entry.filter(|entry| entry.adopt);
        match adopted.filter(|_| self.writes_import(secret) && !blocks.imported.contains(secret)) {
            Some(entry) => blocks.imports.insert(secret.clone(), self.address(entry)?),
            None => blocks.imports.remove(secret),
        };
        if adopted.is_none() {
            blocks.imported.remove(secret);
        }
        Ok(())
    }

    /// The text of `sadopt.tf` with these blocks, or `None` if it would be empty.
    pub fn render(&self, blocks: &Blocks) -> Option<String> {
        self.file.render(blocks, self.unit.guard_form())
    }

    /// Adds the write that leaves exactly these blocks in `sadopt.tf`.
    pub fn stage(&self, blocks: &Blocks, transaction: &mut Transaction) {
        if blocks != self.blocks() {
            match self.render(blocks) {
                Some(text) => transaction.write(&self.source, text),
                None => transaction.delete(&self.source),
            }
        }
    }
}
