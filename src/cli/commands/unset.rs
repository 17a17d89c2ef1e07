//! `sadopt unset`

use crate::adopt::{Slot, declared};
use crate::cli::args::WriteArgs;
use crate::cli::assignment::revise_values;
use crate::cli::plan::{Step, Weight};
use crate::cli::{Exit, Invocation, Result};
use crate::cluster::DataKey;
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
    data_key: DataKey,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &UnsetArgs) -> Result<Exit> {
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let editor = repository.editor(&env, &cx.keyring)?;
    let (entry, key) = (declared(&editor.holdings.entries, &args.key)?, &args.data_key);
    let revision =
        Slot { holdings: &editor.holdings, config: &repository.config, entry, key }.unset()?;
    let step = if revision.is_change() {
        Step::new(Weight::Replaces, "unset", &entry.secret, format!("`{key}` is no longer stored"))
    } else {
        Step::new(Weight::Idle, "unchanged", &entry.secret, format!("it has no key `{key}`"))
    };
    revise_values(cx, &args.write, "unset", &editor, revision, step)?;
    Ok(Exit::DONE)
}
