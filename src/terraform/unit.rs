//! The secrets unit of one environment: which resources hold its Secrets, and how it is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use hcl_edit::structure::Body;

use super::sources::{Findings, ModuleSource, SecretResource};
use super::{BLOCKS_FILE, GuardForm, Instance, Resource, SyntaxError, Version, parse_hcl};
use crate::cluster::SecretRef;

pub(super) const TERRAGRUNT_FILE: &str = "terragrunt.hcl";
/// The names of the files above a Terragrunt unit that it may include.
pub const TERRAGRUNT_PARENTS: [&str; 2] = [TERRAGRUNT_FILE, "root.hcl"];
/// Ends a module that calls itself.
const MAX_MODULE_DEPTH: usize = 8;

/// Why a unit cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum UnitError {
    #[error(
        "there is no secrets unit at {0}; run `sadopt init`, or name its folder as `unit` in sadopt.yaml"
    )]
    Missing(PathBuf),
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("cannot parse {0}")]
    Syntax(PathBuf, #[source] SyntaxError),
    #[error("cannot parse {0}: line {1} is not valid JSON")]
    Json(PathBuf, usize),
    #[error(
        "found no Secret resource with `for_each` in {0} or its local modules; \
         name it as `address` in sadopt.yaml"
    )]
    NoResource(PathBuf),
    #[error(
        "cannot tell which resource of {0} holds the entries with `lifecycle.ignore_changes`; \
         name it as `ignore_changes_address` in sadopt.yaml"
    )]
    NoIgnoringResource(PathBuf),
    #[error(
        "{0} has several resources that could hold the Secret ({1}); name one as `address` in sadopt.yaml"
    )]
    SeveralResources(PathBuf, String),
}

/// What the configuration says about a unit. It overrides what is discovered.
#[derive(Clone, Debug, Default)]
pub struct UnitSettings {
    /// The resource that holds the Secrets.
    pub address: Option<Resource>,
    /// The one that holds those whose data is ignored.
    pub ignore_changes_address: Option<Resource>,
    /// The Terraform release that runs the unit.
    pub version: Option<Version>,
    /// Whether the module is the one that `sadopt init` writes.
    pub own_module: bool,
}

/// What decides the resource at which a module keeps a Secret. Lifecycle settings cannot vary
/// within a resource, so modules have one for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The Secret was made elsewhere and imported.
    pub adopted: bool,
    /// It is immutable and holds a value that is not text.
    pub frozen: bool,
    /// Something else fills its data.
    pub ignores_data: bool,
}

impl Placement {
    /// The resource's name in sadopt's own module.
    fn own_resource(self) -> &'static str {
        match (self.adopted, self.frozen || self.ignores_data) {
            (true, false) => "adopted",
            (true, true) => "frozen",
            (false, false) => "this",
            (false, true) => "ignored",
        }
    }
}

/// The program that runs a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// Terraform or OpenTofu, on a plain root module.
    Terraform,
    /// Terragrunt.
    Terragrunt,
}

impl Runner {
    /// The program's name. It is `tofu` where that is installed and `terraform` is not.
    pub fn program(self) -> &'static str {
        let is_installed = |name| {
            env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(name).is_file())
        };
        match self {
            Self::Terragrunt => "terragrunt",
            Self::Terraform if !is_installed("terraform") && is_installed("tofu") => "tofu",
            Self::Terraform => "terraform",
        }
    }
}

