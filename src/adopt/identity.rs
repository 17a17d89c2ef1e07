//! Decides whether the cluster that answered is the right one.

use miette::Diagnostic;

use crate::model::{ClusterId, EnvName, SecretRef, Secrets};
use crate::repo::{Binding, Config};

/// The wrong cluster, or one that cannot be told from it.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum IdentityError {
    #[error(
        "environment {env} is bound to cluster {bound}, but {server} is cluster {found}; pass the \
         right --context or, if the cluster was rebuilt, remove `cluster` and `witnesses` from \
         sadopt.yaml"
    )]
    OtherThanBound { env: EnvName, bound: ClusterId, server: String, found: ClusterId },
    #[error(
        "the backup is of cluster {saved}, but {server} is cluster {found}; pass the right \
         --context"
    )]
    OtherThanBackup { saved: ClusterId, server: String, found: ClusterId },
    #[error(
        "cannot tell that {server} is the cluster of {of}: there is no kube-system UID to \
         compare, and no Secret has its recorded UID; check the context, then pass --trust-cluster"
    )]
    Unproven { of: String, server: String },
    #[error(
        "{secret} in the dump is not the object that {env} recorded, so the dump may be of \
         another cluster; if the Secret was re-created, pass --trust-cluster"
    )]
    OtherDump { env: EnvName, secret: SecretRef },
    #[error(
        "this is the cluster of {other}, and {env} has none on record yet; pass the right \
         --context or, if they share it, set `environments.{env}.cluster: {cluster}` in \
         sadopt.yaml"
    )]
    OfAnother { env: EnvName, other: EnvName, cluster: ClusterId },
}

/// What a connection showed of the cluster.
#[derive(Clone, Debug)]
pub struct ObservedCluster {
    /// The kubeconfig context. There is none inside a Pod.
    pub context: Option<String>,
    /// The API server's address.
    pub server: String,
    /// The UID of `kube-system`, if the user may read it.
    pub cluster: Option<ClusterId>,
    /// The user vouches for the cluster where nothing else can.
    pub trusted: bool,
}

impl ObservedCluster {
    /// Whether only the binding's witnesses can identify the cluster.
    pub fn needs_witnesses(&self, binding: &Binding) -> bool {
        binding.cluster.is_none() || self.cluster.is_none()
    }

    /// Checks the cluster against an environment's binding. `live` holds the witnesses found.
    pub fn check_binding(
        &self,
        env: &EnvName,
        binding: &Binding,
        live: &Secrets,
    ) -> Result<(), IdentityError> {
        match (&binding.cluster, &self.cluster) {
            (Some(bound), Some(found)) if bound != found => Err(IdentityError::OtherThanBound {
                env: env.clone(),
                bound: bound.clone(),
                server: self.server.clone(),
                found: found.clone(),
            }),
            (Some(_), Some(_)) => Ok(()),
            (None, _) if binding.witnesses.is_empty() => Ok(()),
            _ => {
                let attests = |(secret, uid): (_, &String)| uid_of(live, secret) == Some(uid);
                self.require(binding.witnesses.iter().any(attests), format!("environment {env}"))
            }
        }
    }

