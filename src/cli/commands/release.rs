//! `sadopt release`

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::adopt::{declared, release};
use crate::cli::args::WriteArgs;
use crate::cli::live::Place;
use crate::cli::plan::{Plan, Step, Weight, advise_on_state};
use crate::cli::{Exit, Invocation, Result};
use crate::repo::{Access, Backup, Guarding};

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
    /// Leave out the guard, because no apply has run since the capture
    #[arg(long)]
    never_applied: bool,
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
    let revisions: Vec<_> = entries
        .values()
        .map(|entry| release(&editor.holdings, entry))
        .collect();
    let blocks = wiring.revised(&revisions, Guarding::unless(args.never_applied))?;

    let place = Place::offline(&env);
    let backup = Backup {
        origin: place.origin("release"),
        secrets: Cow::default(),
        revisions: Cow::Borrowed(&revisions),
        state: None,
    };
    let mut transaction = editor.values.stage_backup(&backup, None)?;
    transaction.extend(editor.stage(&revisions, &wiring, &blocks)?);
    let steps = (entries.keys()).map(|secret| {
        Step::new(
            Weight::Replaces,
            "release",
            secret,
            "its entry and values go; the Secret stays",
        )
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
