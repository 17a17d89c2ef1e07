//! The secrets unit of one environment: which resources hold its Secrets, and how it is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use miette::Diagnostic;

use crate::model::{Entry, Feature, SecretRef};
use crate::terraform::{
    Addresses, Decoding, Engine, GuardForm, Instance, Keying, Placement, Resource, SyntaxError,
    UnitFacts, Version,
};
use crate::text::EncodingError;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum UnitError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Missing(#[from] MissingUnit),
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("cannot use {0}")]
    #[diagnostic(forward(1))]
    Encoding(PathBuf, #[source] EncodingError),
    #[error("cannot parse {0}")]
    Syntax(PathBuf, #[source] SyntaxError),
    #[error("cannot parse {0}: line {1} is not valid JSON")]
    Json(PathBuf, usize),
    #[error(
        "cannot tell which Secret resource of {folder} and its local modules holds the entry{}",
        if .found.is_empty() { String::new() } else { format!(" ({})", .found.join(", ")) }
    )]
    #[diagnostic(help("name it as `{setting}` in sadopt.yaml"))]
    Uncertain { folder: PathBuf, setting: &'static str, found: Vec<String> },
}

#[derive(Debug, thiserror::Error)]
pub struct MissingUnit {
    pub folder: PathBuf,
    /// The `terragrunt.stack.hcl` in or above that folder, if there is one.
    pub stack: Option<PathBuf>,
}

impl fmt::Display for MissingUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no secrets unit at {}", self.folder.display())?;
        match &self.stack {
            Some(stack) => write!(
                f,
                ", and sadopt cannot keep its blocks in one that {} generates",
                stack.display()
            ),
            None => Ok(()),
        }
    }
}

impl Diagnostic for MissingUnit {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(match self.stack {
            Some(_) => {
                "give the Secrets a unit outside the stack, with a terragrunt.hcl that git tracks, and name its folder as `unit` in sadopt.yaml"
            }
            None => "run `sadopt init`, or name its folder as `unit` in sadopt.yaml",
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error("the Secrets of {} do not come from {}, so an entry there would have no effect", folder.display(), inventory.display())]
#[diagnostic(help(
    "`sadopt init --unit {}` adds sadopt's module to a plain root; if the unit does key its Secrets by the entries' resource keys, declare that in sadopt.yaml with `supports: [resource_key]`",
    folder.display()
))]
pub struct IgnoresInventory {
    folder: PathBuf,
    inventory: PathBuf,
}

/// What the configuration says about a unit. It overrides what is discovered.
#[derive(Clone, Debug, Default)]
pub struct UnitSettings {
    /// The resources that hold the Secrets.
    pub addresses: Addresses,
    /// The Terraform release that runs the unit.
    pub version: Option<Version>,
    /// Whether sadopt may write import blocks.
    pub import_blocks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// Terraform or OpenTofu, on a plain root module.
    Terraform,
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
    pub runner: Runner,
    /// The engine that its files are written for, if they show it.
    pub engine: Option<Engine>,
    /// The texts in its Terragrunt `mock_outputs`.
    pub mocks: Vec<String>,

    /// The file that writes import blocks for adopted entries by itself, if one does.
    pub import_generator: Option<PathBuf>,
    /// Import blocks outside `sadopt.tf`.
    pub foreign_imports: BTreeMap<SecretRef, Vec<ImportBlock>>,
    /// The folder of its copy of sadopt's module, from the root.
    pub module_folder: Option<PathBuf>,
    /// The local modules that it calls and that do not exist, from the root.
    pub missing_modules: Vec<PathBuf>,
    /// The release of the Kubernetes provider in its lock file.
    pub locked_provider: Option<Version>,
    /// The inventory that it should read, from the root.
    pub inventory: PathBuf,
    import_blocks: bool,
    version: Option<Version>,
    pub(super) facts: UnitFacts,
}

impl Unit {
    /// A unit of which nothing is known but its settings.
    pub fn new(folder: &Path, settings: UnitSettings) -> Self {
        let mut facts = UnitFacts::default();
        facts.resources.configured = settings.addresses;
        Self {
            folder: folder.to_owned(),
            runner: Runner::Terraform,
            engine: None,
            mocks: Vec::new(),

            import_generator: None,
            foreign_imports: BTreeMap::new(),
            module_folder: None,
            missing_modules: Vec::new(),
            locked_provider: None,
            inventory: PathBuf::new(),
            import_blocks: settings.import_blocks,
            version: settings.version,
            facts,
        }
    }

    /// Where the state holds the Secret of this entry.
    pub fn address(&self, entry: &Entry) -> Result<Instance, UnitError> {
        Ok(self.resource(Placement::of(entry))?.instance(entry.key()))
    }

    /// Whether the module is known to use the entry's resource key as the `for_each` key. If not,
    /// only the state can confirm [`Self::address`].
    pub fn is_address_certain(&self, entry: &Entry) -> bool {
        let keying = self
            .resource(Placement::of(entry))
            .map(|resource| self.facts.data_flow.keying(&resource));
        self.facts.resources.configured.module.supports(Feature::ResourceKey)
            || match keying {
                Ok(Keying::ByResourceKey) => true,
                Ok(Keying::ByName) => entry.key().as_str() == entry.secret.name.as_str(),
                _ => false,
            }
    }

