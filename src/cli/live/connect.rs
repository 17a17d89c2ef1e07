//! Reaching an environment's cluster, and reading from it only if it is the right one.

use super::source::Selection;
use crate::adopt::{ObservedCluster, Selector, listed};
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cluster;
use crate::cluster::{Cluster, Kubeconfig};
use crate::model::{EnvName, SecretRef, Secrets, by_reference};
use crate::repo::Binding;
use crate::threads::concurrently;

/// A cluster that has not been identified yet.
pub struct Connection {
    pub cluster: Cluster,
    context: Option<String>,
    env: EnvName,
    binding: Binding,
}

impl Invocation<'_> {
    /// Connects through the context that was named, or the environment's own, or the only one.
    pub fn connect(&self, env: &EnvName, binding: Binding) -> Result<Connection> {
        let named = self.global.context().map(str::to_owned);
        self.connect_through(named.or(binding.context.clone()), env, binding)
    }

    pub fn connect_through(
        &self,
        context: Option<String>,
        env: &EnvName,
        binding: Binding,
    ) -> Result<Connection> {
        let timeout = self.global.request_timeout;
        let (cluster, context) = if self.global.in_cluster {
            (Cluster::in_cluster(timeout)?, None)
        } else {
            let kubeconfig = Kubeconfig::load(self.global.kubeconfig.as_deref())?;
            let context = context.map_or_else(|| self.only_context(&kubeconfig, env), Ok)?;
            let cluster =
                Cluster::connect(&kubeconfig, &context, timeout).map_err(|error| match error {
                    cluster::Error::UnknownContext { .. } => {
                        with_origin(error, Some(&context), env, &binding)
                    }
                    _ => error.into(),
                });
            (cluster?, Some(context))
        };
        self.ui.detail(format!("Server: {}", cluster.server()));
        Ok(Connection { cluster, context, env: env.clone(), binding })
    }

    fn only_context(&self, kubeconfig: &Kubeconfig, env: &EnvName) -> Result<String> {
        let names: Vec<_> = kubeconfig.context_names().into_iter().map(String::from).collect();
        if let [only] = names.as_slice() {
            return Ok(only.clone());
        }
        self.ui.choose(&format!("Which context is {env}?"), names.clone())?.ok_or_else(|| {
            Error::new(format!(
                "no context is set for {env}; the kubeconfig has [{}]",
                listed(&names)
            ))
            .hint("pass --context or set KUBE_CONTEXT; the current context is never used")
        })
    }
}

impl Connection {
    /// Runs `read` while the cluster is identified, and gives its result only for the right one.
    fn checked<T: Send>(
        &self,
        cx: &Invocation<'_>,
        read: impl FnOnce(&Cluster) -> Result<T> + Send,
    ) -> Result<(Target, T)> {
        let (target, found) = concurrently(|| self.identify(cx), || read(&self.cluster));
        Ok((target?, found?))
    }

    /// Fails unless this is the environment's cluster.
    pub fn identify(&self, cx: &Invocation<'_>) -> Result<Target> {
        let observed = ObservedCluster {
            context: self.context.clone(),
            server: self.cluster.server().to_string(),
            cluster: self.cluster.identity()?,
            trusted: cx.global.trust_cluster,
        };
        // One at a time, since this user may be allowed to read only some of them.
        let witnesses =
            (self.binding.witnesses.keys().filter(|_| observed.needs_witnesses(&self.binding)))
                .filter_map(|secret| {
                    self.cluster.get_secrets(std::slice::from_ref(secret), &|_| {}).ok()
                });
        observed
            .check_binding(&self.env, &self.binding, &witnesses.flatten().collect())
            .map_err(|error| with_origin(error, self.context.as_ref(), &self.env, &self.binding))?;
        if let Some(recorded) =
            self.binding.server.as_ref().filter(|recorded| **recorded != observed.server)
            && self.context.is_some()
        {
            cx.ui.warn(format!(
                "{} was bound at {recorded}, and {} answers as the same cluster; a clone made \
                 from an etcd snapshot would too",
                self.env, observed.server
            ));
        }
        Ok(Target::of_cluster(&self.env, observed))
    }

    /// Those of `wanted` that exist.
    pub fn get(&self, cx: &Invocation<'_>, wanted: &[SecretRef]) -> Result<(Target, Secrets)> {
        self.checked(cx, |cluster| {
            let progress = cx.ui.progress(READING);
            Ok(cluster.get_secrets(wanted, &|count| progress.inc(count as u64))?)
        })
    }

    /// The selected Secrets.
    pub fn select(&self, cx: &Invocation<'_>, selector: &Selector) -> Result<(Target, Selection)> {
        self.checked(cx, |cluster| {
            let progress = cx.ui.progress(READING);
            let advance = |count| progress.inc(count as u64);
            let mut found = Selection {
                secrets: cluster.get_secrets(&selector.named(), &advance)?,
                ..Selection::default()
            };
            if let Some(query) = selector.query() {
                let (listing, records) = concurrently(
                    || cluster.list_secrets(&query, &advance),
                    || cluster.release_records(&query),
                );
                let listing = listing?;
                found.secrets.append(&mut by_reference(listing.secrets));
                (found.release_records, found.unseen) = (records?, listing.unseen);
            }
            found.secrets.retain(|_, secret| selector.selects(secret));
            found
                .release_records
                .retain(|record| selector.matches(record) && !found.secrets.contains_key(record));
            Ok(found)
        })
    }
}

/// Points to sadopt.yaml if the `context` at fault is the one recorded there.
fn with_origin(
    error: impl Into<Error>,
    context: Option<&String>,
    env: &EnvName,
    binding: &Binding,
) -> Error {
    match binding.context.as_ref().filter(|recorded| context == Some(recorded)) {
        Some(name) => error.into().hint(format!(
            "`{name}` is `environments.{env}.context` in sadopt.yaml; --context overrides it"
        )),
        None => error.into(),
    }
}

const READING: &str = "Reading Secrets";
