//! Decides whether the cluster that answered is the environment's own.

use std::collections::BTreeMap;

use miette::Diagnostic;

use crate::model::{Binding, Bindings, ClusterId, EnvName, SecretRef, Secrets};

/// The wrong cluster, or one that cannot be told from it.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum WrongCluster {
    #[error("environment {env} is bound to cluster {bound}, but {server} is cluster {found}")]
    #[diagnostic(help(
        "pass the right --context or, if the cluster was rebuilt, run `sadopt apply --rebind`"
    ))]
    NotTheBoundOne { env: EnvName, bound: ClusterId, server: String, found: ClusterId },
    #[error("this is the cluster of {other}, and nothing shows that {env} shares it")]
    #[diagnostic(help("pass the right --context or, if they share it, {}", match cluster {
        Some(id) => format!("set `environments.{env}.cluster: {id}` in sadopt.yaml"),
        None => format!("copy the lines of {other} in sadopt.yaml to {env}"),
    }))]
    OfAnotherEnvironment { env: EnvName, other: EnvName, cluster: Option<ClusterId> },
    #[error(
        "cannot tell that {server} is the cluster of {of}: there is no kube-system UID to \
         compare, and no Secret has its recorded UID"
    )]
    #[diagnostic(help("check the context, then pass --trust-cluster"))]
    Unproven { of: String, server: String },
}

/// What a connection showed of the cluster.
#[derive(Clone, Debug, Default)]
pub struct ObservedCluster {
    /// The kubeconfig context. There is none inside a Pod.
    pub context: Option<String>,
    pub server: String,
    /// The UID of `kube-system`, if the user may read it.
    pub id: Option<ClusterId>,
    /// The UIDs of those witnesses that had to be read, and could be.
    pub witnesses: BTreeMap<SecretRef, String>,
}

impl ObservedCluster {
    /// Whether this is the cluster that `binding` names. `None` if nothing proves it either way.
    fn is_bound_by(&self, binding: &Binding) -> Option<bool> {
        match (&binding.cluster, &self.id) {
            (Some(bound), Some(found)) => Some(bound == found),
            _ => binding.has_witness_among(self.witnesses.values()).then_some(true),
        }
    }

    /// Whether it was reached through the context, or at the address, that `binding` records.
    fn is_reached_by(&self, binding: &Binding) -> bool {
        (binding.context.is_some() && binding.context == self.context)
            || binding.server.as_ref() == Some(&self.server)
    }
}

/// Why a cluster was accepted for an environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It is the one that the environment is bound to.
    Bound,
    /// The user passed `--trust-cluster`.
    Trusted,
    /// The environment is not bound yet, but this is its own context, or it is the only environment.
    Configured,
    /// The environment is not bound yet, and the cluster is no other environment's.
    Unclaimed,
    /// It is this other environment's. Only a capture gets so far, and asks before it binds both.
    SharedWith(EnvName),
    /// The environment has this binding to another cluster, and the user says that it was rebuilt.
    Rebuilt(Box<Binding>),
}

/// What a command wants the cluster for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Use,
    /// To capture from it, which binds the environment to it.
    Bind {
        has_adopted_secrets: bool,
    },
    /// To bind the environment to it in place of a cluster that is gone.
    Rebind,
}

impl Purpose {
    pub fn use_or_rebind(rebinds: bool) -> Self {
        if rebinds { Self::Rebind } else { Self::Use }
    }
}

/// The cluster that a command means to reach.
pub struct ExpectedCluster<'a> {
    pub env: &'a EnvName,
    pub bindings: &'a Bindings,
    pub purpose: Purpose,
    /// The user vouches for the cluster where nothing proves or disproves it.
    pub is_trusted: bool,
}

