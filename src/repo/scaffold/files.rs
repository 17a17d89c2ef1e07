//! Plans the files that make a working repository, and leaves alone those that are there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::model::{EnvName, ModuleForm, TerraformKeys};
use crate::repo::{
    CONFIG_FILE, Config, Error, IGNORE_FILE, Inventory, ModuleFiles, RepoFile, Root, Transaction,
    YamlFile, has_terraform_files, is_in_gitignore, module_edit, pattern, with_lines,
};
use crate::terraform::{
    ENCRYPTION_FILE, NewUnit, Runner, TERRAGRUNT_PARENTS, TERRAGRUNT_ROOT, Unit, encryption_file,
};
use crate::yaml;
use crate::yaml::{Edit, Value};

/// Patterns for what holds values in clear or is a cache, each with a path that it must cover.
const IGNORED: [(&str, &str); 12] = [
    (".sadopt/", ".sadopt/"),
    ("/backup.yaml", "backup.yaml"),
    (".terraform/", "unit/.terraform/"),
    (".terragrunt-cache/", "unit/.terragrunt-cache/"),
    ("*.tfstate", "unit/any.tfstate"),
    ("*.tfstate.*", "unit/any.tfstate.any"),
    ("*.tfplan", "unit/any.tfplan"),
    ("tfplan", "unit/tfplan"),
    ("plan.out", "unit/plan.out"),
    ("plan.json", "unit/plan.json"),
    ("*tfplan.json", "unit/tfplan.json"),
    ("crash*.log", "unit/crash.log"),
];
const SCHEMA_FILE: &str = ".sadopt.schema.json";
const MODELINE: &str = "# yaml-language-server: $schema=";

const NEW_INVENTORY: &str =
    "# Every declaration that is not secret. People edit it, and `sadopt capture` adds to it.\n";
const NEW_CONFIG: &str =
    "# What differs from sadopt's default layout, and each environment's cluster.\nversion: 1\n";

/// Something that the repository lacks, and the path that supplies it.
#[derive(Debug)]
pub struct NewFile {
    /// The file or folder, from the root.
    pub path: PathBuf,
    pub purpose: String,
}

/// A repository, perhaps an empty one, with the writes planned for it so far.
pub struct Scaffold<'a> {
    pub new_files: Vec<NewFile>,
    pub transaction: Transaction<'static>,
    pub environments: BTreeSet<EnvName>,
    pub config: Config,
    pub(crate) root: &'a Root,
    /// The edits of `sadopt.yaml` so far.
    pub(super) settings: Vec<Edit>,
    /// Whether a new values file gets a rule of its own, even if one that is there would encrypt it.
    pub(super) needs_own_rule: bool,
    pub(super) config_file: YamlFile,
    pub(super) inventory: Inventory,
    pub(super) units: Vec<Unit>,
}

impl<'a> Scaffold<'a> {
    /// Reads what is there.
    pub fn survey(root: &'a Root) -> Result<Self, Error> {
        let config_file = YamlFile::read(root, CONFIG_FILE.as_ref(), NEW_CONFIG)?;
        let config = Config::of(root, &config_file.document)?;
        let (file, text) = root.read_utf8(config.layout.inventory())?;
        let text = text.unwrap_or_else(|| format!("{MODELINE}{SCHEMA_FILE}\n{NEW_INVENTORY}"));
        let inventory = Inventory { yaml: YamlFile::parse(file, text)? };
        if inventory.yaml.document.root().is_some_and(|top| top.get("apiVersion").is_some()) {
            return Err(Error::Config(format!(
                "{} is a Kubernetes manifest, so `inventory` must name another file",
                config.layout.inventory().display()
            )));
        }
        let environments = config.bindings_with(inventory.environments()?)?.into_keys().collect();
        let mut scaffold = Self {
            new_files: Vec::new(),
            transaction: Transaction::default(),
            environments,
            config,
            root,
            settings: Vec::new(),
            needs_own_rule: false,
            config_file,
            inventory,
            units: Vec::new(),
        };
        for env in scaffold.environments.clone() {
            scaffold.include_unit(&env)?;
        }
        Ok(scaffold)
    }

    /// Takes account of an environment's unit, if it has one.
    pub fn include_unit(&mut self, env: &EnvName) -> Result<(), Error> {
        self.environments.insert(env.clone());
        self.config.layout.require_room_for(self.environments.len())?;
        if !self.has_unit(env)
            && has_terraform_files(&self.root.path().join(self.config.layout.unit(env)))
        {
            self.units.push(self.config.read_unit(self.root, env)?);
        }
        Ok(())
    }

    /// What runs the units that are there.
    pub fn runner(&self) -> Option<Runner> {
        self.units.first().map(|unit| unit.runner)
    }

    /// A unit that runs a module other than sadopt's.
    pub fn foreign_unit(&self) -> Option<&Path> {
        if self.config.module.is_sadopt() {
            return None;
        }
        let mut units = self.units.iter();
        units.find(|unit| !unit.runs_own_module()).map(|unit| &*unit.folder)
    }

