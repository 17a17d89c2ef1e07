//! Where the repository's files are.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use miette::Diagnostic;

use crate::model::EnvName;
use crate::repo::pattern;
use crate::sops;
use crate::terraform::BLOCKS_FILE;

/// The settings' name in the repository's root.
pub const CONFIG_FILE: &str = "sadopt.yaml";
pub const DEFAULT_INVENTORY: &str = "infrastructure.yaml";
pub const DEFAULT_VALUES: &str = "infrastructure-secrets.yaml";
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
    /// The values file of every environment that names none.
    values: PathBuf,
    /// Whether `{env}` in `values` stands for an environment's name.
    is_values_template: bool,
    own_values: BTreeMap<EnvName, PathBuf>,
    values_path: Vec<String>,
    unit: String,
}

impl Layout {
    /// In `values`, `values_path` and `unit`, `{env}` stands for an environment's name.
    pub fn new(
        inventory: &Path,
        values: &Path,
        values_path: Vec<String>,
        unit: String,
    ) -> Result<Self, LayoutError> {
        let (inventory, values) = (as_git_prints(inventory), as_git_prints(values));
        let is_values_template = values.to_string_lossy().contains("{env}");
        let layout = Self {
            inventory,
            values,
            is_values_template,
            own_values: BTreeMap::new(),
            values_path,
            unit,
        };
        let files = layout.clear_files();
        if files[1..].contains(&files[0]) || files.contains(&&*layout.values) {
            return Err(LayoutError::SameFile);
        }
        Ok(layout)
    }

    pub fn give_own_values(&mut self, env: &EnvName, path: &Path) -> Result<(), LayoutError> {
        let path = as_git_prints(env.fill(&path.to_string_lossy()).as_ref());
        if self.clear_files().contains(&&*path) {
            return Err(LayoutError::SameFile);
        }
        self.own_values.insert(env.clone(), path);
        Ok(())
    }

    /// Release 0.1 took `{env}` in `values` as it stood, so a file of that name is everyone's.
    pub(super) fn keep_literal_values(&mut self, root: &Path) {
        self.is_values_template &= !root.join(&self.values).exists();
    }

    /// Refuses a layout in which one environment's imports or values would be another's too.
    pub fn require_room_for(&self, environments: usize) -> Result<(), LayoutError> {
        let sharing = if self.is_values_template {
            0
        } else {
            environments.saturating_sub(self.own_values.len())
        };
        if environments > 1 && !self.unit.contains("{env}") {
            Err(LayoutError::Shared("unit"))
        } else if sharing > 1 && !self.values_path.iter().any(|key| key.contains("{env}")) {
            Err(LayoutError::Shared("values_path"))
        } else {
            Ok(())
        }
    }

    pub fn inventory(&self) -> &Path {
        &self.inventory
    }

    /// The values file of `env`.
    pub fn values(&self, env: &EnvName) -> PathBuf {
        match self.own_values.get(env) {
            Some(own) => own.clone(),
            None if self.is_values_template => env.fill(&self.values.to_string_lossy()).into(),
            None => self.values.clone(),
        }
    }

    /// The values file that environments share unless they have their own.
    pub fn shared_values(&self) -> Option<&Path> {
        (!self.is_values_template).then_some(&self.values)
    }

    /// Each values file, with those of `environments` whose values it holds.
    pub fn values_files<'a>(
        &self,
        environments: impl IntoIterator<Item = &'a EnvName>,
    ) -> BTreeMap<PathBuf, Vec<EnvName>> {
        let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for env in environments {
            files.entry(self.values(env)).or_default().push(env.clone());
        }
        files
    }

    /// Where `env` gets a file of its own, beside the shared one.
    pub fn new_values_file(&self, env: &EnvName) -> PathBuf {
        let shared = self.values(env);
        let extension =
            shared.extension().map_or("yaml".into(), |extension| extension.to_string_lossy());
        shared.with_extension(format!("{env}.{extension}"))
    }

    pub fn is_values_file(&self, path: &Path) -> bool {
        let (template, text) = (self.values.to_string_lossy(), path.to_string_lossy());
        let named = template
            .split_once("{env}")
            .filter(|_| self.is_values_template)
            .and_then(|(start, _)| text.strip_prefix(start));
        let is_filled_in = |rest: &str| {
            let mut names =
                (1..=rest.len()).filter_map(|length| rest.get(..length)?.parse::<EnvName>().ok());
            names.any(|env| env.fill(&template) == text)
        };
        self.values == path
            || self.own_values.values().any(|own| own == path)
            || (named.is_some_and(is_filled_in) && !self.clear_files().contains(&path))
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

    /// The `encrypted_regex` that covers the values. Without one, sops would leave keys that end in
    /// `_unencrypted` in clear.
    pub fn encrypted_regex(&self) -> String {
        self.values_section().map_or(".*".to_owned(), |key| format!("^{}$", regex::escape(key)))
    }

    /// The folder of an environment's secrets unit.
    pub fn unit(&self, env: &EnvName) -> PathBuf {
        env.fill(&self.unit).into()
    }

    /// What stands for `{env}` in the path of a unit's `sadopt.tf`. It is `unit` if there is only one.
    pub fn environment_of_blocks(&self, path: &Path) -> Option<String> {
        let folder = path.parent().filter(|_| path.ends_with(BLOCKS_FILE))?.to_str()?;
        let (start, end) =
            self.unit.trim_start_matches("./").split_once("{env}").unwrap_or((folder, "/"));
        let name = folder
            .strip_prefix(start)
            .and_then(|rest| rest.strip_suffix(end.trim_end_matches('/')));
        Some(name.filter(|name| !name.is_empty()).unwrap_or("unit").to_owned())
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

    /// The files at fixed paths that sadopt edits and that are not encrypted.
    pub fn clear_files(&self) -> [&Path; 3] {
        [&self.inventory, CONFIG_FILE.as_ref(), sops::CONFIG_FILE.as_ref()]
    }

    /// Whether sadopt edits the file at `path`.
    pub fn is_own_file(&self, path: &Path) -> bool {
        path.ends_with(BLOCKS_FILE)
            || self.clear_files().contains(&path)
            || self.is_values_file(path)
    }

    /// The patterns, as git reads them, of the files that sadopt's merge driver merges.
    pub fn merged_patterns(&self) -> Vec<String> {
        let shared = pattern(&self.values);
        let shared = if self.is_values_template { shared.replace("{env}", "*") } else { shared };
        let others = self.own_values.values().map(PathBuf::as_path).chain(self.clear_files());
        [shared].into_iter().chain(others.map(pattern)).chain([BLOCKS_FILE.to_owned()]).collect()
    }
}

/// Paths are compared with those that git prints, which have no `./` in them.
fn as_git_prints(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
