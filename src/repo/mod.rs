//! The user's repository: configuration, inventory, values, backups, and the transaction that
//! changes them.

mod backup;
mod config;
mod editor;
mod error;
mod files;
mod git;
mod inventory;
mod scaffold;
mod unit_blocks;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub(crate) use self::backup::format::{Backup, BackupOrigin};
pub(crate) use self::backup::store::BackupFile;
pub(crate) use self::config::{Binding, CONFIG_FILE, Config, Feature, Module};
pub(crate) use self::editor::Editor;
pub(crate) use self::error::Error;
pub(crate) use self::files::journal::Recovery;
use self::files::root::RepoFile;
pub(crate) use self::files::root::{Access, Root};
pub(crate) use self::files::transaction::Transaction;
pub(crate) use self::git::branches::Branches;
pub(crate) use self::git::command::Git;
pub(crate) use self::git::merge::{MERGE_DRIVER, is_encrypted, merge};
pub(crate) use self::inventory::file::Inventory;
pub(crate) use self::scaffold::files::Scaffold;
pub(crate) use self::unit_blocks::UnitBlocks;
pub(crate) use self::values::file::Values;
pub(crate) use self::values::rekey::SopsRules;
use crate::model::{EnvName, ResourceKey, SecretBytes, SecretData};
use crate::sops::Keyring;
use crate::yaml::Document;

/// A locked repository, with its configuration and inventory read.
pub struct Repository {
    /// The folder and its lock.
    pub root: Root,
    /// `sadopt.yaml`, or the defaults.
    pub config: Config,
    /// The declarations that people edit.
    pub inventory: Inventory,
    config_file: (RepoFile, Document),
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
    ) -> Result<HashMap<ResourceKey, SecretData>, Error> {
        let values = self.values(keyring)?.map(|values| values.stored(env));
        Ok(values.transpose()?.unwrap_or_default())
    }
}