    pub fn unit(&self, env: &EnvName) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.folder == self.config.layout.unit(env))
    }

    /// Whether a unit calls sadopt's module, and finds it gone.
    pub fn has_unit_without_module(&self) -> bool {
        let is_elsewhere = self.config.unit.addresses.adopted.is_some();
        !is_elsewhere && self.units.iter().any(|unit| !unit.runs_own_module())
    }

    pub fn has_unit(&self, env: &EnvName) -> bool {
        self.unit(env).is_some()
    }

    /// Adds the files that sadopt's module lacks for `form`, and returns its folder. An older copy
    /// stays as it is.
    pub fn add_module(&mut self, form: ModuleForm) -> Result<PathBuf, Error> {
        let module =
            ModuleFiles::find(self.root, &self.config.layout, &Vec::from_iter(&self.units))?;
        match form {
            _ if !module.copy.is_outdated() => {}
            ModuleForm::Sadopt => return Ok(module.folder),
            ModuleForm::WriteOnly => return Err(Error::OutdatedModule(module.folder)),
        }
        for (file, text) in module.writes_for(form)? {
            self.transaction.write(&file, text);
            self.note(&module.folder, "the Terraform module");
        }
        Ok(module.folder)
    }

    /// Sets up how the new unit of `env` keeps values out of its state.
    pub fn protect_state(&mut self, env: &EnvName, keys: &TerraformKeys) -> Result<(), Error> {
        if keys.revision_key().is_some() {
            self.settings.push(module_edit(env, ModuleForm::WriteOnly));
        }
        if !keys.passphrases().is_empty() {
            let file = self.root.observe(&self.config.layout.unit(env).join(ENCRYPTION_FILE))?;
            self.add(
                &file,
                encryption_file(keys, false),
                "has OpenTofu encrypt the state and plans",
            );
        }
        Ok(())
    }

    /// Adds a unit that calls the `module`.
    pub fn add_unit(&mut self, env: &EnvName, module: &Path, runner: Runner) -> Result<(), Error> {
        let folder = self.config.layout.unit(env);
        let above = folder.ancestors().skip(1);
        let mut parents = above.flat_map(|above| TERRAGRUNT_PARENTS.map(|name| above.join(name)));
        let parent = parents.find(|file| self.root.path().join(file).is_file());
        let is_orphan = parent.is_none() && runner == Runner::Terragrunt;
        let parent = parent.unwrap_or_else(|| self.config.layout.common_folder().join("root.hcl"));
        if is_orphan && !self.transaction.paths().contains(&&*parent) {
            self.add(
                &self.root.observe(&parent)?,
                TERRAGRUNT_ROOT.to_owned(),
                "Terragrunt's backend and provider",
            );
        }
        let unit = NewUnit {
            environment: env.as_str(),
            folder: &folder,
            module,
            inventory: self.config.layout.inventory(),
            parent: &parent,
        };
        let (path, text) = unit.render(runner);
        self.add(&self.root.observe(&path)?, text, &format!("the secrets unit of `{env}`"));
        Ok(())
    }

    /// Adds to the inventory those of `environments` that it lacks. A new inventory also points
    /// editors at `schema`; the schema file of an existing one is brought up to date.
    pub fn add_environments(
        &mut self,
        environments: &[EnvName],
        schema: String,
    ) -> Result<(), Error> {
        let schema_path = self.config.layout.inventory().with_file_name(SCHEMA_FILE);
        let (schema_file, old) = self.root.read(&schema_path)?;
        let is_wired =
            self.inventory.yaml.document.text().contains(&format!("{MODELINE}{SCHEMA_FILE}"));
        if is_wired && old.as_ref() != Some(&schema) {
            self.add(&schema_file, schema, "the inventory's schema, for editors");
        }
        let declared = self.inventory.environments()?;
        let edits = environments.iter().filter(|env| !declared.contains(env)).map(|env| {
            let secrets = Value::map([("secrets", Value::List(Vec::new()))]);
            Edit::Set(yaml::Path::keys(["environments", env.as_str()]), secrets)
        });
        if let Some(text) = self.inventory.yaml.edited(&Vec::from_iter(edits))? {
            let file = self.inventory.yaml.file.clone();
            self.add(&file, text, "the inventory, with a list of Secrets for each environment");
        }
        Ok(())
    }

    /// Records an environment's context and, once every unit runs it, that the module is sadopt's.
    pub fn add_settings(&mut self, context: Option<(&EnvName, String)>) -> Result<(), Error> {
        let mut edits = std::mem::take(&mut self.settings);
        if !self.config.module.is_sadopt() && self.foreign_unit().is_none() {
            edits.push(Edit::Set(yaml::Path::keys(["module"]), Value::Str("sadopt".to_owned())));
        }
        if let Some((env, context)) = context {
            edits.push(Edit::Set(
                yaml::Path::keys(["environments", env.as_str(), "context"]),
                Value::Str(context),
            ));
        }
        if let Some(text) = self.config_file.edited(&edits)? {
            self.add(&self.config_file.file.clone(), text, "sadopt's settings");
        }
        Ok(())
    }

    /// Adds the patterns that `.gitignore` lacks, with one for a new `key` in the repository.
    pub fn add_ignores(&mut self, key: Option<&Path>) -> Result<(), Error> {
        let (file, text) = self.root.read(Path::new(IGNORE_FILE))?;
        let text = text.unwrap_or_default();
        let key = key.and_then(|key| std::path::absolute(key).ok());
        let key = key.as_ref().and_then(|key| key.strip_prefix(self.root.path()).ok());
        let mut missing = Vec::new();
        for (pattern, example) in IGNORED {
            if !is_in_gitignore(self.root, example.as_ref())? {
                missing.push(pattern.to_owned());
            }
        }
        if let Some(text) = with_lines(&text, missing.into_iter().chain(key.map(pattern))) {
            self.add(&file, text, "keeps state, plans and backups out of git");
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, file: &RepoFile, text: String, purpose: &str) {
        self.transaction.write(file, text);
        self.note(&file.path, purpose);
    }

    pub(crate) fn note(&mut self, path: &Path, purpose: &str) {
        if self.new_files.iter().all(|new_file| new_file.path != path) {
            self.new_files.push(NewFile { path: path.to_owned(), purpose: purpose.to_owned() });
        }
    }
}
