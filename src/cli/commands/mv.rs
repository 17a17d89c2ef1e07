//! `sadopt mv`

use crate::adopt::{declared, rename};
use crate::cli::Exit;
use crate::cli::args::WriteArgs;
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cli::write::advice::advise_on_state;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::model::{ResourceKey, SecretEdit};
use crate::repo::Access;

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
    let (editor, unit_blocks) = repository.editor_and_wiring(&env, &cx.keyring)?;
    let entry = declared(&editor.stored_env.entries, &args.key)?;
    let edits = [rename(&editor.stored_env, entry, &args.new, repository.config.module)?];
    let blocks = unit_blocks.revised(&edits)?;
    let transaction = editor.stage(&edits, &unit_blocks, &blocks)?;

    let step = if edits.iter().any(SecretEdit::is_change) {
        SummaryLine::new(
            Impact::Adds,
            "move",
            &entry.secret,
            format!("from `{}` to `{}`", entry.key(), args.new),
        )
    } else {
        SummaryLine::new(Impact::Idle, "unchanged", &entry.secret, "it has that key")
    };
    if Summary::new(Some(Target::offline(&env)), [step]).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )? {
        advise_on_state(cx, &repository, &env, &unit_blocks, &edits, &blocks);
        cx.ui.next("plan, and expect a move with nothing to add or destroy");
    }
    Ok(Exit::DONE)
}
