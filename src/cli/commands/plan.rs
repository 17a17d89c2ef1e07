//! `sadopt plan`

use std::io::Write;
use std::path::{Path, PathBuf};

use miette::{Context, IntoDiagnostic, miette};

use crate::cli::{
    AllowArgs, Exit, Hint, Invocation, NextAction, OutputArgs, Planned, Planner, Result,
    SelectorArgs,
};
use crate::cluster::Purpose;
use crate::repo::{Access, SavedPlan, is_free_for_plan};

/// Plan the unit, and check what the apply would do to Secrets
///
/// Initialises the unit if it needs that, and runs Terraform, OpenTofu or Terragrunt. Changes neither
/// the state nor the cluster, and prints no values. Exits with 1 if a finding would stop the apply.
/// Selectors narrow the plan to those Secrets. Terraform's own output appears with -v.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt plan
  sadopt plan -e prod --out prod.plan -o markdown")]
pub struct PlanArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Save the plan, encrypted for the readers of the values, for `sadopt apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    allow: AllowArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &PlanArgs) -> Result<Exit> {
    if let Some(path) = args.out.as_ref().filter(|path| !is_free_for_plan(path)) {
        return Err(miette!("{} is not a saved plan, and stays as it is", path.display())
            .hint("give --out another file"));
    }
    let planner =
        Planner::open(cx, &args.allow, None, Purpose::Use)?.narrowed_to(&args.selection)?;
    let planned = planner.plan()?;
    planned.reviewed.warn_of_needless_allows(cx.ui);
    if let Some(path) = &args.out {
        save(cx, &planner, &planned, path)
            .context(format!("cannot save the plan to {}", path.display()))?;
    }
    cx.ui.report(&planned.reviewed.report, args.output.output)?;
    Ok(Exit::findings_if(planned.reviewed.report.stopped))
}

fn save(cx: &Invocation<'_>, planner: &Planner<'_>, planned: &Planned, path: &Path) -> Result<()> {
    let terraform = match &planned.next {
        NextAction::Apply(file) => Some(file.read().into_diagnostic()?),
        NextAction::EditState { .. } | NextAction::DrawRandomKeys => None,
    };
    let content = SavedPlan { review: planner.record(&planned.reviewed), terraform }.to_content();
    let repository = planner.child.reopen(cx, Access::Read)?;
    let (values, None) = repository.values_for_writing(&planner.child.env, &cx.keyring)? else {
        return Err(
            miette!("you have no age key to encrypt it for").hint("`sadopt backup` makes one")
        );
    };
    let text = values.encrypt_alike(&content.into_diagnostic()?)?;
    let path = cx.folder.join(path);
    let mut file =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&cx.folder)).into_diagnostic()?;
    file.write_all(text.as_bytes()).into_diagnostic()?;
    file.persist(path).map(drop).into_diagnostic()
}
