//! `sadopt diff`

mod base;
mod drift;
mod environments;

use std::path::PathBuf;

use miette::miette;

use self::drift::Drift;
use self::environments::all_environments;
use crate::adopt::Difference;
use crate::cli::{
    Dump, Exit, Invocation, LiveSource, OutputArgs, Result, SelectorArgs, choose_environment,
    open_repository,
};
use crate::cluster::Purpose;
use crate::model::Entries;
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
    let dump = args.from.as_deref().map(Dump::read).transpose()?;
    let repository = open_repository(cx, Access::Read)?;
    if args.all_envs {
        return all_environments(cx, &repository, &selector, args.output.output);
    }
    let env = choose_environment(cx, &repository)?;
    let entries = repository.inventory.entries(&env)?;
    selector
        .require_matches(&entries.iter().map(|entry| &entry.secret).collect(), "declared Secret")?;
    let live = LiveSource::open(cx, &repository, &env, dump, Purpose::Use)?;
    let drift = Drift::find(cx, &repository, &env, &entries, live, &selector, args.show_values)?;
    if drift.secrets.is_empty() && selector.has_labels() {
        return Err(miette!("no declared Secret has those labels"));
    }
    cx.ui.report(&drift, args.output.output)?;
    if let Some(step) = next_step(&drift, &entries) {
        cx.ui.next(step);
    }
    Ok(Exit::findings_if(drift.differing > 0))
}

fn next_step(drift: &Drift, entries: &Entries) -> Option<&'static str> {
    let comparisons = drift.secrets.iter().map(|secret| &secret.comparison);
    let (missing, changed): (Vec<_>, Vec<_>) = comparisons
        .filter(|comparison| !comparison.differences.is_empty())
        .partition(|comparison| comparison.differences.contains(&Difference::Missing));
    let mut declared = changed.iter().filter_map(|comparison| entries.of(&comparison.secret));
    Some(match (changed.is_empty(), missing.is_empty()) {
        (true, true) => return None,
        (true, false) => {
            "an apply creates a missing Secret; `sadopt rollback --cluster-only` restores it from \
             a backup"
        }
        _ if declared.any(|entry| entry.immutable) => {
            "`sadopt capture NAMESPACE/NAME` keeps the live values; an apply cannot change an \
             immutable Secret, but `sadopt rollback --cluster-only --recreate` can"
        }
        _ => {
            "`sadopt capture NAMESPACE/NAME` keeps the live values; an apply puts back the stored \
             ones"
        }
    })
}