    /// The file that imports `secret` without sadopt. A second block would fail the plan.
    pub fn foreign_importer(&self, secret: &SecretRef) -> Option<&Path> {
        let block = self.foreign_imports.get(secret).and_then(|blocks| blocks.first());
        block.map(|block| &*block.file).or(self.import_generator.as_deref())
    }

    /// Whether `entry` needs an import block in `sadopt.tf`. One into a write-only resource would read
    /// the values into the state.
    pub fn needs_import_block(&self, entry: &Entry) -> bool {
        entry.adopt
            && self.import_blocks
            && self.foreign_importer(&entry.secret).is_none()
            && !self.facts.resources.configured.module.hides(entry)
    }

    /// Whether its files have this Secret resource.
    pub fn has_resource(&self, resource: &Resource) -> bool {
        self.facts.resources.found.iter().any(|found| found.resource == *resource)
    }

    /// Whether its files have OpenTofu's `encryption` block.
    pub fn has_encryption(&self) -> bool {
        self.facts.has_encryption
    }

    /// The name and the expression of each input or argument that it gives a module.
    pub fn arguments(&self) -> &[(String, String)] {
        &self.facts.data_flow.arguments
    }

    /// Whether the stored values of an adopted Secret are decoded on their way to the provider.
    pub fn decoding(&self) -> Decoding {
        let adopted = Placement { adopted: true, ..Placement::default() };
        let resource = self.resource(adopted);
        resource.map_or(Decoding::Unknown, |resource| self.facts.data_flow.decoding(&resource))
    }

    /// Whether its Secrets are the inventory's entries. `None` if its files do not show that.
    pub fn reads_inventory(&self) -> Option<bool> {
        let UnitFacts { resources, data_flow, is_partly_read, .. } = &self.facts;
        let module = &resources.configured.module;
        if !module.is_sadopt() && module.supports(Feature::ResourceKey) {
            return Some(true);
        }
        let reads = |resource: &Resource| data_flow.iterates_over(resource, &self.inventory);
        if let Some(configured) = &resources.configured.adopted {
            return reads(configured).filter(|reads| *reads || !self.runs_own_module());
        }
        let answers = Vec::from_iter(resources.found.iter().map(|found| reads(&found.resource)));
        if answers.contains(&Some(true)) {
            Some(true)
        } else {
            (!answers.contains(&None) && !is_partly_read).then_some(false)
        }
    }

    /// Fails if its files show that it does not read the inventory.
    pub fn require_inventory(&self) -> Result<(), IgnoresInventory> {
        match self.reads_inventory() {
            Some(false) => Err(IgnoresInventory {
                folder: self.folder.clone(),
                inventory: self.inventory.clone(),
            }),
            _ => Ok(()),
        }
    }

    /// Whether its module gives an entry with `type: dockerconfigjson` that Kubernetes type.
    pub fn sets_registry_type(&self) -> bool {
        let resource = self.resource(Placement { adopted: true, ..Placement::default() });
        resource.is_ok_and(|resource| self.facts.data_flow.sets_registry_type(&resource))
    }

    /// The address of a resource, apart from those for the entries, that names or imports `secret`.
    pub fn other_resource_of(&self, secret: &SecretRef) -> Option<String> {
        let imported = || {
            let mut targets = self.foreign_imports.get(secret)?.iter().flat_map(|block| &block.to);
            let resources = &self.facts.resources;
            targets.find(|to| resources.are_own() && !resources.is_in_own_module(&to.resource))
        };
        let named = self.facts.single_secrets.get(secret).map(ToString::to_string);
        named.or_else(|| imported().map(ToString::to_string))
    }

    /// Whether it has Secrets beside the entries whose names its files do not show.
    pub fn has_unnamed_secrets(&self) -> bool {
        let resources = &self.facts.resources;
        let mut repeated = resources.found.iter().map(|found| &found.resource);
        self.facts.has_computed_secret_name
            || resources.are_own() && repeated.any(|resource| !resources.is_in_own_module(resource))
    }

    /// Whether its root module has this variable or module call, given as `var.NAME` or `module.NAME`.
    pub fn declares(&self, name: &str) -> bool {
        self.facts.root_names.contains(name)
    }

    /// What stands before the names of the variables that sadopt sets. In a root that was there
    /// before sadopt, the plain names may mean something else.
    pub fn variable_prefix(&self) -> &'static str {
        if self.declares("var.sadopt_secret_values_file") { "sadopt_" } else { "" }
    }

    /// The resource that holds Secrets of this placement.
    fn resource(&self, placement: Placement) -> Result<Resource, UnitError> {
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
        let placements = kinds.into_iter().flat_map(|(adopted, ignores_data)| {
            [false, true].map(|is_self_contained| Placement {
                adopted,
                frozen: false,
                ignores_data,
                is_self_contained,
            })
        });
        placements.filter_map(|placement| self.resource(placement).ok()).collect()
    }

    /// The guard that the unit's release of `engine` is known to understand.
    pub fn guard_form(&self, engine: Engine) -> GuardForm {
        match self.version.or(self.facts.version_floor) {
            Some(version) if version >= Version::with_removed(engine) => GuardForm::Removed,
            _ => GuardForm::PreventDestroy,
        }
    }
}
