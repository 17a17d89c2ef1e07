//! `sadopt diff`

mod base;
mod drift;
mod environments;

use std::path::PathBuf;

use self::drift::{Compared, Drift};
use self::environments::all_environments;
use crate::adopt::Difference;
use crate::cli::args::{OutputArgs, SelectorArgs};
use crate::cli::{Error, Exit, Invocation, Result};
use crate::repo::Access;

/// Compare the repository with the cluster, key by key
///
/// Prints no values. A computed Secret is compared by its key names and `custom_keys`. Exits with
/// 0 if all agree, 1 if any differs, and 2 if the comparison could not be made.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt diff
  sadopt diff 'proc/*' -o json
  sadopt diff --all-envs -o markdown
  sadopt diff --base origin/main")]
pub struct DiffArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Read what kubectl saved, as YAML or JSON, instead of a cluster; - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Compare every environment with its own cluster, side by side
    #[arg(long, conflicts_with_all = ["from", "in_cluster", "show_values"])]
    all_envs: bool,
    /// List what changed since this git revision instead; needs no cluster and no private key
    #[arg(long, value_name = "REV", conflicts_with_all = ["from", "all_envs", "show_values"])]
    base: Option<String>,
    /// Print the values that differ, in clear
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &DiffArgs) -> Result<Exit> {
    if let Some(revision) = &args.base {
        return base::run(cx, revision, &args.selection, args.output.output);
    }
    let selector = args.selection.selector()?;
    let dump = cx.dump(args.from.as_deref())?;
    let repository = cx.repository(Access::Read)?;
    if args.all_envs {
        return all_environments(cx, &repository, &selector, args);
    }
    let env = cx.environment(&repository)?;
    let entries = repository.inventory.entries(&env)?;
    selector
        .require_matches(&entries.iter().map(|entry| &entry.secret).collect(), "declared Secret")?;
    let live = cx.live(dump, &env, repository.binding(&env))?;
    let drift = Drift::find(cx, &repository, &env, &entries, live, &selector, args.show_values)?;
    if drift.secrets.is_empty() && selector.has_labels() {
        return Err(Error::new("no declared Secret has those labels"));
    }
    cx.ui.report(&drift, args.output.output)?;
    let is_missing =
        |secret: &&Compared| secret.comparison.differences.contains(&Difference::Missing);
    let missing = drift.secrets.iter().filter(is_missing).count();
    if drift.differing > missing {
        cx.ui.next(
            "`sadopt capture NAMESPACE/NAME` keeps the live values; an apply puts back the stored \
             ones",
        );
    } else if missing > 0 {
        cx.ui.next(
            "an apply creates a missing Secret; `sadopt rollback --cluster-only` restores it from \
             a backup",
        );
    }
    Ok(Exit::findings_if(drift.differing > 0))
}
