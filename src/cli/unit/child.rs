//! Gives a child program the decrypted values and the checked context.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use miette::{Context, IntoDiagnostic, miette};

use crate::cli::{
    Hint, Invocation, Result, Target, connect, from_any_folder, note_environment,
    open_repository_or_unit,
};
use crate::cluster::{Kubeconfig, Purpose, VerifiedCluster};
use crate::model::{EnvName, Module, StoredEnvironment, StoredValues, TerraformKeys};
use crate::repo::{Access, Repository};
use crate::terraform::{PrivateFile, key_providers};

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

/// An environment, ready for Terraform. It holds no lock on the repository, since Terragrunt may
/// run sadopt in its turn.
pub struct ChildEnvironment {
    pub env: EnvName,
    pub cluster: VerifiedCluster,
    pub stored: StoredEnvironment,
    pub fingerprint: String,
    variables: Vec<(String, OsString)>,
    _values: Option<PrivateFile>,
}

impl ChildEnvironment {
    /// Checks the cluster, and decrypts the values. They can be read for as long as the result, or
    /// a program that it has started, lives.
    pub fn open(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: EnvName,
        purpose: Purpose,
    ) -> Result<Self> {
        note_environment(cx, repository, &env);
        let cluster = connect(cx, repository, &env, purpose)?;
        let (values, stored) = match repository.has_inventory() {
            true => {
                hand_over_values(cx, repository, &env).map(|(file, stored)| (Some(file), stored))?
            }
            false => (None, StoredValues::new()),
        };
        cx.target_note.call_once(|| cx.ui.note(Target::of_cluster(&env, &cluster)));
        // A local state, a plan and a crash log all hold values in clear.
        rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
        let stored = repository.stored_with(&env, stored)?;
        let keys = TerraformKeys::of(&stored.values);
        if stored.module.is_sadopt()
            && (stored.module == Module::WriteOnly) != keys.revision_key().is_some()
        {
            let error =
                miette!("sadopt.yaml and the values file disagree on whether {env} is write-only");
            return Err(error
                .hint("take both from one commit; `sadopt migrate state` changes them together"));
        }
        let prefix = repository.unit(&env).map_or("", |unit| unit.variable_prefix());
        Ok(Self {
            variables: variables(cx, &env, &cluster, values.as_ref(), &keys, prefix)?,
            stored,
            fingerprint: repository.fingerprint(&env)?,
            env,
            cluster,
            _values: values,
        })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in PROVIDER_OVERRIDES {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn target(&self) -> Target {
        Target::of_cluster(&self.env, &self.cluster)
    }

    /// The repository, unless it has changed since Terraform was given its values.
    pub fn reopen(&self, cx: &Invocation<'_>, access: Access) -> Result<Repository> {
        let repository = open_repository_or_unit(cx, access)?;
        if repository.fingerprint(&self.env)? != self.fingerprint {
            let error =
                miette!("the repository has changed since the plan began, so nothing was applied");
            return Err(error.hint("run the command again"));
        }
        Ok(repository)
    }
}

/// The values of `env` in clear: in a file for Terraform, and for sadopt itself.
fn hand_over_values(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
) -> Result<(PrivateFile, StoredValues)> {
    let decrypted = repository.values_file(env)?.decrypt(&cx.keyring)?;
    // sadopt's module reads this comment, and stops if it is another environment's.
    let comment = format!("# sadopt exec: {env}\n");
    let text =
        [comment.as_bytes(), decrypted.clear_yaml_for(env, &repository.bindings).expose()].concat();
    let file = PrivateFile::new(&text.into(), &format!("{env}-values")).into_diagnostic();
    Ok((file.context("cannot hand over the values")?, decrypted.stored(env)?))
}

fn variables(
    cx: &Invocation<'_>,
    env: &EnvName,
    cluster: &VerifiedCluster,
    values: Option<&PrivateFile>,
    keys: &TerraformKeys,
    prefix: &str,
) -> Result<Vec<(String, OsString)>> {
    let mut variables = Vec::new();
    let mut set = |name: &str, value: &OsStr| variables.push((name.to_owned(), value.to_owned()));
    set("SADOPT_ENV", env.as_str().as_ref());
    if !keys.passphrases().is_empty() {
        let own = env::var("TF_ENCRYPTION").unwrap_or_default();
        // Under another `sadopt exec`, they are there already.
        let providers = key_providers(keys);
        set("TF_ENCRYPTION", format!("{}\n{providers}", own.replace(&providers, "")).as_ref());
    }
    if let Some(program) = cx.global.tf_path() {
        set("TG_TF_PATH", from_any_folder(cx, program).as_ref());
    }
    // In a Pod there is no context, and the provider finds the service account by itself.
    let context = cluster.identity().observed.context.as_deref();
    if let Some(context) = context {
        let paths = Kubeconfig::shared_paths(cx.global.kubeconfig.as_deref())?;
        let paths = env::join_paths(paths).into_diagnostic()?;
        set("KUBECONFIG", &paths);
        set("KUBE_CONFIG_PATHS", &paths);
        set("KUBE_CTX", context.as_ref());
    }
    // Terragrunt reads each under its own name; a plain root module can only read TF_VAR_ ones.
    let mut set_input = |name: &str, variable: &str, value: &OsStr| {
        set(name, value);
        set(&format!("TF_VAR_{prefix}{variable}"), value);
    };
    set_input("KUBE_CONTEXT", "kube_context", context.unwrap_or_default().as_ref());
    if let Some(values) = values {
        set_input("INFRA_SECRET_VALUES_FILE", "secret_values_file", values.path().as_ref());
    }
    for name in ["DOCKER_REGISTRY_USERNAME", "DOCKER_REGISTRY_PASSWORD"] {
        if let Some(value) = env::var_os(name) {
            set_input(name, &name.to_lowercase(), &value);
        }
    }
    Ok(variables)
}
