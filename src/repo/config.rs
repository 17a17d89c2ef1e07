//! `sadopt.yaml`: what differs from the default layout, and each environment's cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::{AuditSettings, Binding, Bindings, EnvName, Feature, Module};
use crate::repo::{
    CONFIG_FILE, DEFAULT_INVENTORY, DEFAULT_VALUES, DEFAULT_VALUES_PATH, Error, Layout, Root,
    YamlFile, read_from_git,
};
use crate::terraform::{Addresses, Resource, Unit, UnitError, UnitSettings, Version};
use crate::yaml::Document;

pub(super) const FORMAT_VERSION: u32 = 1;

/// The settings, checked and grouped by what they decide.
#[derive(Clone, Debug)]
pub struct Config {
    pub layout: Layout,
    pub module: Module,
    pub unit: UnitSettings,
    /// Globs, from the root, of tf-gapi manifests for `sadopt check`.
    pub manifests: Vec<String>,
    /// Globs, from the root, of the files and folders whose findings `sadopt check` leaves out.
    pub check_ignore: Vec<String>,
    /// Only the environments that the file names.
    pub bindings: Bindings,
    pub audit: AuditSettings,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ModuleName {
    Sadopt,
    #[default]
    Custom,
}

/// The file's format. docs/configuration.md describes each field.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    inventory: Option<PathBuf>,
    values: Option<PathBuf>,
    values_path: Option<Vec<String>>,
    unit: Option<String>,
    address: Option<Resource>,
    computed_address: Option<Resource>,
    ignore_changes_address: Option<Resource>,
    import_blocks: Option<bool>,
    terraform_version: Option<Version>,
    module: ModuleName,
    supports: BTreeSet<Feature>,
    manifests: Vec<String>,
    check_ignore: Vec<String>,
    audit: Option<AuditSettings>,
    /// Deleting the last line under an environment, or under `environments`, leaves a null.
    environments: Option<BTreeMap<EnvName, Option<Binding>>>,
}

impl Config {
    /// Reads `sadopt.yaml`. Without that file, the defaults hold.
    pub fn read(root: &Root) -> Result<Self, Error> {
        Self::of(root, &YamlFile::read(root, CONFIG_FILE.as_ref(), "")?.document)
    }

    /// The settings at a commit, if they can be read.
    pub fn at_commit(root: &Root, commit: &str) -> Option<Self> {
        let (file, text) = read_from_git(root, commit, CONFIG_FILE.as_ref()).ok()?;
        Self::of(root, &YamlFile::parse(file, text.unwrap_or_default()).ok()?.document).ok()
    }

    /// The settings in `document`, for the repository at `root`.
    pub fn of(root: &Root, document: &Document) -> Result<Self, Error> {
        let mut config = Self::parse(document)?;
        config.layout.keep_literal_values(root.path());
        Ok(config)
    }

    pub(super) fn parse(document: &Document) -> Result<Self, Error> {
        let root = document.root().filter(|root| !root.is_null());
        // The version comes first, since a later format may have fields that this one lacks.
        if let Some(version) = root.and_then(|root| root.get("version")?.as_str())
            && version != FORMAT_VERSION.to_string()
        {
            return Err(Error::ConfigVersion(version.to_owned()));
        }
        let settings: Settings = match root {
            None => Settings::default(),
            Some(_) => serde_saphyr::from_str(document.text()).map_err(|error| {
                Error::Config(
                    error
                        .without_snippet()
                        .render_with_formatter(&serde_saphyr::UserMessageFormatter),
                )
            })?,
        };
        let module = match settings.module {
            ModuleName::Sadopt => Module::Sadopt,
            ModuleName::Custom => Module::Custom { supports: settings.supports },
        };
        let addresses = Addresses {
            module: module.clone(),
            adopted: settings.address,
            computed: settings.computed_address,
            ignoring: settings.ignore_changes_address,
        };
        let environments = settings.environments.into_iter().flatten();
        let mut config = Self {
            layout: Layout::new(
                &settings.inventory.unwrap_or(DEFAULT_INVENTORY.into()),
                &settings.values.unwrap_or(DEFAULT_VALUES.into()),
                settings.values_path.unwrap_or(DEFAULT_VALUES_PATH.map(String::from).into()),
                settings.unit.unwrap_or("live/{env}/secrets".into()),
            )?,
            module,
            unit: UnitSettings {
                addresses,
                version: settings.terraform_version,
                import_blocks: settings.import_blocks.unwrap_or(true),
            },
            manifests: settings.manifests,
            check_ignore: settings.check_ignore,
            audit: settings.audit.unwrap_or_default(),
            bindings: environments.map(|(env, own)| (env, own.unwrap_or_default())).collect(),
        };
        for (env, binding) in &config.bindings {
            if let Some(path) = &binding.values {
                config.layout.give_own_values(env, path)?;
            }
        }
        Ok(config)
    }

