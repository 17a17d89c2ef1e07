//! The `.sops.yaml` that governs a values file.

use std::path::{Path, PathBuf};

use crate::repo::{Error, RepoFile, Root, Transaction, YamlFile};
use crate::sops;
use crate::sops::{CreationRule, KeyGroups, RuleChanges, SopsConfig};

const NEW_RULES: &str = "creation_rules: []\nstores:\n  yaml:\n    indent: 2\n";

/// `.sops.yaml`, which may not exist yet, and the edits made to it so far.
pub struct SopsRules {
    pub config: SopsConfig,
    /// The absolute path of the values file.
    pub values: PathBuf,
    file: RepoFile,
    as_read: String,
}

impl SopsRules {
    /// The file that sops would read for `values`. A new one would hide the rules of one further up.
    pub fn read(root: &Root, values: &Path) -> Result<Self, Error> {
        let values = root.path().join(values);
        let path = values
            .parent()
            .and_then(SopsConfig::locate)
            .unwrap_or_else(|| root.path().join(sops::CONFIG_FILE));
        let YamlFile { file, document } = YamlFile::read(root, root.relative(&path), NEW_RULES)?;
        Ok(Self {
            as_read: document.text().to_owned(),
            config: SopsConfig::new(document, &path),
            values,
            file,
        })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The rule for the values file, if one matches it.
    pub fn rule(&self) -> Result<Option<CreationRule>, Error> {
        match self.config.rule_for(&self.values) {
            Err(sops::Error::NoCreationRule { .. }) => Ok(None),
            rule => rule.map(Some).map_err(Error::sops(self.path())),
        }
    }

    pub fn key_groups(&self) -> Result<Option<KeyGroups>, Error> {
        Ok(self.rule()?.map(|rule| rule.key_groups))
    }

    /// Gives the values file a rule of its own, modelled on that for the absolute path `model`.
    pub fn add_own_rule(
        &mut self,
        model: &Path,
        changes: RuleChanges<'_>,
    ) -> Result<CreationRule, Error> {
        self.config = self
            .config
            .with_own_rule(&self.values, model, changes)
            .map_err(Error::sops(self.path()))?;
        self.config.rule_for(&self.values).map_err(Error::sops(self.path()))
    }

    /// Adds the write of the file, if it has been edited. Says whether it has.
    pub fn stage(&self, transaction: &mut Transaction<'_>) -> bool {
        let is_edited = self.config.text() != self.as_read;
        if is_edited {
            transaction.write(&self.file, self.config.text().to_owned());
        }
        is_edited
    }
}
