//! Where the repository's files are.

use std::path::{Component, Path, PathBuf};

use miette::Diagnostic;

use crate::model::EnvName;
use crate::sops;
use crate::terraform::BLOCKS_FILE;

/// The settings' name in the repository's root.
pub const CONFIG_FILE: &str = "sadopt.yaml";
pub const DEFAULT_INVENTORY: &str = "infrastructure.yaml";
pub const DEFAULT_VALUES_PATH: [&str; 3] = ["environments", "{env}", "secret_values"];

/// Settings under which one file, or one environment, would be taken for another.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum LayoutError {
    #[error("`{0}` needs `{{env}}` in it, since there are several environments")]
    Shared(&'static str),
    #[error("`inventory` and `values` must be two files, apart from sadopt.yaml and .sops.yaml")]
    SameFile,
}

/// The paths of the repository's files, from its root.
#[derive(Clone, Debug)]
pub struct Layout {
    inventory: PathBuf,
    values: PathBuf,
    values_path: Vec<String>,
    unit: String,
}

impl Layout {
    /// In `values_path` and `unit`, `{env}` stands for an environment's name.
    pub fn new(
        inventory: &Path,
        values: &Path,
        values_path: Vec<String>,
        unit: String,
    ) -> Result<Self, LayoutError> {
        // Paths are compared with those that git prints, which have no `./` in them.
        let [inventory, values] = [inventory, values]
            .map(|path| path.components().filter(|part| *part != Component::CurDir).collect());
        let layout = Self { inventory, values, values_path, unit };
        let files = layout.merged_files();
        if (1..files.len()).any(|index| files[..index].contains(&files[index])) {
            return Err(LayoutError::SameFile);
        }
        Ok(layout)
    }

    /// Refuses a layout in which one environment's imports or values would be another's too.
    pub fn require_room_for(&self, environments: usize) -> Result<(), LayoutError> {
        if environments <= 1 {
            Ok(())
        } else if !self.unit.contains("{env}") {
            Err(LayoutError::Shared("unit"))
        } else if !self.values_path.iter().any(|key| key.contains("{env}")) {
            Err(LayoutError::Shared("values_path"))
        } else {
            Ok(())
        }
    }

    pub fn inventory(&self) -> &Path {
        &self.inventory
    }

    pub fn values(&self) -> &Path {
        &self.values
    }

    /// The keys that lead to an environment's values in the values file, with `{env}` unfilled.
    pub fn values_path(&self) -> &[String] {
        &self.values_path
    }

    /// The keys that lead to the values of `env`.
    pub fn values_keys(&self, env: &EnvName) -> Vec<String> {
        self.values_path.iter().map(|key| env.fill(key)).collect()
    }

    /// The last of those keys that is the same in every environment, such as `secret_values`.
    pub fn values_section(&self) -> Option<&str> {
        self.values_path.iter().map(String::as_str).rfind(|key| !key.contains("{env}"))
    }

    /// The folder of an environment's secrets unit.
    pub fn unit(&self, env: &EnvName) -> PathBuf {
        env.fill(&self.unit).into()
    }

    /// The folder above those of all environments, such as `live`.
    pub fn common_folder(&self) -> PathBuf {
        let parts = Path::new(&self.unit).iter();
        parts.take_while(|part| !part.to_string_lossy().contains("{env}")).collect()
    }

    /// The folder that holds only the units of `env`, such as `live/stage`.
    pub fn environment_folder(&self, env: &EnvName) -> Option<PathBuf> {
        let common = self.common_folder();
        let own = Path::new(&self.unit).iter().nth(common.iter().count())?;
        Some(common.join(env.fill(&own.to_string_lossy())))
    }

    /// The files at fixed paths that sadopt's merge driver merges, the values first.
    pub fn merged_files(&self) -> [&Path; 4] {
        [&self.values, &self.inventory, CONFIG_FILE.as_ref(), sops::CONFIG_FILE.as_ref()]
    }

    /// Whether sadopt edits the file at `path`.
    pub fn is_own_file(&self, path: &Path) -> bool {
        path.ends_with(BLOCKS_FILE) || self.merged_files().contains(&path)
    }
}
