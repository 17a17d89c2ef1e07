//! `sadopt verify`

use std::path::PathBuf;

use miette::Context;

use crate::adopt::{Reach, listed};
use crate::cli::{
    AllowArgs, Exit, Invocation, OutputArgs, PlanInput, Result, Review, choose_environment,
    connect, has_context, open_repository_or_folder,
};
use crate::cluster::{Purpose, VerifiedCluster};
use crate::model::EnvName;
use crate::repo::{Access, Repository};
use crate::threads::concurrently;

/// Check what a Terraform plan would do to Secrets
///
/// Exits with 1 if the apply would delete, replace or corrupt a Secret, undo a change made in the
/// cluster, or drop its labels or annotations. A deliberate change of a stored value passes, and
/// is listed. Prints no values. Where the environment has a kubeconfig context, the plan is held
/// against the live Secrets. `sadopt plan` makes the plan and checks it in one step.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  terraform show -json plan.tfplan | sadopt verify
  sadopt verify plan.json --allow old-secret -o markdown")]
pub struct VerifyArgs {
    /// The output of `terraform show -json PLAN`; - is standard input
    #[arg(value_name = "PLAN_JSON", default_value = "-")]
    plan: PathBuf,
    #[command(flatten)]
    allow: AllowArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &VerifyArgs) -> Result<Exit> {
    let json = PlanInput::read(&args.plan)?;
    let repository = open_repository_or_folder(cx, Access::Apply)?;
    let env = choose_environment(cx, &repository)?;
    let (plan, stored) =
        concurrently(|| json.parse(&repository, &env), || repository.stored(&env, &cx.keyring));
    let (mut plan, stored) = (plan?, stored?);
    let cluster = cluster_for(cx, &repository, &env, &Reach::of(&plan, &stored.entries))?;
    let review = Review {
        repository: &repository,
        env: &env,
        stored: &stored,
        cluster: cluster.as_ref(),
        scope: None,
        allow: &args.allow,
    };
    let reviewed = review.of(cx, &mut plan)?;
    reviewed.warn_of_needless_allows(cx.ui);
    let report = reviewed.report;
    cx.ui.report(&report, args.output.output)?;
    Ok(Exit::findings_if(report.stopped))
}

/// `None` if the plan needs no live Secret, or if the user has no access to a cluster and the plan
/// shows all that it overwrites.
fn cluster_for(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    reach: &Reach,
) -> Result<Option<VerifiedCluster>> {
    if reach.is_empty() || (reach.hidden.is_empty() && !has_context(cx, repository, env)) {
        return Ok(None);
    }
    let why = match &reach.hidden[..] {
        [] => "the plan must be held against the live Secrets".to_owned(),
        hidden => {
            format!("the plan does not show all that it would overwrite in {}", listed(hidden))
        }
    };
    connect(cx, repository, env, Purpose::Use)
        .map(Some)
        .context(format!("{why}, and the cluster cannot be read"))
}
