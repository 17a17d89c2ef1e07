//! `sadopt mv`

use crate::adopt::{Operation, find_entry, rename};
use crate::cli::{
    ChangeSet, Exit, Impact, Invocation, Result, SummaryLine, WriteArgs, choose_environment,
    open_repository,
};
use crate::model::ResourceKey;
use crate::repo::{Access, Editor};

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
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let entry = find_entry(&editor.stored.entries, &args.key)?;
    let edit = rename(&editor.stored, entry, &args.new)?;
    let line = if edit.is_change() {
        SummaryLine::new(
            Impact::Adds,
            "move",
            &entry.secret,
            format!("from `{}` to `{}`", entry.key(), args.new),
        )
    } else {
        SummaryLine::new(Impact::Idle, "unchanged", &entry.secret, "it has that key")
    };
    if ChangeSet::new(&editor, Operation::Rename, &[edit], [line]).finish(cx, &args.write)? {
        cx.ui.next("`sadopt apply` moves it in the state, and writes nothing to the Secret");
    }
    Ok(Exit::DONE)
}