impl ExpectedCluster<'_> {
    fn binding(&self) -> Binding {
        self.bindings.get(self.env).cloned().unwrap_or_default()
    }

    /// The Secrets to read where the UID of `kube-system`, which is `id`, does not settle it.
    pub(super) fn witnesses_to_read(&self, id: Option<&ClusterId>) -> Vec<&SecretRef> {
        let is_settled = |binding: &Binding| id.is_some() && binding.cluster.is_some();
        if is_settled(&self.binding()) && self.purpose != Purpose::Rebind {
            return Vec::new();
        }
        let unsettled = self.bindings.values().filter(|binding| !is_settled(binding));
        unsettled.flat_map(|binding| binding.witnesses.keys()).collect()
    }

    pub(super) fn check(&self, observed: &ObservedCluster) -> Result<Evidence, WrongCluster> {
        let (env, own, server) = (self.env.clone(), self.binding(), observed.server.clone());
        if self.purpose == Purpose::Rebind
            && own.is_bound()
            && observed.is_bound_by(&own) != Some(true)
        {
            return match self.other_env_for_rebinding(observed) {
                Some(other) => Err(WrongCluster::OfAnotherEnvironment {
                    env,
                    other: other.clone(),
                    cluster: observed.id.clone(),
                }),
                None => Ok(Evidence::Rebuilt(own.into())),
            };
        }
        if let (Some(bound), Some(found)) = (own.cluster.clone(), observed.id.clone())
            && bound != found
        {
            return Err(WrongCluster::NotTheBoundOne { env, bound, server, found });
        }
        if observed.is_bound_by(&own) == Some(true) {
            return Ok(Evidence::Bound);
        }
        if own.is_bound() && !self.is_trusted {
            return Err(WrongCluster::Unproven { of: format!("environment {env}"), server });
        }
        match self.other_env_on_cluster(observed) {
            Some(other) if self.may_share(observed) => Ok(Evidence::SharedWith(other.clone())),
            Some(other) => Err(WrongCluster::OfAnotherEnvironment {
                env,
                other: other.clone(),
                cluster: observed.id.clone(),
            }),
            None if self.is_trusted => Ok(Evidence::Trusted),
            None if observed.is_reached_by(&own) || self.bindings.len() <= 1 => {
                Ok(Evidence::Configured)
            }
            None => Ok(Evidence::Unclaimed),
        }
    }

    /// Another environment whose cluster this is. That is what a wrong `--context` looks like.
    fn other_env_on_cluster(&self, observed: &ObservedCluster) -> Option<&EnvName> {
        let own = self.binding();
        // A context's name or a server's address is weaker evidence than a UID.
        let is_vouched_for = self.is_trusted || (!own.is_bound() && observed.is_reached_by(&own));
        let has_it = |binding: &Binding| {
            let shares_ours = own.cluster.is_some() && binding.cluster == own.cluster;
            let seems_to = !is_vouched_for && observed.is_reached_by(binding);
            !shares_ours && observed.is_bound_by(binding).unwrap_or(seems_to)
        };
        let mut others = self.bindings.iter().filter(|(env, _)| *env != self.env);
        others.find(|(_, binding)| has_it(binding)).map(|(env, _)| env)
    }

    /// Another environment whose cluster this is, or was before it too was rebuilt.
    fn other_env_for_rebinding(&self, observed: &ObservedCluster) -> Option<&EnvName> {
        let own = self.binding();
        let has_it = |binding: &Binding| {
            let mut its_clusters = binding.cluster.iter().chain(&binding.former_clusters);
            let shared_ours = its_clusters.any(|cluster| own.cluster.as_ref() == Some(cluster));
            let is_its_way = observed.is_reached_by(binding) && !observed.is_reached_by(&own);
            !shared_ours && (observed.is_bound_by(binding) == Some(true) || is_its_way)
        };
        let mut others = self.bindings.iter().filter(|(env, _)| *env != self.env);
        others.find(|(_, binding)| has_it(binding)).map(|(env, _)| env)
    }

    /// Environments may share a cluster. So a capture may offer to bind this one there too, unless
    /// its recorded context, or Secrets that it adopted from a dump, point to another cluster.
    fn may_share(&self, observed: &ObservedCluster) -> bool {
        let own = self.binding();
        match self.purpose {
            Purpose::Bind { .. } if own.is_bound() => false,
            Purpose::Bind { .. } if own.context.is_some() => own.context == observed.context,
            Purpose::Bind { has_adopted_secrets } => !has_adopted_secrets,
            Purpose::Use | Purpose::Rebind => false,
        }
    }
}

/// A cluster that has passed [`ExpectedCluster::check`].
#[derive(Clone, Debug)]
pub struct Identity {
    pub observed: ObservedCluster,
    pub evidence: Evidence,
}

impl Identity {
    /// The environment's binding after a capture of `secrets` from this cluster.
    pub fn bind(&self, binding: &Binding, secrets: &Secrets) -> Binding {
        let uid_of = |secret: &SecretRef| secrets.get(secret)?.metadata.uid.clone();
        let mut witnesses = binding.witnesses.clone();
        for (secret, uid) in &mut witnesses {
            *uid = uid_of(secret).unwrap_or_else(|| uid.clone());
        }
        let has_witness = witnesses.keys().any(|secret| secrets.contains_key(secret));
        let needs_witness =
            witnesses.is_empty() || (self.evidence == Evidence::Trusted && !has_witness);
        if needs_witness && let Some(first) = secrets.keys().next() {
            witnesses.extend(uid_of(first).map(|uid| (first.clone(), uid)));
        }
        let ObservedCluster { context, server, id, .. } = self.observed.clone();
        Binding {
            context: binding.context.clone().or(context),
            server: binding.server.clone().or(Some(server)),
            cluster: binding.cluster.clone().or(id),
            witnesses,
            ..binding.clone()
        }
    }

