//! `sadopt release`

use std::collections::BTreeMap;

use crate::adopt::{declared, release};
use crate::cli::advice::advise_on_state;
use crate::cli::args::WriteArgs;
use crate::cli::place::Place;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::{Exit, Invocation, Result};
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
    let (editor, wiring) = repository.editor_and_wiring(&env, &cx.keyring)?;
    let mut entries = BTreeMap::new();
    for key in &args.keys {
        let entry = declared(&editor.holdings.entries, key)?;
        entries.insert(&entry.secret, entry);
    }
    let revisions: Vec<_> =
        entries.values().map(|entry| release(&editor.holdings, entry)).collect();
    let blocks = wiring.revised(&revisions)?;

    let place = Place::offline(&env);
    let backup = Backup::of_repository(place.origin("release"), &revisions);
    let mut transaction = editor.values.stage_backup(&backup, None)?;
    transaction.extend(editor.stage(&revisions, &wiring, &blocks)?);
    let steps = (entries.keys()).map(|secret| {
        Step::new(Weight::Replaces, "release", secret, "its entry and values go; the Secret stays")
    });
    if Plan::new(Some(place), steps).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )? {
        advise_on_state(cx, &repository, &env, &wiring, &revisions, &blocks);
    }
    Ok(Exit::DONE)
}
