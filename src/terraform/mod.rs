//! Terraform's side: addresses, the secrets unit, and the blocks that sadopt generates in it.

mod address;
mod blocks;
mod blocks_file;
mod merge;
mod placement;
mod plan;
mod planned_secret;
mod provider;
mod sources;
mod templates;
mod terragrunt;
mod unit;
mod version;

pub use address::{AddressError, Instance, Resource, ResourceKey};
pub use blocks::{Blocks, ReservedAddress};
pub use blocks_file::{BLOCKS_FILE, BlocksFile, GuardForm, import_block};
pub use placement::{Addresses, Placement};
pub use plan::{Action, Change, Plan, PlanError, SecretChange, is_saved_plan};
pub use planned_secret::{PlannedSecret, PlannedValue};
pub use provider::{is_hidden_metadata, is_text};
pub use templates::{MODULE_FILES, NewUnit, TERRAGRUNT_ROOT, is_own_module};
pub use unit::{ImportBlock, Runner, TERRAGRUNT_PARENTS, Unit, UnitError, UnitSettings};
pub use version::Version;

/// HCL that does not parse. The parser's own message would quote the line.
#[derive(Debug, thiserror::Error)]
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
