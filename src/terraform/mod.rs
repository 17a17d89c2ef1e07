//! Terraform's side: addresses, the secrets unit, and the blocks that sadopt generates in it.

mod address;
mod blocks;
mod plan;
mod provider;
mod run;
mod state;
mod syntax;
mod templates;
mod unit;

pub(crate) use self::address::SECRET_TYPES;
pub use self::address::{Instance, Resource};
pub(crate) use self::blocks::chain::{Blocks, GUARD_RESOURCE, ReservedAddress};
pub(crate) use self::blocks::file::{BLOCKS_FILE, import_block};
pub use self::blocks::file::{BlocksFile, GuardForm};
pub use self::plan::changes::Plan;
pub(crate) use self::plan::changes::{
    Action, MIGRATION_MARK, PlanError, ResourceChange, SecretChange,
};
pub(crate) use self::plan::json::is_saved_plan;
pub(crate) use self::plan::objects::Object;
pub(crate) use self::plan::secret::{PlannedSecret, PlannedValue};
pub(crate) use self::provider::is_hidden_metadata;
pub(crate) use self::run::apply_command::ApplyCommand;
pub(crate) use self::run::command_line::CommandLine;
pub(crate) use self::run::output::{RunError, find_document};
pub(crate) use self::run::private_file::PrivateFile;
pub(crate) use self::run::process::{Ending, Finished, Progress, run_to_end};
pub(crate) use self::state::edit::{AppliedData, MigrationMark, StateEdit};
pub(crate) use self::state::random::RandomAddress;
pub(crate) use self::state::read::{AppliedSecret, State, StateError};
pub(crate) use self::syntax::{SyntaxError, parse_hcl};
pub(crate) use self::templates::encryption::{ENCRYPTION_FILE, encryption_file, key_providers};
pub(crate) use self::templates::module::{EditedModule, MODULE_MAIN_FILE, ModuleCopy};
pub(crate) use self::templates::{NewUnit, TERRAGRUNT_ROOT};
pub(crate) use self::unit::data_flow::{DataFlow, Decoding, Keying};
pub(crate) use self::unit::discover::{TERRAGRUNT_FILE, TERRAGRUNT_PARENTS};
pub(crate) use self::unit::hcl::{Location, UnitFacts};
pub(crate) use self::unit::placement::{Addresses, Placement, Resources, SecretResource};
pub(crate) use self::unit::secrets_unit::{
    IgnoresInventory, ImportBlock, Runner, Unit, UnitError, UnitSettings,
};
pub(crate) use self::unit::terragrunt::TerragruntFile;
pub(crate) use self::unit::version::{Engine, Version};
