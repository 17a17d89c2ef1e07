//! Plans the addition of sadopt's module to a root that has a backend and resources of its own.

use std::path::{Path, PathBuf};

use miette::Diagnostic;

use crate::model::{EnvName, ModuleForm};
use crate::repo::{Config, Error, Scaffold, YamlFile, has_terraform_files, module_edit};
use crate::terraform::{BLOCKS_FILE, NewUnit, Runner, Unit};
use crate::yaml::{self, Edit, Value};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ExistingRootError {
    #[error("{0} holds no Terraform files")]
    #[diagnostic(help(
        "name the folder of a root module; without --unit, `init` writes a new one"
    ))]
    NoTerraform(PathBuf),
    #[error("{folder} is outside {root}, where sadopt's files are")]
    #[diagnostic(help("run `sadopt init` in a folder that holds both"))]
    Outside { folder: PathBuf, root: PathBuf },
    #[error("the unit of {env} is {folder}, and `unit: {setting}` would lose sight of it")]
    #[diagnostic(help(
        "one `unit` in sadopt.yaml serves all environments, with `{{env}}` for their names"
    ))]
    OtherUnit { env: EnvName, folder: PathBuf, setting: String },
    #[error("{0} is a Terragrunt unit, and sadopt's module can be added only to a plain root")]
    #[diagnostic(help("`sadopt init --terragrunt` writes a unit beside it"))]
    Terragrunt(PathBuf),
    #[error(
        "{0} may hold the inventory's Secrets already, at other addresses than sadopt's module"
    )]
    #[diagnostic(help("`sadopt migrate module` moves them, and `sadopt release` lets go of them"))]
    HasEntries(PathBuf),
    #[error("{folder} has a {name} already, and sadopt's module needs that name")]
    #[diagnostic(help("rename yours"))]
    NameTaken { folder: PathBuf, name: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Repository(#[from] Error),
}

impl Scaffold<'_> {
    /// Makes the absolute `folder` the unit of `env`. It may have `{env}` in it.
    pub fn use_unit(&mut self, env: &EnvName, folder: &Path) -> Result<(), ExistingRootError> {
        let named = PathBuf::from(env.fill(&folder.to_string_lossy()));
        let real = named.canonicalize().ok().filter(|real| has_terraform_files(real));
        let real = real.ok_or_else(|| ExistingRootError::NoTerraform(named))?;
        let root = self.root.path().canonicalize().map_err(Error::io("open", self.root.path()))?;
        let Ok(from_root) = real.strip_prefix(&root) else {
            return Err(ExistingRootError::Outside { folder: real, root });
        };
        let present = root.join(self.config.layout.unit(env)).canonicalize();
        if present.is_ok_and(|present| present == real) {
            return Ok(());
        }
        let setting = unit_setting(from_root, folder, env);
        let edit = Edit::Set(yaml::Path::keys(["unit"]), Value::Str(setting.clone()));
        let text = self.config_file.edited(std::slice::from_ref(&edit))?.unwrap_or_default();
        let edited = YamlFile::parse(self.config_file.file.clone(), text)?;
        let config = Config::of(self.root, &edited.document)?;
        for env in &self.environments {
            if let Some(unit) = self.unit(env).filter(|unit| unit.folder != config.layout.unit(env))
            {
                let (env, folder) = (env.clone(), unit.folder.clone());
                return Err(ExistingRootError::OtherUnit { env, folder, setting });
            }
        }
        self.config = config;
        self.settings.push(edit);
        Ok(())
    }

    /// Adds sadopt's module, and a file that calls it, to the unit of `env`, which is then returned.
    /// A unit that reads the inventory already needs neither.
    pub fn add_module_call(&mut self, env: &EnvName) -> Result<Option<Unit>, ExistingRootError> {
        let folder = self.config.layout.unit(env);
        let lacks_call = |unit: &Unit| {
            unit.folder == folder
                && !unit.runs_own_module()
                && unit.reads_inventory() != Some(true)
                && unit.variable_prefix().is_empty()
        };
        let Some(place) = self.units.iter().position(lacks_call) else {
            return Ok(None);
        };
        // It is about to run sadopt's module, and so no longer counts as a unit of the user's own.
        let unit = self.units.remove(place);
        let may_hold_entries = unit.reads_inventory().is_none()
            && self.inventory.entries(env)?.iter().next().is_some();
        if unit.runner == Runner::Terragrunt {
            return Err(ExistingRootError::Terragrunt(folder));
        } else if may_hold_entries || self.root.observe(&folder.join(BLOCKS_FILE))?.exists() {
            return Err(ExistingRootError::HasEntries(folder));
        } else if let Some(name) = NewUnit::CALL_NAMES.into_iter().find(|name| unit.declares(name))
        {
            return Err(ExistingRootError::NameTaken { folder, name: name.to_owned() });
        }

        let module = self.add_module(ModuleForm::Sadopt)?;
        let call = NewUnit {
            environment: env.as_str(),
            folder: &folder,
            module: &module,
            inventory: self.config.layout.inventory(),
            parent: Path::new(""),
        };
        let (path, text) = call.render_call();
        let file = self.root.observe(&path)?;
        if file.exists() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Err(ExistingRootError::NameTaken { folder, name });
        }
        self.add(&file, text, "calls sadopt's module from your root");
        // The rules that are there serve the root's other files, which `sadopt keys` must not affect.
        self.needs_own_rule = true;
        if self.foreign_unit().is_some() {
            self.settings.push(module_edit(env, ModuleForm::Sadopt));
        }
        Ok(Some(unit))
    }
}

/// The `unit` for the folder `from_root`. `{env}` stands where it was `typed`, and for a folder that
/// has the environment's name, so that the next environment's root fits too.
fn unit_setting(from_root: &Path, typed: &Path, env: &EnvName) -> String {
    let typed = Vec::from_iter(typed.iter().map(|part| part.to_string_lossy()));
    let parts = from_root.iter().map(|part| {
        let part = part.to_string_lossy();
        let mut templates = typed.iter().map(|typed| &**typed).chain(["{env}"]);
        let template = templates.find(|typed| typed.contains("{env}") && env.fill(typed) == part);
        template.unwrap_or(&part).to_owned()
    });
    parts.reduce(|above, part| format!("{above}/{part}")).unwrap_or_else(|| ".".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_leaves_room_for_other_environments_where_the_folder_does() {
        for (from_root, typed, setting) in [
            ("envs/prod/k8s", "/r/envs/prod/k8s", "envs/{env}/k8s"),
            ("k8s-prod", "/r/k8s-{env}", "k8s-{env}"),
            ("products", "/r/products", "products"),
            ("", "/r/.", "."),
        ] {
            let env = "prod".parse().unwrap();
            assert_eq!(unit_setting(from_root.as_ref(), typed.as_ref(), &env), setting);
        }
    }
}
