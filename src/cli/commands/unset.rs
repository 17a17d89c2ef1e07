//! `sadopt unset`

use crate::adopt::{Operation, find_entry, unset};
use crate::cli::{
    ChangeSet, Exit, Impact, Invocation, Result, SummaryLine, WriteArgs, advise_on_apply,
    choose_environment, open_repository,
};
use crate::model::SecretKeyName;
use crate::repo::{Access, Editor};

/// Take one stored value out
///
/// The value goes into a backup. The next apply removes the key from the Secret or, if the entry
/// has `merge: true`, gives it its computed value again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt unset checklists-kafka-secret old_password")]
pub struct UnsetArgs {
    /// The resource key, or the Secret as namespace/name
    key: String,
    /// The key within the Secret
    data_key: SecretKeyName,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &UnsetArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let (entry, key) = (find_entry(&editor.stored.entries, &args.key)?, &args.data_key);
    let edit = unset(&editor.stored, entry, key)?;
    let line = if edit.is_change() {
        SummaryLine::new(
            Impact::Replaces,
            "unset",
            &entry.secret,
            format!("`{key}` is no longer stored"),
        )
    } else {
        SummaryLine::new(Impact::Idle, "unchanged", &entry.secret, format!("it has no key `{key}`"))
    };
    if ChangeSet::new(&editor, Operation::Unset, &[edit], [line]).finish(cx, &args.write)? {
        advise_on_apply(cx.ui, entry);
    }
    Ok(Exit::DONE)
}
