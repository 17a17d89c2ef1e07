//! `sadopt imports --prune`

use std::path::Path;

use crate::adopt::{is_plan_of, prune};
use crate::cli::args::WriteArgs;
use crate::cli::place::Place;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::{Error, Exit, Invocation, Result};
use crate::repo::{Access, Transaction};

pub fn run(cx: &Invocation<'_>, path: &Path, args: &WriteArgs) -> Result<Exit> {
    let json = cx.read_plan(path)?;
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let (plan, wiring) = (json.parse(&repository, &env)?, repository.wiring(&env)?);
    let (before, after) = (wiring.blocks(), &prune(wiring.blocks(), &plan));

    if after.moves() != before.moves()
        && !is_plan_of(&plan, &repository.inventory.entries(&env)?, &wiring.unit.entry_resources())
    {
        return Err(Error::new(format!(
            "the plan's Secrets are not those that {env} declares, so it proves nothing of its \
             moves"
        ))
        .hint(format!("pass a plan of all of {}", wiring.unit.folder.display())));
    }
    // An older plan knows nothing of an import that was applied before the guard was written.
    if after.moves() != before.moves()
        && plan.timestamp.is_none_or(|made| wiring.source.changed_after(made))
    {
        let file = cx.shown(&repository.root, &wiring.source.path);
        return Err(Error::new(format!(
            "the plan is older than {}, so it proves nothing of its moves",
            file.display()
        ))
        .hint("plan again"));
    }
    let imports = before.imports.keys().filter(|secret| !after.imports.contains_key(*secret));
    let imports =
        imports.map(|secret| Step::new(Weight::Adds, "prune", secret, "its import block"));
    let moves = before.moves().iter().filter(|(from, _)| !after.moves().contains_key(*from));
    let moves = moves.map(|(from, to)| match to.guarded_secret() {
        Some(secret) => Step::new(Weight::Adds, "prune", secret, "its guard"),
        None => Step::new(Weight::Adds, "prune", from, "its moved block"),
    });
    let mut transaction = Transaction::default();
    wiring.stage(after, &mut transaction);
    Plan::new(Some(Place::offline(&env)), imports.chain(moves)).carry_out(
        cx,
        args,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}
