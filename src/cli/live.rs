//! Where live Secrets come from: the environment's own cluster, or a dump.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::error::Context;
use super::invocation::input_name;
use super::{Error, Invocation, Result};
use crate::adopt::{Selector, Sighting, check_dump, listed};
use crate::cluster::{Cluster, Kubeconfig, Secret, SecretRef, read_dump};
use crate::repo::{Binding, EnvName, Origin};
use crate::threads::concurrently;

pub type Secrets = BTreeMap<SecretRef, Secret>;

/// Secrets, or the way to them.
pub enum Live {
    Cluster(Box<Connection>),
    Dump { name: String, secrets: Secrets },
}

/// What a selector found.
#[derive(Default)]
pub struct Selection {
    pub secrets: Secrets,
    /// Helm's release records, which are large and never adopted, and so are only named.
    pub release_records: Vec<SecretRef>,
    /// What the user's rights hid, each a phrase that can follow "could not see".
    pub unseen: Vec<String>,
}

impl Selection {
    /// Warns of what was out of sight, and fails if any part of `selector` found nothing.
    pub fn require_all(
        &self,
        cx: &Invocation<'_>,
        selector: &Selector,
        place: &Place,
    ) -> Result<()> {
        self.unseen.iter().for_each(|part| cx.ui.warn(format!("could not see {part}")));
        let found: BTreeSet<_> = self.secrets.keys().chain(&self.release_records).collect();
        let failure = match selector.require_matches(&found, "Secret") {
            Ok(()) if found.is_empty() => Error::new("found no object of kind Secret to select"),
            Ok(()) => return Ok(()),
            Err(error) => error.into(),
        };
        Err(failure.hint(format!("this was searched: {place}")))
    }
}

/// A cluster that has not been identified yet.
pub struct Connection {
    pub cluster: Cluster,
    context: Option<String>,
    env: EnvName,
    binding: Binding,
}

/// What a report says of where its Secrets came from.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub environment: EnvName,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dump: Option<String>,
    #[serde(skip)]
    pub sighting: Option<Sighting>,
}

impl Place {
    /// The repository alone.
    pub fn offline(env: &EnvName) -> Self {
        Self { environment: env.clone(), context: None, server: None, dump: None, sighting: None }
    }

    /// What a backup made here records.
    pub fn origin(&self, command: &str) -> Origin {
        Origin {
            command: command.to_owned(),
            environment: self.environment.clone(),
            context: self.context.clone(),
            server: self.server.clone(),
            cluster: self.sighting.as_ref().and_then(|sighting| sighting.cluster.clone()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Environment `{}`", self.environment)?;
        let parts = [("context", &self.context), ("server", &self.server), ("dump", &self.dump)];
        (parts.into_iter().filter_map(|(label, name)| Some((label, name.as_ref()?))))
            .try_for_each(|(label, name)| write!(f, ", {label} `{name}`"))
    }
}

impl Invocation<'_> {
    /// Reads the dump that `--from` names, if it names one.
    pub fn dump(&self, path: Option<&Path>) -> Result<Option<Live>> {
        let read = |path| {
            let name = input_name(path);
            let secrets =
                read_dump(self.read_input(path)?).context(format!("cannot use {name}"))?;
            Ok(Live::Dump { name, secrets: by_reference(secrets) })
        };
        path.map(read).transpose()
    }

    /// The `dump`, or else the environment's cluster.
    pub fn live(&self, dump: Option<Live>, env: &EnvName, binding: Binding) -> Result<Live> {
        if let Some(Live::Dump { secrets, .. }) = &dump
            && !self.global.trust_cluster
        {
            check_dump(env, &binding, secrets)?;
        }
        dump.map_or_else(|| Ok(Live::Cluster(self.connect(env, binding)?.into())), Ok)
    }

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
            let is_stale = binding.context.as_ref() == Some(&context)
                && !kubeconfig.context_names().contains(&&*context);
            let cluster = Cluster::connect(&kubeconfig, &context, timeout).map_err(|error| match is_stale {
                true => Error::from(error).hint(format!("that is `environments.{env}.context` in sadopt.yaml; --context overrides it")),
                false => error.into(),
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
    pub fn checked<T: Send>(
        &self,
        cx: &Invocation<'_>,
        read: impl FnOnce(&Cluster) -> Result<T> + Send,
    ) -> Result<(Place, T)> {
        let (place, found) = concurrently(|| self.identify(cx), || read(&self.cluster));
        Ok((place?, found?))
    }

    /// Fails unless this is the environment's cluster.
    pub fn identify(&self, cx: &Invocation<'_>) -> Result<Place> {
        let sighting = Sighting {
            context: self.context.clone(),
            server: self.cluster.server().to_string(),
            cluster: self.cluster.identity()?,
            trusted: cx.global.trust_cluster,
        };
        // One at a time, since this user may be allowed to read only some of them.
        let witnesses =
            (self.binding.witnesses.keys().filter(|_| sighting.needs_witnesses(&self.binding)))
                .filter_map(|secret| {
                    self.cluster.get_secrets(std::slice::from_ref(secret), &|_| {}).ok()
                });
        sighting.check_binding(&self.env, &self.binding, &witnesses.flatten().collect())?;
        if let Some(recorded) =
            self.binding.server.as_ref().filter(|recorded| **recorded != sighting.server)
            && self.context.is_some()
        {
            cx.ui.warn(format!(
                "{} was bound at {recorded}, and {} answers as the same cluster; a clone made from an etcd snapshot would too",
                self.env, sighting.server
            ));
        }
        Ok(Place {
            context: sighting.context.clone(),
            server: Some(sighting.server.clone()),
            sighting: Some(sighting),
            ..Place::offline(&self.env)
        })
    }

    /// Those of `wanted` that exist.
    pub fn get(&self, cx: &Invocation<'_>, wanted: &[SecretRef]) -> Result<(Place, Secrets)> {
        self.checked(cx, |cluster| {
            let progress = cx.ui.progress(READING);
            Ok(cluster.get_secrets(wanted, &|count| progress.inc(count as u64))?)
        })
    }

    /// The selected Secrets.
    pub fn select(&self, cx: &Invocation<'_>, selector: &Selector) -> Result<(Place, Selection)> {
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

const READING: &str = "Reading Secrets";

impl Live {
    /// Those of `wanted` that exist, and perhaps others.
    pub fn get(
        self,
        cx: &Invocation<'_>,
        env: &EnvName,
        wanted: &[SecretRef],
    ) -> Result<(Place, Secrets)> {
        match self {
            Self::Cluster(connection) => connection.get(cx, wanted),
            Self::Dump { name, secrets } => {
                Ok((Place { dump: Some(name), ..Place::offline(env) }, secrets))
            }
        }
    }

    /// The selected Secrets.
    pub fn select(
        self,
        cx: &Invocation<'_>,
        env: &EnvName,
        selector: &Selector,
    ) -> Result<(Place, Selection)> {
        if let Self::Cluster(connection) = self {
            return connection.select(cx, selector);
        }
        let (place, mut secrets) = self.get(cx, env, &[])?;
        secrets.retain(|_, secret| selector.selects(secret));
        Ok((place, Selection { secrets, ..Selection::default() }))
    }
}

pub fn by_reference(secrets: Vec<Secret>) -> Secrets {
    secrets.into_iter().map(|secret| (secret.reference.clone(), secret)).collect()
}
