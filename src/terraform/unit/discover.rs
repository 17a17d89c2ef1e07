//! Reads a unit's files, those that it includes, and its local modules.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use hcl_edit::structure::Body;

use super::secrets_unit::MissingUnit;
use crate::model::Module;
use crate::terraform::{
    BLOCKS_FILE, Engine, ImportBlock, Location, MODULE_MAIN_FILE, Runner, TerragruntFile, Unit,
    UnitError, UnitSettings, Version, parse_hcl,
};
use crate::text;

pub(crate) const TERRAGRUNT_FILE: &str = "terragrunt.hcl";
/// The names of the files above a Terragrunt unit that it may include.
pub const TERRAGRUNT_PARENTS: [&str; 2] = [TERRAGRUNT_FILE, "root.hcl"];
const STACK_FILE: &str = "terragrunt.stack.hcl";
const STACK_FOLDER: &str = ".terragrunt-stack";
/// Stops the reading of a module that calls itself.
const MAX_MODULE_DEPTH: usize = 8;

impl Unit {
    /// Reads the unit in `folder`, a path from `root`, and the local modules that it uses.
    pub fn discover(root: &Path, folder: &Path, settings: UnitSettings) -> Result<Self, UnitError> {
        let mut stacks = folder.ancestors().map(|above| above.join(STACK_FILE));
        let stack = stacks.find(|file| root.join(file).is_file());
        // Terragrunt generates a stack's units anew, so a `sadopt.tf` in one would be lost.
        let is_generated = folder.iter().any(|part| part == STACK_FOLDER);
        if !root.join(folder).is_dir()
            || is_generated
            || stack == Some(folder.join(STACK_FILE))
                && !root.join(folder).join(TERRAGRUNT_FILE).is_file()
        {
            return Err(MissingUnit { folder: folder.to_owned(), stack }.into());
        }
        let mut unit = Self::new(folder, settings);
        if root.join(folder).join(TERRAGRUNT_FILE).is_file() {
            unit.runner = Runner::Terragrunt;
            unit.read_terragrunt(root)?;
        }
        unit.read_module(root, folder, "", 0)?;
        // A loop may import into the root's other resources, and do nothing for sadopt's module.
        let resources = &unit.facts.resources;
        if unit.runner == Runner::Terraform
            && resources.are_own()
            && !resources.import_targets.iter().any(|target| resources.is_in_own_module(target))
        {
            unit.import_generator = None;
        }
        if unit.has_encryption() {
            unit.engine = Some(Engine::OpenTofu);
        }
        if let Ok(locked) = read_text(root, &folder.join(".terraform.lock.hcl")) {
            let is_tofu = locked.contains("tofu init") || locked.contains("opentofu.org/");
            unit.engine.get_or_insert(if is_tofu { Engine::OpenTofu } else { Engine::Terraform });
            unit.locked_provider = parse_hcl(&locked).ok().as_ref().and_then(kubernetes_provider);
        }

        Ok(unit)
    }

    /// Reads the unit's Terragrunt file, those that it includes, and the module that they run.
    fn read_terragrunt(&mut self, root: &Path) -> Result<(), UnitError> {
        let folder = self.folder.clone();
        let own = self.read_terragrunt_file(root, &folder.join(TERRAGRUNT_FILE))?;
        let mut parents = folder
            .ancestors()
            .skip(1)
            .flat_map(|parent| TERRAGRUNT_PARENTS.map(|name| parent.join(name)));
        let nearest = parents.find(|file| root.join(file).is_file());
        let mut source = own.source;
        for include in &own.includes {
            // A bare `find_in_parent_folders()` names no file.
            if let Some(file) = locate(root, &folder, include).or(nearest.clone()) {
                source = source.or(self.read_terragrunt_file(root, &file)?.source);
            }
        }
        match source.and_then(|source| self.locate_module(root, &folder, &source)) {
            Some(module) => self.read_module(root, &module, "", 0),
            None => {
                self.facts.is_partly_read = true;
                Ok(())
            }
        }
    }

    fn read_terragrunt_file(
        &mut self,
        root: &Path,
        path: &Path,
    ) -> Result<TerragruntFile, UnitError> {
        let body = read_hcl(path, &read_text(root, path)?)?;
        self.facts.data_flow.add_definitions(&body);
        self.facts.read_version(&body, "terraform_version_constraint");
        let mut file = TerragruntFile::read(&body);
        self.engine = self.engine.or(file.engine);
        self.mocks.append(&mut file.mocks);

        for template in std::mem::take(&mut file.templates) {
            let beside = || locate(root, path.parent()?, &template);
            if let Some(template) = locate(root, &self.folder, &template).or_else(beside) {
                file.add_template(&read_text(root, &template)?);
            }
        }
        if file.generates_imports() {
            self.import_generator.get_or_insert_with(|| path.to_owned());
            self.facts.resources.import_targets.extend(file.import_targets());
        }
        Ok(file)
    }

