//! The `.sops.yaml` that governs the values file.

use std::path::PathBuf;

use crate::repo::{Error, Layout, RepoFile, Root, YamlFile};
use crate::sops;
use crate::sops::{KeyGroups, SopsConfig};

/// `.sops.yaml`, where it has a rule for the values file.
pub struct SopsRules {
    pub file: RepoFile,
    pub config: SopsConfig,
    /// The absolute path of the values file.
    pub values: PathBuf,
    pub key_groups: KeyGroups,
}

impl SopsRules {
    /// The absolute path of the `.sops.yaml` that sops would read for the values file.
    pub fn locate(root: &Root, layout: &Layout) -> Option<PathBuf> {
        SopsConfig::locate(root.path().join(layout.values()).parent()?)
    }

    pub fn read(root: &Root, layout: &Layout) -> Result<Option<Self>, Error> {
        let Some(path) = Self::locate(root, layout) else {
            return Ok(None);
        };
        let YamlFile { file, document } = YamlFile::read(root, root.relative(&path), "")?;
        let (config, values) =
            (SopsConfig::new(document, &path), root.path().join(layout.values()));
        match config.rule_for(&values) {
            Ok(rule) => Ok(Some(Self { key_groups: rule.key_groups, file, config, values })),
            Err(sops::Error::NoCreationRule { .. }) => Ok(None),
            Err(error) => Err(Error::sops(layout.values())(error)),
        }
    }
}
