//! The user's repository: configuration, inventory, values, backups, and the transaction that
//! changes them.

mod backup;
mod backup_store;
mod branches;
mod config;
mod editor;
mod entry;
mod environment;
mod error;
mod git;
mod history;
mod holdings;
mod inventory;
mod journal;
mod merging;
mod patterns;
mod readers;
mod root;
mod scaffold;
mod scaffold_keys;
mod source_type;
mod transaction;
mod values;
mod wiring;
mod work_tree;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use backup::{Backup, BackupError, Origin};
pub use backup_store::KeptBackup;
pub use branches::Branches;
pub use config::{Binding, CONFIG_FILE, Config, Feature, Module};
pub use editor::Editor;
pub use entry::{ComputedKeys, Entry, EntryError};
pub use environment::{EnvName, EnvNameError};
pub use error::Error;
pub use git::{Git, GitError};
pub use history::Past;
pub use holdings::{Holding, Holdings, Revision};
pub use inventory::{Entries, Inventory};
pub use journal::Recovery;
pub use merging::{MERGE_DRIVER, is_encrypted, merge};
pub use readers::SopsRules;
pub use root::{Access, Root, Source};
pub use scaffold::{Piece, Scaffold};
pub use source_type::{SOURCE_TYPES, SourceType};
pub use transaction::Transaction;
pub use values::Values;
pub use wiring::Wiring;

use crate::cluster::Data;
use crate::sensitive::SecretBytes;
use crate::sops::Keyring;
use crate::terraform::ResourceKey;
use crate::yaml::Document;

/// A locked repository, with its configuration and inventory read.
pub struct Repository {
    /// The folder and its lock.
    pub root: Root,
    /// `sadopt.yaml`, or the defaults.
    pub config: Config,
    /// The declarations that people edit.
    pub inventory: Inventory,
    config_file: (Source, Document),
}

impl Repository {
    /// Reads the repository at `root`.
    pub fn open(root: Root) -> Result<Self, Error> {
        let (source, text) = root.read(Path::new(CONFIG_FILE))?;
        let document = source.parse(text.unwrap_or_default())?;
        let config = Config::read(&document)?;
        Ok(Self {
            inventory: Inventory::read(&root, &config.inventory)?,
            config_file: (source, document),
            config,
            root,
        })
    }

    /// The environments that the inventory or the configuration names.
    pub fn environments(&self) -> Result<BTreeSet<EnvName>, Error> {
        let mut names = self.inventory.environments()?;
        names.extend(self.config.environments.keys().cloned());
        // One environment's imports and values would be applied to another's cluster.
        let settings =
            [("unit", self.config.unit.clone()), ("values_path", self.config.values_path.concat())];
        if let Some((setting, _)) =
            settings.iter().find(|(_, text)| names.len() > 1 && !text.contains("{env}"))
        {
            return Err(Error::Config(format!(
                "`{setting}` needs `{{env}}` in it, since there are several environments"
            )));
        }
        Ok(names)
    }

    /// The environment whose own folder, such as `live/stage`, holds the absolute `folder`.
    pub fn environment_at(&self, folder: &Path) -> Result<Option<EnvName>, Error> {
        // The unit's path up to the first part that differs between environments.
        let parts = Vec::from_iter(Path::new(&self.config.unit).iter());
        let Some(last) = parts.iter().position(|part| part.to_string_lossy().contains("{env}"))
        else {
            return Ok(None);
        };
        let own = PathBuf::from_iter(&parts[..=last]);
        let is_at = |env: &EnvName| {
            folder.starts_with(self.root.path().join(env.fill(&own.to_string_lossy())))
        };
        Ok(self.environments()?.into_iter().find(is_at))
    }

    /// The whole values file in clear, with every string quoted.
    pub fn clear_values(&self, keyring: &Keyring) -> Result<SecretBytes, Error> {
        let values = self.values(keyring)?;
        let values = values.ok_or_else(|| Error::Missing(self.config.values.clone()))?;
        Ok(values.file.to_clear_yaml())
    }

    /// What is recorded of an environment's cluster.
    pub fn binding(&self, env: &EnvName) -> Binding {
        self.config.environments.get(env).cloned().unwrap_or_default()
    }

    /// Adds the write of `sadopt.yaml` that records `binding`, unless it is recorded already.
    pub fn stage_binding(
        &self,
        env: &EnvName,
        binding: &Binding,
        transaction: &mut Transaction,
    ) -> Result<(), Error> {
        let (source, document) = &self.config_file;
        let edits = config::binding_edits(document, env, &self.binding(env), binding);
        if !edits.is_empty() {
            transaction.write(source, source.edit(document, &edits)?);
        }
        Ok(())
    }

    /// An environment's decrypted values by resource key. A missing values file holds none.
    pub fn stored(
        &self,
        env: &EnvName,
        keyring: &Keyring,
    ) -> Result<HashMap<ResourceKey, Data>, Error> {
        let values = self.values(keyring)?.map(|values| values.stored(env));
        Ok(values.transpose()?.unwrap_or_default())
    }
}
