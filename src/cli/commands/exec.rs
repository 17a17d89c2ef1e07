//! `sadopt exec`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use miette::{Context, IntoDiagnostic, miette};

use crate::cli::{
    Exit, Hint, Invocation, Result, choose_environment, open_repository, prepare_child,
};
use crate::model::EnvName;
use crate::repo::{Access, Repository};
use crate::terraform::{runs_every_unit, working_folder};

/// Run a command with the decrypted values and the checked context
///
/// Checks that the context leads to the environment's cluster, decrypts the values, and then
/// becomes the command, so its signals and exit code are the command's own. It sets
/// INFRA_SECRET_VALUES_FILE, KUBE_CONTEXT, KUBECONFIG and the Kubernetes provider's variables.
/// On Linux the values stay in memory. They are gone when the command ends, however it ends.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt exec -- terraform -chdir=live/stage/secrets plan
  sadopt exec -e prod -- terragrunt --working-dir live/prod/secrets apply")]
pub struct ExecArgs {
    /// The program to run
    program: OsString,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(cx: &Invocation<'_>, args: &ExecArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Apply)?;
    let env = environment(cx, &repository, &args.arguments)?;
    let mut command = Command::new(&args.program);
    let _values = prepare_child(cx, command.args(&args.arguments), &repository, &env)?;
    Err(command.exec()).into_diagnostic().context(format!("cannot run {}", args.program.display()))
}

/// One environment's unit must never be run against another's cluster.
fn environment(
    cx: &Invocation<'_>,
    repository: &Repository,
    arguments: &[OsString],
) -> Result<EnvName> {
    let folder = cx.folder.join(working_folder(arguments).unwrap_or_default());
    let owner = repository.environment_at(&folder.canonicalize().unwrap_or(folder)).cloned();
    match (owner, cx.global.env()?) {
        (Some(owner), Some(named)) if owner != named => {
            Err(miette!("the command runs in a folder of {owner}, but the environment is {named}")
                .hint(format!("pass --env {owner}, or run it in the folder of {named}")))
        }
        (Some(owner), _) => Ok(owner),
        (None, _) if runs_every_unit(arguments) && repository.bindings.len() > 1 => {
            Err(miette!("this would run the units of every environment against one cluster")
                .hint("add --working-dir with one environment's folder, such as live/stage"))
        }
        (None, _) => choose_environment(cx, repository),
    }
}
