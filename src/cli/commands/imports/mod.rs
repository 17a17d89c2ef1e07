//! `sadopt imports`

mod prune;

use std::path::PathBuf;

use serde::Serialize;

use crate::adopt::counted;
use crate::cli::{
    Cell, Exit, Invocation, Markdown, Report, Result, Table, Ui, WriteArgs, choose_environment,
    open_repository,
};
use crate::model::SecretRef;
use crate::repo::Access;
use crate::terraform::{Instance, import_block};

/// Print the import blocks, or remove the generated blocks that are finished
///
/// Prints a block for each adopted Secret, for a unit that keeps them somewhere else than in
/// sadopt.tf. With --prune, takes out of sadopt.tf the import, moved and guard blocks that a fresh
/// plan proves finished.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt imports > live/stage/secrets/imports.tf
  terraform show -json plan.tfplan | sadopt imports --prune -")]
pub struct ImportsArgs {
    /// The output of `terraform show -json PLAN`; - is standard input
    #[arg(long, value_name = "PLAN_JSON")]
    prune: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &ImportsArgs) -> Result<Exit> {
    if let Some(path) = &args.prune {
        return prune::run(cx, path, &args.write);
    }
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let (entries, unit_blocks) =
        (repository.inventory.entries(&env)?, repository.unit_blocks(&env)?);
    let adopted = entries
        .iter()
        .filter(|entry| entry.adopt && !unit_blocks.blocks().imported.contains(&entry.secret));
    let imports = adopted
        .map(|entry| Ok(Import { to: unit_blocks.unit.address(entry)?, id: entry.secret.clone() }));
    let mut imports = imports.collect::<Result<Vec<_>>>()?;
    imports.sort();
    cx.ui.report(&Imports { imports }, args.write.output)?;
    if !unit_blocks.blocks().imports.is_empty() {
        cx.ui.warn(
            "sadopt.tf holds these blocks, and a second copy in the unit fails the plan; set \
             `import_blocks: false` in sadopt.yaml",
        );
    }
    Ok(Exit::DONE)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Import {
    to: Instance,
    id: SecretRef,
}

#[derive(Serialize)]
struct Imports {
    imports: Vec<Import>,
}

impl Report for Imports {
    fn text(&self, _: &Ui) -> String {
        let blocks: Vec<_> =
            self.imports.iter().map(|Import { to, id }| import_block(id, to) + "\n").collect();
        blocks.join("\n")
    }

    fn markdown(&self) -> Markdown {
        let rows = self.imports.iter().map(|Import { to, id }| [Cell::name(id), Cell::name(to)]);
        Markdown::new(&counted(self.imports.len(), "import"))
            .table(&Table::new(["Secret", "Address"], rows))
    }
}
