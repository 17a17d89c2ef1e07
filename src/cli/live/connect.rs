//! Reaches an environment's cluster, and makes sure that it is the right one.

use miette::miette;

use crate::adopt::listed;
use crate::cli::{Error, Hint, Invocation, Result};
use crate::cluster;
use crate::cluster::{
    Connection, Evidence, ExpectedCluster, Kubeconfig, KubeconfigError, Purpose, VerifiedCluster,
    VerifyError,
};
use crate::model::EnvName;
use crate::repo::Repository;

/// Connects through the context that was named, or the environment's own, or the only one.
///
/// This may ask for a context, and a credential plugin may ask too. So call it before anything
/// else that may prompt is started beside it, such as decrypting.
pub fn connect(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    purpose: Purpose,
) -> Result<VerifiedCluster> {
    let context = cx.global.context().map(str::to_owned).or(repository.binding(env).context);
    connect_through(cx, repository, env, purpose, context)
}

/// Whether anything names a cluster for `env`. A job that only reviews plans may have no access.
pub fn has_context(cx: &Invocation<'_>, repository: &Repository, env: &EnvName) -> bool {
    let is_named =
        cx.global.in_cluster || cx.global.context().is_some() || cx.global.kubeconfig.is_some();
    is_named
        || match Kubeconfig::load(None) {
            Err(KubeconfigError::NotFound(_)) => false,
            Err(_) => true,
            Ok(kubeconfig) => match repository.binding(env).context {
                Some(context) => kubeconfig.context_names().contains(&context.as_str()),
                None => kubeconfig.context_names().len() == 1,
            },
        }
}

pub fn connect_through(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    purpose: Purpose,
    context: Option<String>,
) -> Result<VerifiedCluster> {
    let (binding, timeout) = (repository.binding(env), cx.global.request_timeout);
    let is_recorded = !cx.global.in_cluster && context.is_some() && context == binding.context;
    // An exported KUBE_CONTEXT outlives the work that it was set for.
    let is_of_another = |name: &&String| {
        repository.bindings.values().any(|other| other.context.as_ref() == Some(name))
    };
    let of_another = context
        .as_ref()
        .filter(|_| !is_recorded && !cx.global.in_cluster)
        .filter(is_of_another)
        .cloned();
    let blame_context = |error: Error| {
        match &binding.context {
        Some(name) if is_recorded => error.hint(format!(
            "`{name}` is `environments.{env}.context` in sadopt.yaml; --context overrides it"
        )),
        Some(name) if let Some(used) = &of_another => miette!("{error}").hint(format!(
"--context or KUBE_CONTEXT says `{used}`, which is another environment's; that of {env} is `{name}`"
)),
_ => error,
    }
    };
    let connection = if cx.global.in_cluster {
        Connection::in_cluster(timeout)?
    } else {
        let kubeconfig = Kubeconfig::load(cx.global.kubeconfig.as_deref())?;
        let context = context.map_or_else(|| choose_context(cx, &kubeconfig, env), Ok)?;
        match Connection::connect(&kubeconfig, &context, timeout) {
            Err(error @ cluster::Error::UnknownContext { .. }) => {
                return Err(blame_context(error.into()));
            }
            connection => connection?,
        }
    };
    cx.ui.detail(format!("Server: {}", connection.server()));

    let (bindings, is_trusted) = (&repository.bindings, cx.global.trust_cluster);
    let cluster = match connection.verify(&ExpectedCluster { env, bindings, purpose, is_trusted }) {
        Err(error @ VerifyError::WrongCluster(_)) => return Err(blame_context(error.into())),
        cluster => cluster?,
    };
    let server = &cluster.identity().observed.server;
    if let Some(recorded) = &binding.server
        && recorded != server
        && !cx.global.in_cluster
        && !matches!(cluster.identity().evidence, Evidence::Rebuilt(_))
    {
        cx.ui.warn(format!(
            "{env} was bound at {recorded}, and {server} answers as the same cluster; a clone \
             made from an etcd snapshot would too"
        ));
    }
    Ok(cluster)
}

fn choose_context(cx: &Invocation<'_>, kubeconfig: &Kubeconfig, env: &EnvName) -> Result<String> {
    let names = kubeconfig.context_names();
    let chosen = match names[..] {
        [only] => Some(only),
        _ => cx.ui.choose(&format!("Which context is {env}?"), names.clone())?,
    };
    chosen.map(str::to_owned).ok_or_else(|| {
        miette!("no context is set for {env}; the kubeconfig has [{}]", listed(&names))
            .hint("pass --context or set KUBE_CONTEXT; the current context is never used")
    })
}