    /// The environment that has this cluster while `env` has none, which is what a wrong
    /// `--context` looks like.
    pub fn other_env_on_cluster<'a>(
        &self,
        env: &EnvName,
        config: &'a Config,
    ) -> Option<&'a EnvName> {
        let is_bound = config.environments.get(env).is_some_and(|own| own.cluster.is_some());
        config.environment_on(self.cluster.as_ref().filter(|_| !is_bound)?)
    }

    /// Refuses the cluster if it has a [`Self::other_env_on_cluster`].
    pub fn check_unclaimed(&self, env: &EnvName, config: &Config) -> Result<(), IdentityError> {
        match self.other_env_on_cluster(env, config).cloned().zip(self.cluster.clone()) {
            Some((other, cluster)) => {
                Err(IdentityError::OfAnother { env: env.clone(), other, cluster })
            }
            None => Ok(()),
        }
    }

    /// Checks the cluster against the one that a backup was made of.
    pub fn check_backup(
        &self,
        cluster: Option<&ClusterId>,
        saved: &Secrets,
        live: &Secrets,
    ) -> Result<(), IdentityError> {
        match (cluster, &self.cluster) {
            (Some(saved), Some(found)) if saved != found => Err(IdentityError::OtherThanBackup {
                saved: saved.clone(),
                server: self.server.clone(),
                found: found.clone(),
            }),
            (Some(_), Some(_)) => Ok(()),
            _ => {
                let mut uids = saved
                    .keys()
                    .filter_map(|secret| uid_of(saved, secret).zip(uid_of(live, secret)));
                let is_same = uids.any(|(saved, live)| saved == live);
                // A dump of deleted Secrets can prove nothing, and overwrites nothing.
                let is_harmless = live.is_empty() && cluster.is_none();
                self.require(is_same || is_harmless, "the backup".to_owned())
            }
        }
    }

    /// The binding after a capture of `secrets` from this cluster, which has passed the check.
    pub fn bind(&self, binding: &Binding, secrets: &Secrets) -> Binding {
        let mut witnesses = binding.witnesses.clone();
        for (secret, uid) in &mut witnesses {
            *uid = uid_of(secrets, secret).unwrap_or(uid).clone();
        }
        let has_witness = witnesses.keys().any(|secret| secrets.contains_key(secret));
        if witnesses.is_empty() || (self.trusted && !has_witness) {
            let first = secrets.values().next();
            witnesses.extend(
                first.and_then(|secret| {
                    Some((secret.reference.clone(), secret.metadata.uid.clone()?))
                }),
            );
        }
        Binding {
            context: binding.context.clone().or_else(|| self.context.clone()),
            server: binding.server.clone().or_else(|| Some(self.server.clone())),
            cluster: binding.cluster.clone().or_else(|| self.cluster.clone()),
            witnesses,
        }
    }

    fn require(&self, proven: bool, of: String) -> Result<(), IdentityError> {
        let server = self.server.clone();
        (proven || self.trusted).then_some(()).ok_or(IdentityError::Unproven { of, server })
    }
}

/// Refuses a dump in which a witness of the environment is another object, and none is the same.
pub fn check_dump(env: &EnvName, binding: &Binding, dump: &Secrets) -> Result<(), IdentityError> {
    let seen = binding
        .witnesses
        .iter()
        .filter_map(|(secret, uid)| Some((secret, uid_of(dump, secret)? == uid)));
    match seen.max_by_key(|(_, is_same)| *is_same) {
        Some((secret, false)) => {
            Err(IdentityError::OtherDump { env: env.clone(), secret: secret.clone() })
        }
        _ => Ok(()),
    }
}

fn uid_of<'a>(secrets: &'a Secrets, secret: &SecretRef) -> Option<&'a String> {
    secrets.get(secret)?.metadata.uid.as_ref()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::model::Secret;

    fn observed(cluster: Option<&str>, trusted: bool) -> ObservedCluster {
        let cluster = cluster.map(|id| id.parse().unwrap());
        ObservedCluster { context: None, server: "s".into(), cluster, trusted }
    }

    fn with_uid(uid: &str) -> Secrets {
        let secret = Secret::example(json!({"metadata": {"uid": uid}}));
        [(secret.reference.clone(), secret)].into()
    }

    #[test]
    fn a_binding_is_proven_by_the_cluster_or_a_witness() {
        let binding = observed(Some("a"), false).bind(&Binding::default(), &with_uid("1"));
        let passes = |seen: ObservedCluster, uid| {
            seen.check_binding(&"e".parse().unwrap(), &binding, &with_uid(uid)).is_ok()
        };
        assert!(passes(observed(Some("a"), false), "2"));
        assert!(passes(observed(None, false), "1"));
        assert!(passes(observed(None, true), "2"));
        assert!(!passes(observed(None, false), "2"));
        assert!(!passes(observed(Some("b"), true), "1"));
    }

    #[test]
    fn a_plain_backup_is_refused_where_the_live_secret_is_another_object() {
        let check = |live| observed(Some("a"), false).check_backup(None, &with_uid("1"), &live);
        assert!(check(with_uid("1")).is_ok());
        assert!(check(BTreeMap::new()).is_ok());
        assert!(check(with_uid("2")).is_err());
    }
}
