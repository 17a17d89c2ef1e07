//! The secrets unit of one environment: which resources hold its Secrets, and how it is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hcl_edit::structure::Body;
use miette::Diagnostic;

use super::hcl::{Location, UnitFacts};
use super::placement::{Addresses, Placement};
use super::terragrunt::TerragruntFile;
use super::version::Version;
use crate::model::SecretRef;
use crate::terraform::address::{Instance, Resource};
use crate::terraform::blocks::file::{BLOCKS_FILE, GuardForm};
use crate::terraform::{SyntaxError, parse_hcl};
use crate::text;
use crate::text::EncodingError;

pub(crate) const TERRAGRUNT_FILE: &str = "terragrunt.hcl";
/// The names of the files above a Terragrunt unit that it may include.
pub const TERRAGRUNT_PARENTS: [&str; 2] = [TERRAGRUNT_FILE, "root.hcl"];
/// Ends a module that calls itself.
const MAX_MODULE_DEPTH: usize = 8;

/// Why a unit cannot be used.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum UnitError {
    #[error(
        "there is no secrets unit at {0}; run `sadopt init`, or name its folder as `unit` in \
         sadopt.yaml"
    )]
    Missing(PathBuf),
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("cannot use {0}")]
    Encoding(PathBuf, #[source] EncodingError),
    #[error("cannot parse {0}")]
    Syntax(PathBuf, #[source] SyntaxError),
    #[error("cannot parse {0}: line {1} is not valid JSON")]
    Json(PathBuf, usize),
    #[error(
        "cannot tell which Secret resource of {folder} and its local modules holds the entry{}; \
         name it as `{setting}` in sadopt.yaml",
        if .found.is_empty() { String::new() } else { format!(" ({})", .found.join(", ")) }
    )]
    Uncertain { folder: PathBuf, setting: &'static str, found: Vec<String> },
}

/// What the configuration says about a unit. It overrides what is discovered.
#[derive(Clone, Debug, Default)]
pub struct UnitSettings {
    /// The resources that hold the Secrets.
    pub addresses: Addresses,
    /// The Terraform release that runs the unit.
    pub version: Option<Version>,
}

/// The program that runs a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// Terraform or OpenTofu, on a plain root module.
    Terraform,
    /// Terragrunt.
    Terragrunt,
}

/// An import block of one Secret, and where it is written.
#[derive(Clone, Debug)]
pub struct ImportBlock {
    pub secret: SecretRef,
    /// Its address, if that is a keyed instance.
    pub to: Option<Instance>,
    /// The file, from the root.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

/// A secrets unit, as read from its folder.
#[derive(Debug)]
pub struct Unit {
    /// The folder, from the repository's root.
    pub folder: PathBuf,
    /// The program that runs it.
    pub runner: Runner,
    /// The file that writes import blocks for adopted entries by itself, if one does.
    pub import_generator: Option<PathBuf>,
    /// Import blocks outside `sadopt.tf`.
    pub foreign_imports: BTreeMap<SecretRef, Vec<ImportBlock>>,
    version: Option<Version>,
    facts: UnitFacts,
}

impl Unit {
    /// Reads the unit in `folder`, a path from `root`, and the local modules that it uses.
    pub fn discover(root: &Path, folder: &Path, settings: UnitSettings) -> Result<Self, UnitError> {
        if !root.join(folder).is_dir() {
            return Err(UnitError::Missing(folder.to_owned()));
        }
        let mut unit = Self {
            folder: folder.to_owned(),
            runner: Runner::Terraform,
            import_generator: None,
            foreign_imports: BTreeMap::new(),
            version: settings.version,
            facts: UnitFacts::default(),
        };
        unit.facts.resources.configured = settings.addresses;
        if root.join(folder).join(TERRAGRUNT_FILE).is_file() {
            unit.runner = Runner::Terragrunt;
            unit.read_terragrunt(root)?;
        }
        unit.read_module(root, folder, "", 0)?;
        Ok(unit)
    }

    /// The resource that holds Secrets of this placement.
    pub fn resource(&self, placement: Placement) -> Result<Resource, UnitError> {
        let resources = &self.facts.resources;
        resources.of(placement).map_err(|setting| UnitError::Uncertain {
            folder: self.folder.clone(),
            setting,
            found: resources.found.iter().map(|found| found.resource.to_string()).collect(),
        })
    }

    /// Whether it has the resources of sadopt's own module.
    pub fn runs_own_module(&self) -> bool {
        self.facts.resources.are_own()
    }

    /// The resources at which the inventory's entries live, as far as can be told.
    pub fn entry_resources(&self) -> Vec<Resource> {
        let kinds = [(true, false), (true, true), (false, false), (false, true)];
        let placements =
            kinds.map(|(adopted, ignores_data)| Placement { adopted, frozen: false, ignores_data });
        placements.into_iter().filter_map(|placement| self.resource(placement).ok()).collect()
    }

    /// The guard that the unit's Terraform is known to understand.
    pub fn guard_form(&self) -> GuardForm {
        match self.version.or(self.facts.version_floor) {
            Some(version) if version >= Version::WITH_REMOVED => GuardForm::Removed,
            _ => GuardForm::PreventDestroy,
        }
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
        match source.and_then(|source| locate(root, &folder, &source)) {
            Some(module) => self.read_module(root, &module, "", 0),
            None => Ok(()),
        }
    }

    fn read_terragrunt_file(
        &mut self,
        root: &Path,
        path: &Path,
    ) -> Result<TerragruntFile, UnitError> {
        let body = read_hcl(path, &read_text(root, path)?)?;
        self.facts.read_version(&body, "terraform_version_constraint");
        let mut file = TerragruntFile::read(&body);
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
            } else if name.ends_with(".tf") || name.ends_with(".tofu") {
                let text = read_text(root, &file)?;
                let calls = self.facts.read_terraform(&read_hcl(&file, &text)?, modules);
                self.credit_imports(&file, &text);
                for (call, source) in calls.iter().filter(|_| depth < MAX_MODULE_DEPTH) {
                    if let Some(module) = locate(root, folder, source) {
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

fn read_text(root: &Path, file: &Path) -> Result<String, UnitError> {
    let bytes =
        fs::read(root.join(file)).map_err(|error| UnitError::Read(file.to_owned(), error))?;
    text::decode_utf8(&bytes).map_err(|error| UnitError::Encoding(file.to_owned(), error))
}

fn read_hcl(file: &Path, text: &str) -> Result<Body, UnitError> {
    parse_hcl(text).map_err(|error| UnitError::Syntax(file.to_owned(), error))
}