    /// The binding that takes the place of the former one, with one of `secrets` as its witness.
    pub fn bind_anew(&self, secrets: &Secrets) -> Binding {
        let mut binding = Binding::default();
        if let Evidence::Rebuilt(former) = &self.evidence {
            binding.former_clusters =
                former.former_clusters.iter().chain(&former.cluster).cloned().collect();
        }
        self.bind(&binding, secrets)
    }

    /// The old and the new cluster, as a sentence.
    pub fn change_from(&self, former: &Binding) -> String {
        let named = |id: &Option<ClusterId>, server: Option<&String>| {
            let id = id
                .as_ref()
                .map_or("a cluster with no known UID".to_owned(), |id| format!("cluster `{id}`"));
            server.map_or(id.clone(), |server| format!("{id} at `{server}`"))
        };
        let (old, new) = (
            named(&former.cluster, former.server.as_ref()),
            named(&self.observed.id, Some(&self.observed.server)),
        );
        format!("from {old} to {new}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAGE: &str = "stage: {context: a, server: a, cluster: a, witnesses: {app/db: uid-a}}";

    /// Checks `prod` on the cluster `a`. A user who may not read kube-system sees only `witness`.
    fn check(bindings: &str, witness: Option<&str>, purpose: Purpose, is_trusted: bool) -> String {
        let bindings = &serde_saphyr::from_str(&format!("{{{bindings}}}")).unwrap();
        let observed = ObservedCluster {
            context: Some("a".into()),
            server: "a".into(),
            id: witness.is_none().then(|| "a".parse().unwrap()),
            witnesses: witness
                .iter()
                .map(|uid| ("app/db".parse().unwrap(), (*uid).into()))
                .collect(),
        };
        let env = &"prod".parse().unwrap();
        format!("{:?}", ExpectedCluster { env, bindings, purpose, is_trusted }.check(&observed))
    }

    #[test]
    fn a_binding_is_proven_by_the_cluster_or_a_witness() {
        for (prod, witness, is_trusted, expected) in [
            ("{cluster: a}", None, false, "Ok(Bound"),
            ("{cluster: b}", None, true, "Err(NotTheBoundOne"),
            ("{cluster: a, witnesses: {app/db: uid}}", Some("uid"), false, "Ok(Bound"),
            ("{cluster: a, witnesses: {app/db: uid}}", Some("other"), false, "Err(Unproven"),
            ("{cluster: a, witnesses: {app/db: uid}}", Some("other"), true, "Ok(Trusted"),
            ("{}", None, false, "Ok(Configured"),
            ("{}, stage: {}", None, false, "Ok(Unclaimed"),
        ] {
            let outcome = check(&format!("prod: {prod}"), witness, Purpose::Use, is_trusted);
            assert!(outcome.starts_with(expected), "{prod}: {outcome}");
        }
    }

    #[test]
    fn the_cluster_of_another_environment_is_refused() {
        for (prod, stage, witness, is_trusted) in [
            ("{}", STAGE, None, true),
            ("{}", STAGE, Some("uid-a"), true),
            ("{}", STAGE, Some("unreadable"), false),
            ("{cluster: b}", STAGE, Some("uid-a"), true),
            ("{}", "stage: {context: a}", None, false),
        ] {
            let outcome =
                check(&format!("prod: {prod}, {stage}"), witness, Purpose::Use, is_trusted);
            assert!(outcome.starts_with("Err(OfAnotherEnvironment"), "{prod} {stage}: {outcome}");
        }
    }

    #[test]
    fn a_capture_offers_to_share_a_cluster_unless_something_points_elsewhere() {
        let offers = |prod: &str, has_adopted_secrets| {
            let purpose = Purpose::Bind { has_adopted_secrets };
            check(&format!("prod: {prod}, {STAGE}"), None, purpose, false).contains("SharedWith")
        };
        assert!(offers("{}", false) && offers("{context: a}", true));
        assert!(!offers("{}", true) && !offers("{context: b}", false));
    }
}
