//! `sadopt unset`

use crate::adopt::{Slot, declared};
use crate::cli::Exit;
use crate::cli::args::WriteArgs;
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::write::assignment::revise_values;
use crate::cli::write::summary::{Impact, SummaryLine};
use crate::model::SecretKeyName;
use crate::repo::Access;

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
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let editor = repository.editor(&env, &cx.keyring)?;
    let (entry, key) = (declared(&editor.stored_env.entries, &args.key)?, &args.data_key);
    let edit =
        Slot { stored_env: &editor.stored_env, config: &repository.config, entry, key }.unset()?;
    let step = if edit.is_change() {
        SummaryLine::new(
            Impact::Replaces,
            "unset",
            &entry.secret,
            format!("`{key}` is no longer stored"),
        )
    } else {
        SummaryLine::new(Impact::Idle, "unchanged", &entry.secret, format!("it has no key `{key}`"))
    };
    revise_values(cx, &args.write, "unset", &editor, edit, step)?;
    Ok(Exit::DONE)
}
