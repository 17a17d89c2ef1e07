//! `sadopt imports --prune`

use std::path::Path;

use crate::adopt::prune;
use crate::cli::{
    Exit, Impact, Invocation, PlanInput, Result, Summary, SummaryLine, Target, WriteArgs,
    choose_environment, engine_of, open_repository,
};
use crate::repo::{Access, Transaction};

pub fn run(cx: &Invocation<'_>, path: &Path, args: &WriteArgs) -> Result<Exit> {
    let json = PlanInput::read(path)?;
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let (plan, unit_blocks) = (json.parse(&repository, &env)?, repository.unit_blocks(&env)?);
    let (before, entries) = (unit_blocks.blocks(), repository.inventory.entries(&env)?);
    let resources = unit_blocks.unit.entry_resources();
    let after = &prune(before, unit_blocks.file.modified(), &plan, &entries, &resources)?;

    let imports = before.imports.keys().filter(|secret| !after.imports.contains_key(*secret));
    let imports =
        imports.map(|secret| SummaryLine::new(Impact::Adds, "prune", secret, "its import block"));
    let moves = before.moves().iter().filter(|(from, _)| !after.moves().contains_key(*from));
    let moves = moves.map(|(from, to)| match to.guarded_secret() {
        Some(secret) => SummaryLine::new(Impact::Adds, "prune", secret, "its guard"),
        None => SummaryLine::new(Impact::Adds, "prune", from, "its moved block"),
    });
    let mut transaction = Transaction::default();
    unit_blocks.stage(after, engine_of(cx, &unit_blocks.unit), &mut transaction);
    Summary::new(Some(Target::offline(&env)), imports.chain(moves)).finish(
        cx,
        args,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}