    /// The bindings of these environments and of the configured ones, if the layout suits so many.
    pub fn bindings_with(&self, declared: BTreeSet<EnvName>) -> Result<Bindings, Error> {
        let mut bindings = self.bindings.clone();
        declared.into_iter().for_each(|env| _ = bindings.entry(env).or_default());
        self.layout.require_room_for(bindings.len())?;
        Ok(bindings)
    }

    /// The module that the unit of `env` runs. Units change it one at a time.
    pub fn module_of(&self, env: &EnvName) -> Module {
        let own = self.bindings.get(env).and_then(|binding| binding.module);
        own.map_or_else(|| self.module.clone(), Module::from)
    }

    pub fn read_unit(&self, root: &Root, env: &EnvName) -> Result<Unit, UnitError> {
        self.read_unit_for(root, env, self.module_of(env))
    }

    /// The unit of `env`, with its Secrets at the addresses of `module`.
    pub fn read_unit_for(
        &self,
        root: &Root,
        env: &EnvName,
        module: Module,
    ) -> Result<Unit, UnitError> {
        let mut settings = self.unit.clone();
        settings.addresses.module = module;
        let mut unit = Unit::discover(root.path(), &self.layout.unit(env), settings)?;
        unit.inventory = self.layout.inventory().to_owned();
        Ok(unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config, String> {
        Config::parse(&Document::parse(text.to_owned()).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_version_is_text_even_when_it_looks_like_a_number() {
        let version = |text| read(text).unwrap().unit.version;
        assert!(version("terraform_version: 1.10") > version("terraform_version: 1.7"));
    }

    #[test]
    fn a_later_format_and_a_misspelt_field_are_told_apart() {
        assert!(read("version: 2\nnew: 1").unwrap_err().contains("version \"2\""));
        assert!(read("version: 1\nimport_block: no").unwrap_err().contains("import_block"));
    }

    #[test]
    fn what_editing_by_hand_leaves_is_read() {
        assert_eq!(
            read("values: ./v//x.yaml").unwrap().layout.values(&"a".parse().unwrap()).as_os_str(),
            "v/x.yaml"
        );
        assert_eq!(read("version: '1'\nenvironments:\n  stage:\n").unwrap().bindings.len(), 1);
    }

    #[test]
    fn a_layout_keeps_files_and_environments_apart() {
        assert!(read("values: ./infrastructure.yaml").is_err());
        for setting in ["unit: secrets", "values_path: [values]"] {
            let layout = read(setting).unwrap().layout;
            assert!(layout.require_room_for(1).is_ok() && layout.require_room_for(2).is_err());
        }
    }

    #[test]
    fn each_environment_may_have_its_own_values_file() {
        let layout =
            read("values: v/{env}.yaml\nenvironments: {prod: {values: ./p.yaml}}").unwrap().layout;
        let files = ["stage", "prod"].map(|env| layout.values(&env.parse().unwrap()));
        assert_eq!(files, ["v/stage.yaml", "p.yaml"].map(PathBuf::from));
        assert!(files.iter().all(|file| layout.is_values_file(file)));
        assert!(!layout.is_values_file("v/a/b.yaml".as_ref()));
    }
}