/// An import block of one Secret, and where it is written.
#[derive(Clone, Debug)]
pub struct ImportBlock {
    /// The Secret.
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
    settings: UnitSettings,
    findings: Findings,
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
            settings,
            findings: Findings::default(),
        };
        if root.join(folder).join(TERRAGRUNT_FILE).is_file() {
            unit.runner = Runner::Terragrunt;
            unit.read_terragrunt(root)?;
        }
        unit.read_module(root, folder, "", 0)?;
        Ok(unit)
    }

    /// The resource that holds Secrets of this placement.
    pub fn resource(&self, placement: Placement) -> Result<Resource, UnitError> {
        let matching = |wanted: &dyn Fn(&SecretResource) -> bool| -> Vec<&Resource> {
            let matches = self.findings.resources.iter().filter(|found| wanted(found));
            matches.map(|found| &found.resource).collect()
        };
        let mut candidates = if self.settings.own_module {
            if let Some(address) = &self.settings.address {
                return Ok(address.sibling(placement.own_resource()));
            }
            matching(&|found| found.resource.name() == placement.own_resource())
        } else {
            let configured = self.settings.ignore_changes_address.as_ref();
            let ignoring = configured.map_or_else(
                || matching(&|found| found.ignores_data),
                |address| vec![address],
            );
            // A module that cannot be read must have a second resource for these, of unknown name.
            if placement.ignores_data && ignoring.is_empty() && self.findings.resources.is_empty() {
                return Err(UnitError::NoIgnoringResource(self.folder.clone()));
            }
            let managing = matching(&|found| !found.ignores_data);
            match &self.settings.address {
                _ if placement.ignores_data && !ignoring.is_empty() => ignoring,
                Some(address) => vec![address],
                None if managing.is_empty() => ignoring,
                None => managing,
            }
        };
        // Existing import blocks show where adopted Secrets go.
        let targets = &self.findings.import_targets;
        if candidates.is_empty() && placement.adopted {
            candidates.extend(targets.first());
        } else if candidates.len() > 1 && !targets.is_empty() {
            candidates.retain(|candidate| targets.contains(candidate) == placement.adopted);
        }
        match candidates.as_slice() {
            [] => Err(UnitError::NoResource(self.folder.clone())),
            [only] => Ok((*only).clone()),
            several => {
                let names: Vec<_> = several.iter().map(ToString::to_string).collect();
                Err(UnitError::SeveralResources(
                    self.folder.clone(),
                    names.join(", "),
                ))
            }
        }
    }

    /// Whether it has the resources of sadopt's own module.
    pub fn runs_own_module(&self) -> bool {
        let has =
            |name| (self.findings.resources.iter()).any(|found| found.resource.name() == name);
        ["this", "ignored", "adopted", "frozen"]
            .into_iter()
            .all(has)
    }

    /// The resources at which the inventory's entries live, as far as can be told.
    pub fn entry_resources(&self) -> Vec<Resource> {
        let kinds = [(true, false), (true, true), (false, false), (false, true)];
        let placements = kinds.map(|(adopted, ignores_data)| Placement {
            adopted,
            frozen: false,
            ignores_data,
        });
        placements
            .into_iter()
            .filter_map(|placement| self.resource(placement).ok())
            .collect()
    }

    /// The guard that the unit's Terraform is known to understand.
    pub fn guard_form(&self) -> GuardForm {
        match self.settings.version.or(self.findings.version_floor) {
            Some(version) if version >= Version::WITH_REMOVED => GuardForm::Removed,
            _ => GuardForm::PreventDestroy,
        }
    }

    /// Reads the unit's Terragrunt file and, as it may include them, those in the folders above.
    fn read_terragrunt(&mut self, root: &Path) -> Result<(), UnitError> {
        let folder = self.folder.clone();
        let files = (folder.ancestors())
            .flat_map(|parent| TERRAGRUNT_PARENTS.map(|name| parent.join(name)));
        let mut source = None;
        for file in files.filter(|file| root.join(file).is_file()) {
            let text = read_text(root, &file)?;
            source = source.or(self.findings.read_terragrunt(&read_hcl(&file, &text)?));
            self.credit_imports(&file, &text);
        }
        match source.and_then(|source| locate(root, &folder, &source)) {
            Some(module) => self.read_module(root, &module, "", 0),
            None => Ok(()),
        }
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
                files
                    .map(|file| Ok(file?.file_name()))
                    .collect::<io::Result<Vec<_>>>()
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
                self.findings.read_terraform_json(&json);
                self.credit_imports(&file, &text);
            } else if name.ends_with(".tf") || name.ends_with(".tofu") {
                let text = read_text(root, &file)?;
                let calls = self
                    .findings
                    .read_terraform(&read_hcl(&file, &text)?, modules);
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
        if self.findings.generates_imports {
            self.import_generator.get_or_insert_with(|| file.to_owned());
        }
        let (mut line, mut counted) = (1, 0);
        for (secret, to, offset) in self.findings.imports.drain(..) {
            line += text
                .get(counted..offset)
                .map_or(0, |between| between.matches('\n').count());
            counted = offset;
            let block = ImportBlock {
                secret: secret.clone(),
                to,
                file: file.to_owned(),
                line,
            };
            self.foreign_imports.entry(secret).or_default().push(block);
        }
    }
}

/// The folder of a local module, from the root.
fn locate(root: &Path, caller: &Path, source: &ModuleSource) -> Option<PathBuf> {
    let exists = |folder: &PathBuf| root.join(folder).is_dir();
    match source {
        ModuleSource::Relative(path) => Some(caller.join(path)).filter(exists),
        ModuleSource::BelowSomeParent(path) => {
            let parents = root.join(caller);
            parents
                .ancestors()
                .map(|parent| parent.join(path))
                .find(exists)
        }
        ModuleSource::Remote => None,
    }
}

fn read_text(root: &Path, file: &Path) -> Result<String, UnitError> {
    let text = fs::read_to_string(root.join(file));
    let text = text.map_err(|error| UnitError::Read(file.to_owned(), error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn read_hcl(file: &Path, text: &str) -> Result<Body, UnitError> {
    parse_hcl(text).map_err(|error| UnitError::Syntax(file.to_owned(), error))
}
