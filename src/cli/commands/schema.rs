//! `sadopt schema`

use crate::check::inventory_schema;
use crate::cli::{Exit, Invocation, Result};

/// Print the inventory's JSON Schema, for editors
///
/// It comes from the definitions that `sadopt check` uses. `sadopt init` writes it and points the
/// inventory at it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt schema > .sadopt.schema.json")]
pub struct SchemaArgs {}

pub fn run(cx: &Invocation<'_>, _: &SchemaArgs) -> Result<Exit> {
    cx.ui.raw(inventory_schema().as_bytes())?;
    Ok(Exit::DONE)
}
