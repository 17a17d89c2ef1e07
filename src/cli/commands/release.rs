//! `sadopt release`

use std::collections::BTreeMap;

use crate::adopt::{Operation, find_entry, release};
use crate::cli::{
    ChangeSet, Exit, Impact, Invocation, Result, SummaryLine, WriteArgs, choose_environment,
    open_repository,
};
use crate::repo::{Access, Editor};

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
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let mut entries = BTreeMap::new();
    for key in &args.keys {
        let entry = find_entry(&editor.stored.entries, key)?;
        entries.insert(&entry.secret, entry);
    }
    let edits = Vec::from_iter(entries.values().map(|entry| release(&editor.stored, entry)));
    let detail = "its entry and values go; the Secret stays";
    let lines =
        entries.keys().map(|secret| SummaryLine::new(Impact::Replaces, "release", secret, detail));
    ChangeSet::new(&editor, Operation::Release, &edits, lines).finish(cx, &args.write)?;
    Ok(Exit::DONE)
}
