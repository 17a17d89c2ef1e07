//! Terraform's side: addresses, the secrets unit, and the blocks that sadopt generates in it.

mod address;
mod blocks;
mod plan;
mod provider;
mod templates;
mod unit;

use miette::Diagnostic;

pub use self::address::{Instance, Resource};
pub(crate) use self::blocks::chain::{Blocks, ReservedAddress};
pub(crate) use self::blocks::file::{BLOCKS_FILE, import_block};
pub use self::blocks::file::{BlocksFile, GuardForm};
pub use self::plan::changes::Plan;
pub(crate) use self::plan::changes::{
    Action, PlanError, ResourceChange, SecretChange, is_saved_plan,
};
pub(crate) use self::plan::secret::{PlannedSecret, PlannedValue};
pub(crate) use self::provider::is_hidden_metadata;
pub(crate) use self::templates::{MODULE_FILES, NewUnit, TERRAGRUNT_ROOT, is_own_module};
pub(crate) use self::unit::discover::{
    ImportBlock, Runner, TERRAGRUNT_PARENTS, Unit, UnitError, UnitSettings,
};
pub(crate) use self::unit::placement::{Addresses, Placement};
pub(crate) use self::unit::version::Version;

/// HCL that does not parse. The parser's own message would quote the line.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("line {line} is not valid HCL: {}", message.as_deref().unwrap_or("git left conflict markers"))]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// `None` for a conflict.
    message: Option<String>,
}

impl SyntaxError {
    /// Whether the cause is an unfinished merge.
    pub fn is_conflict(&self) -> bool {
        self.message.is_none()
    }
}

fn parse_hcl(text: &str) -> Result<hcl_edit::structure::Body, SyntaxError> {
    hcl_edit::parser::parse_body(text).map_err(|error| match crate::yaml::conflict_marker(text) {
        Some(position) => SyntaxError { line: position.line, message: None },
        None => {
            SyntaxError { line: error.location().line(), message: Some(error.message().to_owned()) }
        }
    })
}
