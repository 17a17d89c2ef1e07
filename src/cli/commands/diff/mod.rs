//! `sadopt diff`

mod base;
mod environments;
mod report;

use std::path::PathBuf;

use miette::miette;

use self::environments::all_environments;
use self::report::DiffReport;
use crate::adopt::Selector;
use crate::cli::{
    ADVICE_WITHOUT_INVENTORY, AppliedUnit, ChildEnvironment, Dump, Exit, Invocation, LiveSource,
    OutputArgs, Result, SelectorArgs, advise_on_drift, choose_environment, open_repository,
    open_repository_or_unit,
};
use crate::cluster::Purpose;
use crate::repo::{Access, Repository};

/// Compare the repository with the cluster, key by key
///
/// Says of each difference whether the repository or the cluster changed, and prints no values. A
/// computed Secret is compared by its key names, its `custom_keys`, and who wrote each key. Exits
/// with 0 if all agree, 1 if any differs, and 2 if the comparison could not be made.
///
/// In a Terraform folder without an inventory, it compares the state with the cluster.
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
    let dump = args.from.as_deref().map(|path| Dump::read(path, &selector)).transpose()?;
    let needs_inventory = args.all_envs || dump.is_some();
    let repository = if needs_inventory {
        open_repository(cx, Access::Read)?
    } else {
        open_repository_or_unit(cx, Access::Read)?
    };
    if !repository.has_inventory() {
        return against_state(cx, args, &repository, &selector);
    }
    if args.all_envs {
        return all_environments(cx, &repository, &selector, args.output.output);
    }
    let env = choose_environment(cx, &repository)?;
    let entries = repository.inventory.entries(&env)?;
    selector
        .require_matches(&entries.iter().map(|entry| &entry.secret).collect(), "declared Secret")?;
    let live = LiveSource::open(cx, &repository, &env, dump, Purpose::Use)?;
    let report =
        DiffReport::find(cx, &repository, &env, &entries, live, &selector, args.show_values)?;
    if report.secrets.is_empty() && selector.has_labels() {
        return Err(miette!("no declared Secret has those labels"));
    }
    cx.ui.report(&report, args.output.output)?;
    advise_on_drift(cx.ui, report.secrets.iter().map(|row| &row.compared));
    Ok(Exit::findings_if(report.differing > 0))
}

fn against_state(
    cx: &Invocation<'_>,
    args: &DiffArgs,
    repository: &Repository,
    selector: &Selector,
) -> Result<Exit> {
    let child =
        ChildEnvironment::open(cx, repository, choose_environment(cx, repository)?, Purpose::Use)?;
    let AppliedUnit { stored, addresses, live } = AppliedUnit::read(cx, repository, &child)?;
    selector.require_matches(&addresses.keys().collect(), "Secret in the state")?;
    let report = DiffReport::between(
        cx,
        repository,
        child.target(),
        &live,
        &stored,
        selector,
        args.show_values,
    )?;
    cx.ui.report(&report, args.output.output)?;
    if report.differing > 0 {
        cx.ui.next(ADVICE_WITHOUT_INVENTORY);
    }
    Ok(Exit::findings_if(report.differing > 0))
}
