//! An environment's unit, and the `sadopt.tf` that sadopt generates in it.

use crate::model::EnvName;
use crate::repo::{Config, Error, RepoFile, Root, Transaction};
use crate::terraform::{BLOCKS_FILE, Blocks, BlocksFile, Engine, GuardForm, ImportBlock, Unit};

pub struct UnitBlocks {
    pub unit: Unit,
    pub file: RepoFile,
    content: BlocksFile,
}

impl UnitBlocks {
    /// Reads an environment's unit, whatever state the inventory is in.
    pub fn read(root: &Root, config: &Config, env: &EnvName) -> Result<Self, Error> {
        let unit = config.read_unit(root, env)?;
        let (file, text) = root.read_utf8(&unit.folder.join(BLOCKS_FILE))?;
        let content = BlocksFile::parse(&text.unwrap_or_default());
        Ok(Self { content: content.map_err(Error::hcl(&file.path))?, file, unit })
    }

    /// Every import block of one Secret in the unit, those in `sadopt.tf` last.
    pub fn import_blocks(&self) -> Vec<ImportBlock> {
        let own = self.content.import_lines.iter().cloned().map(|(secret, to, line)| ImportBlock {
            secret,
            to: Some(to),
            file: self.file.path.clone(),
            line,
        });
        self.unit.foreign_imports.values().flatten().cloned().chain(own).collect()
    }

    pub fn blocks(&self) -> &Blocks {
        &self.content.blocks
    }

    /// The form of the guards that the file has.
    pub fn guard_form(&self) -> Option<GuardForm> {
        self.content.guard_form
    }

    /// If `blocks` has other moves, adds a write after which every plan fails.
    pub(super) fn stage_interlock(&self, blocks: &Blocks, transaction: &mut Transaction<'_>) {
        if blocks.moves() != self.blocks().moves() {
            transaction.write(&self.file, BlocksFile::INTERLOCK.to_owned());
        }
    }

    /// Adds the write that leaves exactly these blocks in `sadopt.tf`.
    pub fn stage(&self, blocks: &Blocks, engine: Engine, transaction: &mut Transaction<'_>) {
        let form = self.unit.guard_form(engine);
        let has_unusable_guard = (self.guard_form(), form)
            == (Some(GuardForm::Removed), GuardForm::PreventDestroy)
            && engine == Engine::OpenTofu;
        if blocks != self.blocks() || has_unusable_guard {
            match self.content.render(blocks, form) {
                Some(text) => transaction.write(&self.file, text),
                None => transaction.delete(&self.file),
            }
        }
    }
}
