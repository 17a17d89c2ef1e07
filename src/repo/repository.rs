//! A locked repository, with its settings and inventory read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::model::{
    Base64Value, Binding, Bindings, EnvName, Module, ModuleForm, StoredEnvironment, StoredValues,
};
use crate::repo::{
    Access, CONFIG_FILE, Config, Error, Inventory, Layout, Root, Transaction, UnitBlocks,
    ValuesFile, YamlFile, binding_edits, module_edit, unmerged_own_files,
};
use crate::sops::Keyring;
use crate::terraform::{BLOCKS_FILE, Unit, UnitError};
use crate::threads::concurrently;

pub struct Repository {
    pub root: Root,
    pub config: Config,
    pub inventory: Inventory,
    /// Every environment that the inventory or the settings name.
    pub bindings: Bindings,
    pub(super) config_file: YamlFile,
}

impl Repository {
    /// Reads the repository at `root`. For anything but plain reading, none of sadopt's files may
    /// be in conflict: git leaves such a file looking clean, with only our side in it.
    pub fn open(root: Root, access: Access) -> Result<Self, Error> {
        let config_file = YamlFile::read(&root, CONFIG_FILE.as_ref(), "")?;
        let config = Config::of(&root, &config_file.document)?;
        let unmerged = || match access {
            Access::Read => Ok(Vec::new()),
            Access::Apply | Access::Write => unmerged_own_files(&root, &config.layout),
        };
        let (inventory, unmerged) =
            concurrently(|| Inventory::read(&root, &config.layout), unmerged);
        if let Some(path) = unmerged?.into_iter().next() {
            return Err(Error::Unmerged(path));
        }
        let inventory = inventory?;
        let bindings = config.bindings_with(inventory.environments()?)?;
        Ok(Self { root, config, inventory, bindings, config_file })
    }

    pub fn layout(&self) -> &Layout {
        &self.config.layout
    }

    /// The environment whose own folder, such as `live/stage`, holds the absolute `folder`.
    pub fn environment_at(&self, folder: &Path) -> Option<&EnvName> {
        self.bindings.keys().find(|env| {
            let own = self.layout().environment_folder(env);
            own.is_some_and(|own| folder.starts_with(self.root.path().join(own)))
        })
    }

    pub fn binding(&self, env: &EnvName) -> Binding {
        self.bindings.get(env).cloned().unwrap_or_default()
    }

    /// The module that the unit of `env` runs.
    pub fn module(&self, env: &EnvName) -> Module {
        self.config.module_of(env)
    }

    pub fn values_file(&self, env: &EnvName) -> Result<ValuesFile<'_>, Error> {
        self.values_file_at(&self.layout().values(env))
    }

    pub fn values_file_at(&self, path: &Path) -> Result<ValuesFile<'_>, Error> {
        if !self.has_inventory() {
            return Ok(ValuesFile::absent(&self.root, self.layout(), path));
        }
        ValuesFile::read(&self.root, self.layout(), path)
    }

    /// Each values file, with the environments whose values it holds.
    pub fn values_files(&self) -> BTreeMap<PathBuf, Vec<EnvName>> {
        self.layout().values_files(self.bindings.keys())
    }

    /// An environment's unit, without its `sadopt.tf`.
    pub fn unit(&self, env: &EnvName) -> Result<Unit, UnitError> {
        self.config.read_unit(&self.root, env)
    }

    pub fn unit_blocks(&self, env: &EnvName) -> Result<UnitBlocks, Error> {
        UnitBlocks::read(&self.root, &self.config, env)
    }

    /// An environment's entries and decrypted values.
    pub fn stored(&self, env: &EnvName, keyring: &Keyring) -> Result<StoredEnvironment, Error> {
        self.stored_with(env, self.values_file(env)?.stored(env, keyring)?)
    }

    /// An environment's entries, with `values` that have been decrypted already.
    pub fn stored_with(
        &self,
        env: &EnvName,
        values: StoredValues,
    ) -> Result<StoredEnvironment, Error> {
        let entries = self.inventory.entries(env)?;
        Ok(StoredEnvironment { entries, values, module: self.module(env) })
    }

    /// A hash that changes with the inventory, the encrypted values and the unit's `sadopt.tf`.
    pub fn fingerprint(&self, env: &EnvName) -> Result<String, Error> {
        let (layout, mut hash) = (self.layout(), Sha256::new());
        let blocks = layout.unit(env).join(BLOCKS_FILE);
        for path in [&self.inventory.yaml.file.path, &layout.values(env), &blocks] {
            hash.update(self.root.read(path)?.1.unwrap_or_default());
        }
        Ok(Base64Value::encode(&hash.finalize()).text().expose().escape_ascii().to_string())
    }

    pub(super) fn stage_module(
        &self,
        env: &EnvName,
        form: ModuleForm,
        transaction: &mut Transaction<'_>,
    ) -> Result<(), Error> {
        if self.module(env) != form.into()
            && let Some(text) = self.config_file.edited(&[module_edit(env, form)])?
        {
            transaction.write(&self.config_file.file, text);
        }
        Ok(())
    }

    /// Adds the write of `sadopt.yaml` that records `binding`, unless it is recorded already.
    pub(super) fn stage_binding(
        &self,
        env: &EnvName,
        binding: &Binding,
        transaction: &mut Transaction<'_>,
    ) -> Result<(), Error> {
        let edits = binding_edits(&self.config_file.document, env, &self.binding(env), binding);
        if let Some(text) = self.config_file.edited(&edits)? {
            transaction.write(&self.config_file.file, text);
        }
        Ok(())
    }
}
