//! `sadopt exec`

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::cli::error::Context;
use crate::cli::handover::Handover;
use crate::cli::live::concurrently;
use crate::cli::{Error, Exit, Invocation, Result};
use crate::cluster::Kubeconfig;
use crate::repo::{Access, EnvName, Repository};

/// What would lead the Kubernetes provider somewhere other than the checked context.
const PROVIDER_OVERRIDES: [&str; 15] = [
    "KUBE_CONFIG_PATH",
    "KUBE_CONFIG_PATHS",
    "KUBE_CTX",
    "KUBE_CTX_AUTH_INFO",
    "KUBE_CTX_CLUSTER",
    "KUBE_HOST",
    "KUBE_INSECURE",
    "KUBE_TLS_SERVER_NAME",
    "KUBE_PROXY_URL",
    "KUBE_CLUSTER_CA_CERT_DATA",
    "KUBE_CLIENT_CERT_DATA",
    "KUBE_CLIENT_KEY_DATA",
    "KUBE_TOKEN",
    "KUBE_USER",
    "KUBE_PASSWORD",
];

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
    let repository = cx.repository(Access::Read)?;
    let env = environment(cx, &repository, &args.arguments)?;
    let connection = cx.connect(&env, repository.binding(&env))?;
    let (place, values) = concurrently(
        || connection.identify(cx),
        || repository.clear_values(&cx.keyring),
    );
    let (place, values) = (place?, values?);
    cx.ui.note(&place);

    let handover = Handover::new(&values, &env).context("cannot hand over the values")?;
    let mut command = Command::new(&args.program);
    command
        .args(&args.arguments)
        .env("SADOPT_ENV", env.as_str());
    for name in PROVIDER_OVERRIDES {
        command.env_remove(name);
    }
    // In a Pod there is no context, and the provider finds the service account by itself.
    let context = place.sighting.and_then(|sighting| sighting.context);
    if let Some(context) = &context {
        let paths = env::join_paths(Kubeconfig::load(cx.global.kubeconfig.as_deref())?.paths())?;
        command
            .env("KUBECONFIG", &paths)
            .env("KUBE_CONFIG_PATHS", &paths)
            .env("KUBE_CTX", context);
    }
    // Terragrunt reads each under its own name; a plain root module can only read TF_VAR_ ones.
    let mut set = |name: &str, variable: &str, value: &OsStr| {
        command
            .env(name, value)
            .env(format!("TF_VAR_{variable}"), value);
    };
    set(
        "KUBE_CONTEXT",
        "kube_context",
        context.unwrap_or_default().as_ref(),
    );
    set(
        "INFRA_SECRET_VALUES_FILE",
        "secret_values_file",
        handover.path().as_ref(),
    );
    for name in ["DOCKER_REGISTRY_USERNAME", "DOCKER_REGISTRY_PASSWORD"] {
        if let Some(value) = env::var_os(name) {
            set(name, &name.to_lowercase(), &value);
        }
    }
    Err(command.exec()).context(format!("cannot run {}", args.program.display()))
}

/// One environment's unit must never be run against another's cluster.
fn environment(
    cx: &Invocation<'_>,
    repository: &Repository,
    arguments: &[OsString],
) -> Result<EnvName> {
    let folder = cx
        .folder
        .join(working_folder(arguments).unwrap_or_default());
    let owner = repository.environment_at(&folder.canonicalize().unwrap_or(folder))?;
    match (owner, cx.global.env()?) {
        (Some(owner), Some(named)) if owner != named => Err(Error::new(format!(
            "the command runs in a folder of {owner}, but the environment is {named}"
        ))
        .hint(format!(
            "pass --env {owner}, or run it in the folder of {named}"
        ))),
        (Some(owner), _) => Ok(owner),
        (None, _) => cx.environment(repository),
    }
}

/// The folder that Terraform or Terragrunt is told to work in.
fn working_folder(arguments: &[OsString]) -> Option<PathBuf> {
    arguments.iter().enumerate().find_map(|(index, argument)| {
        let argument = argument
            .to_str()?
            .strip_prefix('-')?
            .trim_start_matches('-');
        let (option, value) = match argument.split_once('=') {
            Some((option, value)) => (option, Some(value.into())),
            None => (argument, arguments.get(index + 1).map(PathBuf::from)),
        };
        value.filter(|_| ["chdir", "working-dir", "terragrunt-working-dir"].contains(&option))
    })
}
