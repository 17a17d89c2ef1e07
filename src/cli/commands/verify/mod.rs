//! `sadopt verify`

mod report;

use std::path::PathBuf;

use self::report::Verification;
use crate::adopt::{Verdict, Verifier, listed, unsettled};
use crate::cli::Exit;
use crate::cli::args::OutputArgs;
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::model::{EnvName, SecretRef, Secrets, StoredEnvironment};
use crate::repo::Repository;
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
    let json = cx.read_plan(&args.plan)?;
    let repository = cx.repository_to_apply()?;
    let env = cx.environment(&repository)?;
    let (plan, values) =
        concurrently(|| json.parse(&repository, &env), || repository.stored(&env, &cx.keyring));
    let plan = plan?;
    let verifier = Verifier {
        stored_env: StoredEnvironment {
            entries: repository.inventory.entries(&env)?,
            values: values?,
        },
        resources: match repository.unit(&env) {
            Err(UnitError::Missing(_)) => Vec::new(),
            unit => unit?.entry_resources(),
        },
        live: read_live(cx, &repository, &env, &unsettled(&plan))?,
    };
    let verdicts = verifier.judge(&plan);
    let allowed = allowed_addresses(cx, &verdicts, &args.allow)?;
    let report = Verification::new(env, verdicts, &allowed, &plan.others);
    cx.require_no_conflict()?;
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
    let read =
        cx.connect(env, repository.binding(env)).and_then(|connection| connection.get(cx, secrets));
    let names = listed(secrets);
    read.map(|(_, live)| live).map_err(|error| {
        error.context(format!(
            "the plan does not show all that it would overwrite in {names}, and the cluster \
             cannot be read"
        ))
    })
}

/// The address that each `--allow` means. One name must not wave several Secrets through.
fn allowed_addresses<'a>(
    cx: &Invocation<'_>,
    verdicts: &[Verdict<'a>],
    names: &[String],
) -> Result<Vec<&'a str>> {
    let mut allowed = Vec::new();
    for name in names {
        let is_meant = |verdict: &&Verdict<'a>| verdict.can_be_allowed_as(name);
        match verdicts.iter().filter(is_meant).collect::<Vec<_>>().as_slice() {
            [] => cx.ui.warn(format!(
                "--allow {name} is not needed: the plan neither deletes nor replaces it"
            )),
            [verdict] => allowed.push(verdict.change.address.as_str()),
            _ => {
                return Err(Error::new(format!("--allow {name} fits several Secrets"))
                    .hint("give namespace/name, or the address"));
            }
        }
    }
    Ok(allowed)
}
