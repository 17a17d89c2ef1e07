//! `sadopt mv`

use crate::adopt::{declared, rename};
use crate::cli::advice::advise_on_state;
use crate::cli::args::WriteArgs;
use crate::cli::place::Place;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::{Exit, Invocation, Result};
use crate::repo::{Access, Revision};
use crate::terraform::ResourceKey;

/// Change a Secret's resource key
///
/// Re-encrypts the values under the new key, edits the entry, and writes the `moved` block that
/// takes the Secret along in Terraform's state. The Secret itself keeps its name.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt mv checklists-kafka-secret checklists-kafka")]
pub struct MvArgs {
    /// The resource key, or the Secret as namespace/name
    key: String,
    /// The new resource key
    new: ResourceKey,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &MvArgs) -> Result<Exit> {
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let (editor, wiring) = repository.editor_and_wiring(&env, &cx.keyring)?;
    let entry = declared(&editor.holdings.entries, &args.key)?;
    let revisions = [rename(&editor.holdings, entry, &args.new, repository.config.module)?];
    let blocks = wiring.revised(&revisions)?;
    let transaction = editor.stage(&revisions, &wiring, &blocks)?;

    let step = if revisions.iter().any(Revision::is_change) {
        Step::new(
            Weight::Adds,
            "move",
            &entry.secret,
            format!("from `{}` to `{}`", entry.key(), args.new),
        )
    } else {
        Step::new(Weight::Idle, "unchanged", &entry.secret, "it has that key")
    };
    if Plan::new(Some(Place::offline(&env)), [step]).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )? {
        advise_on_state(cx, &repository, &env, &wiring, &revisions, &blocks);
        cx.ui.next("plan, and expect a move with nothing to add or destroy");
    }
    Ok(Exit::DONE)
}
