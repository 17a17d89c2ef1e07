//! `sadopt verify`

mod report;

use std::path::PathBuf;

use self::report::Verification;
use crate::adopt::{Verifier, allowed_address, listed, needs_live_secrets};
use crate::cli::{
    Exit, Invocation, OutputArgs, PlanInput, Result, choose_environment, connect, get_secrets,
    open_repository,
};
use crate::cluster::Purpose;
use crate::model::{EnvName, SecretRef, Secrets};
use crate::repo::{Access, Repository};
use crate::terraform::UnitError;
use crate::threads::concurrently;

/// Check what a Terraform plan would do to Secrets
///
/// Exits with 1 if the apply would delete, replace or corrupt a Secret, undo a change made in the
/// cluster, or drop its labels or annotations. A deliberate change of a stored value passes, and
/// is listed. Prints no values. The cluster is read only where the plan cannot tell.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  terraform show -json plan.tfplan | sadopt verify
  sadopt verify plan.json --allow old-secret -o markdown")]
pub struct VerifyArgs {
    /// The output of `terraform show -json PLAN`; - is standard input
    #[arg(value_name = "PLAN_JSON", default_value = "-")]
    plan: PathBuf,
    /// Accept the deletion or replacement of the Secret with this key or namespace/name; may be repeated
    #[arg(long, value_name = "KEY")]
    allow: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &VerifyArgs) -> Result<Exit> {
    let json = PlanInput::read(&args.plan)?;
    let repository = open_repository(cx, Access::Apply)?;
    let env = choose_environment(cx, &repository)?;
    let (plan, stored) =
        concurrently(|| json.parse(&repository, &env), || repository.stored(&env, &cx.keyring));
    let plan = plan?;
    let verifier = Verifier {
        stored: stored?,
        resources: match repository.unit(&env) {
            Err(UnitError::Missing(_)) => Vec::new(),
            unit => unit?.entry_resources(),
        },
        live: read_live(cx, &repository, &env, &needs_live_secrets(&plan))?,
    };
    let verdicts = verifier.judge(&plan);
    let mut allowed = Vec::new();
    for name in &args.allow {
        match allowed_address(&verdicts, name)? {
            Some(address) => allowed.push(address),
            None => cx.ui.warn(format!(
                "--allow {name} is not needed: the plan neither deletes nor replaces it"
            )),
        }
    }
    let report = Verification::new(env, verdicts, &allowed, &plan.others);

    cx.ui.report(&report, args.output.output)?;
    Ok(Exit::findings_if(!report.safe))
}

fn read_live(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    secrets: &[SecretRef],
) -> Result<Secrets> {
    if secrets.is_empty() {
        return Ok(Secrets::new());
    }
    let read = connect(cx, repository, env, Purpose::Use)
        .and_then(|cluster| get_secrets(cx.ui, &cluster, secrets));
    let names = listed(secrets);
    read.map_err(|error| {
        error.context(format!(
            "the plan does not show all that it would overwrite in {names}, and the cluster \
             cannot be read"
        ))
    })
}
