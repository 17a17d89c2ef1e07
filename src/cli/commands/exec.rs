//! `sadopt exec`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::cli::Exit;
use crate::cli::error::{Context, Error, Result};
use crate::cli::invocation::Invocation;
use crate::model::EnvName;
use crate::repo::Repository;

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
    let repository = cx.repository_to_apply()?;
    let env = environment(cx, &repository, &args.arguments)?;
    let mut command = Command::new(&args.program);
    let _values = cx.prepare(command.args(&args.arguments), &repository, &env)?;
    Err(command.exec()).context(format!("cannot run {}", args.program.display()))
}

/// One environment's unit must never be run against another's cluster.
fn environment(
    cx: &Invocation<'_>,
    repository: &Repository,
    arguments: &[OsString],
) -> Result<EnvName> {
    let folder = cx.folder.join(working_folder(arguments).unwrap_or_default());
    let owner = repository.environment_at(&folder.canonicalize().unwrap_or(folder))?;
    match (owner, cx.global.env()?) {
        (Some(owner), Some(named)) if owner != named => Err(Error::new(format!(
            "the command runs in a folder of {owner}, but the environment is {named}"
        ))
        .hint(format!("pass --env {owner}, or run it in the folder of {named}"))),
        (Some(owner), _) => Ok(owner),
        (None, _) if runs_every_unit(arguments) && repository.environments()?.len() > 1 => {
            Err(Error::new("this would run the units of every environment against one cluster")
                .hint("add --working-dir with one environment's folder, such as live/stage"))
        }
        (None, _) => cx.environment(repository),
    }
}

/// Whether Terragrunt is told to run all the units below its working folder.
fn runs_every_unit(arguments: &[OsString]) -> bool {
    arguments
        .iter()
        .any(|argument| ["--all", "-all", "run-all", "--graph"].iter().any(|word| argument == word))
}

/// The folder that Terraform or Terragrunt is told to work in.
fn working_folder(arguments: &[OsString]) -> Option<PathBuf> {
    arguments.iter().enumerate().find_map(|(index, argument)| {
        let argument = argument.to_str()?.strip_prefix('-')?.trim_start_matches('-');
        let (option, value) = match argument.split_once('=') {
            Some((option, value)) => (option, Some(value.into())),
            None => (argument, arguments.get(index + 1).map(PathBuf::from)),
        };
        value.filter(|_| ["chdir", "working-dir", "terragrunt-working-dir"].contains(&option))
    })
}