    fn read_module(
        &mut self,
        root: &Path,
        folder: &Path,
        modules: &str,
        depth: usize,
    ) -> Result<(), UnitError> {
        let mut names = fs::read_dir(root.join(folder))
            .and_then(|files| {
                files.map(|file| Ok(file?.file_name())).collect::<io::Result<Vec<_>>>()
            })
            .map_err(|error| UnitError::Read(folder.to_owned(), error))?;
        names.sort();
        for name in names.iter().filter_map(|name| name.to_str()) {
            let file = folder.join(name);
            if name.starts_with('.') || name == BLOCKS_FILE {
                continue;
            } else if name.ends_with(".tf.json") {
                let text = read_text(root, &file)?;
                let json = serde_json::from_str(&text)
                    .map_err(|error| UnitError::Json(file.clone(), error.line()))?;
                self.facts.read_terraform_json(&json);
                self.credit_imports(&file, &text);
            } else if name.ends_with(".tfvars") {
                // One that cannot be parsed may be encrypted, or never be used.
                if let Ok(body) = read_text(root, &file).and_then(|text| read_hcl(&file, &text)) {
                    self.facts.data_flow.add_variables(&body);
                }
            } else if name.ends_with(".tf") || name.ends_with(".tofu") {
                if name.ends_with(".tofu") {
                    self.engine.get_or_insert(Engine::OpenTofu);
                }
                let text = read_text(root, &file)?;
                if name == MODULE_MAIN_FILE && Module::is_sadopt_source(&text) {
                    self.module_folder = Some(without_dots(folder));
                }
                let calls = self.facts.read_terraform(&read_hcl(&file, &text)?, modules);
                self.credit_imports(&file, &text);
                for (call, source) in &calls {
                    if depth < MAX_MODULE_DEPTH
                        && let Some(module) = self.locate_module(root, folder, source)
                    {
                        self.read_module(
                            root,
                            &module,
                            &format!("{modules}module.{call}."),
                            depth + 1,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    fn locate_module(&mut self, root: &Path, caller: &Path, source: &Location) -> Option<PathBuf> {
        let found = locate(root, caller, source);
        self.facts.is_partly_read |= found.is_none();
        match source {
            _ if found.is_some() => {}
            Location::Relative(path) => self.missing_modules.push(without_dots(&caller.join(path))),
            Location::BelowSomeParent(path) if path.starts_with("..") => {
                self.missing_modules.push(without_dots(&caller.join(path)))
            }
            Location::BelowSomeParent(path) => {
                self.missing_modules.push(without_dots(path.as_ref()))
            }
            Location::Unknown => {}
        }
        found
    }

    /// Notes that the imports found since the last call came from `file`.
    fn credit_imports(&mut self, file: &Path, text: &str) {
        if self.facts.generates_imports {
            self.import_generator.get_or_insert_with(|| file.to_owned());
        }
        let (mut line, mut counted) = (1, 0);
        for (secret, to, offset) in self.facts.imports.drain(..) {
            line += text.get(counted..offset).map_or(0, |between| between.matches('\n').count());
            counted = offset;
            let block = ImportBlock { secret: secret.clone(), to, file: file.to_owned(), line };
            self.foreign_imports.entry(secret).or_default().push(block);
        }
    }
}

/// The release of the Kubernetes provider in a lock file.
fn kubernetes_provider(lock: &Body) -> Option<Version> {
    let mut providers = lock.get_blocks("provider");
    let provider = providers
        .find(|block| block.labels.iter().any(|label| label.ends_with("/hashicorp/kubernetes")))?;
    Version::floor(provider.body.get_attribute("version")?.value.as_str()?)
}

/// A local module or file, from the root.
fn locate(root: &Path, caller: &Path, source: &Location) -> Option<PathBuf> {
    let exists = |path: &PathBuf| root.join(path).exists();
    match source {
        Location::Relative(path) => Some(caller.join(path)).filter(exists),
        Location::BelowSomeParent(path) => {
            let mut places = caller.ancestors().map(|parent| parent.join(path));
            // The git repository may begin above sadopt's root.
            let above = || root.ancestors().map(|parent| parent.join(path)).find(exists);
            places.find(exists).or_else(above)
        }
        Location::Unknown => None,
    }
}

/// `live/../modules` as `modules`. The folder need not exist.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut short, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if short.file_name().is_some() => _ = short.pop(),
            part => short.push(part),
        }
        short
    })
}

fn read_text(root: &Path, file: &Path) -> Result<String, UnitError> {
    let bytes =
        fs::read(root.join(file)).map_err(|error| UnitError::Read(file.to_owned(), error))?;
    text::decode_utf8(&bytes).map_err(|error| UnitError::Encoding(file.to_owned(), error))
}

fn read_hcl(file: &Path, text: &str) -> Result<Body, UnitError> {
    parse_hcl(text).map_err(|error| UnitError::Syntax(file.to_owned(), error))
}
