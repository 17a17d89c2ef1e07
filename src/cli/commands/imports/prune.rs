//! `sadopt imports --prune`

use std::path::Path;

use crate::adopt::{is_plan_of, prune};
use crate::cli::Exit;
use crate::cli::args::WriteArgs;
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::repo::{Access, Transaction};

pub fn run(cx: &Invocation<'_>, path: &Path, args: &WriteArgs) -> Result<Exit> {
    let json = cx.read_plan(path)?;
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let (plan, unit_blocks) = (json.parse(&repository, &env)?, repository.unit_blocks(&env)?);
    let (before, after) = (unit_blocks.blocks(), &prune(unit_blocks.blocks(), &plan));

    if after.moves() != before.moves()
        && !is_plan_of(
            &plan,
            &repository.inventory.entries(&env)?,
            &unit_blocks.unit.entry_resources(),
        )
    {
        return Err(Error::new(format!(
            "the plan's Secrets are not those that {env} declares, so it proves nothing of its \
             moves"
        ))
        .hint(format!("pass a plan of all of {}", unit_blocks.unit.folder.display())));
    }
    // An older plan knows nothing of an import that was applied before the guard was written.
    if after.moves() != before.moves()
        && plan.timestamp.is_none_or(|made| unit_blocks.source.changed_after(made))
    {
        let file = cx.shown(&repository.root, &unit_blocks.source.path);
        return Err(Error::new(format!(
            "the plan is older than {}, so it proves nothing of its moves",
            file.display()
        ))
        .hint("plan again"));
    }
    let imports = before.imports.keys().filter(|secret| !after.imports.contains_key(*secret));
    let imports =
        imports.map(|secret| SummaryLine::new(Impact::Adds, "prune", secret, "its import block"));
    let moves = before.moves().iter().filter(|(from, _)| !after.moves().contains_key(*from));
    let moves = moves.map(|(from, to)| match to.guarded_secret() {
        Some(secret) => SummaryLine::new(Impact::Adds, "prune", secret, "its guard"),
        None => SummaryLine::new(Impact::Adds, "prune", from, "its moved block"),
    });
    let mut transaction = Transaction::default();
    unit_blocks.stage(after, &mut transaction);
    Summary::new(Some(Target::offline(&env)), imports.chain(moves)).carry_out(
        cx,
        args,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}
