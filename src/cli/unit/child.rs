//! Gives a child program the decrypted values and the checked context.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use miette::{Context, IntoDiagnostic};

use crate::cli::{Invocation, Result, Target, ValuesFd, connect};
use crate::cluster::{Kubeconfig, Purpose};
use crate::model::EnvName;
use crate::repo::Repository;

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

/// Checks the cluster, decrypts the values, and sets the variables of `command`. The values can be
/// read for as long as the result, or the program, lives.
pub fn prepare_child(
    cx: &Invocation<'_>,
    command: &mut Command,
    repository: &Repository,
    env: &EnvName,
) -> Result<ValuesFd> {
    let cluster = connect(cx, repository, env, Purpose::Use)?;
    let values = repository.values_file()?.decrypt(&cx.keyring)?.sops.to_clear_yaml();
    cx.ui.note(Target::of_cluster(env, &cluster));
    // sadopt's module reads this comment, and stops if it is another environment's.
    let values = [format!("# sadopt exec: {env}\n").as_bytes(), values.expose()].concat().into();
    let values_fd =
        ValuesFd::new(&values, env).into_diagnostic().context("cannot hand over the values")?;
    command.env("SADOPT_ENV", env.as_str());
    for name in PROVIDER_OVERRIDES {
        command.env_remove(name);
    }
    // In a Pod there is no context, and the provider finds the service account by itself.
    let context = cluster.identity().observed.context.clone();
    if let Some(context) = &context {
        let paths = env::join_paths(Kubeconfig::load(cx.global.kubeconfig.as_deref())?.paths())
            .into_diagnostic()?;
        command.env("KUBECONFIG", &paths).env("KUBE_CONFIG_PATHS", &paths).env("KUBE_CTX", context);
    }
    // Terragrunt reads each under its own name; a plain root module can only read TF_VAR_ ones.
    let mut set = |name: &str, variable: &str, value: &OsStr| {
        command.env(name, value).env(format!("TF_VAR_{variable}"), value);
    };
    set("KUBE_CONTEXT", "kube_context", context.unwrap_or_default().as_ref());
    set("INFRA_SECRET_VALUES_FILE", "secret_values_file", values_fd.path().as_ref());
    for name in ["DOCKER_REGISTRY_USERNAME", "DOCKER_REGISTRY_PASSWORD"] {
        if let Some(value) = env::var_os(name) {
            set(name, &name.to_lowercase(), &value);
        }
    }
    Ok(values_fd)
}
