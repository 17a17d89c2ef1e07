//! `sadopt release`

use std::collections::BTreeMap;

use crate::adopt::{declared, release};
use crate::cli::Exit;
use crate::cli::args::WriteArgs;
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cli::write::advice::advise_on_state;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::repo::{Access, Backup};

/// Stop managing Secrets, and leave them alive
///
/// Takes out the entry and the values, and writes a guard, so that no apply deletes the Secret.
/// What is taken out goes into a backup, from which `sadopt rollback` brings it back.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt release checklists-kafka-secret
  sadopt release proc/db proc/cache --dry-run")]
pub struct ReleaseArgs {
    /// Resource keys, or Secrets as namespace/name
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &ReleaseArgs) -> Result<Exit> {
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let (editor, unit_blocks) = repository.editor_and_wiring(&env, &cx.keyring)?;
    let mut entries = BTreeMap::new();
    for key in &args.keys {
        let entry = declared(&editor.stored_env.entries, key)?;
        entries.insert(&entry.secret, entry);
    }
    let edits: Vec<_> = entries.values().map(|entry| release(&editor.stored_env, entry)).collect();
    let blocks = unit_blocks.revised(&edits)?;

    let target = Target::offline(&env);
    let backup = Backup::of_repository(target.origin("release"), &edits);
    let mut transaction = editor.values.stage_backup(&backup, None)?;
    transaction.extend(editor.stage(&edits, &unit_blocks, &blocks)?);
    let steps = (entries.keys()).map(|secret| {
        SummaryLine::new(
            Impact::Replaces,
            "release",
            secret,
            "its entry and values go; the Secret stays",
        )
    });
    if Summary::new(Some(target), steps).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )? {
        advise_on_state(cx, &repository, &env, &unit_blocks, &edits, &blocks);
    }
    Ok(Exit::DONE)
}
