//! Which environment a command is for, and whether a file that it was given is of that environment.

use miette::Diagnostic;

use crate::cluster::{Evidence, Identity, WrongCluster};
use crate::model::{Binding, Bindings, ClusterId, EnvName, SecretRef, Secrets};
use crate::terraform::{Plan, PlannedSecret};

/// A dump, a backup or a plan that is, or may be, of another environment or cluster.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum WrongEnvironment {
    #[error(
        "{secret} in the dump is not the object that {env} recorded, so the dump may be of another cluster"
    )]
    #[diagnostic(help("if the Secret was re-created, pass --trust-cluster"))]
    Dump { env: EnvName, secret: SecretRef },
    #[error("the dump is of the cluster of {other}, not {env}")]
    #[diagnostic(help("pass --env or, if they share a cluster, --trust-cluster"))]
    DumpOfAnother { env: EnvName, other: EnvName },
    #[error("the plan is for environment {other}, not {env}")]
    #[diagnostic(help("pass --env"))]
    Plan { env: EnvName, other: EnvName },
    #[error("the backup is of cluster {saved}, but {server} is cluster {found}")]
    #[diagnostic(help(
        "pass the right --context or, if the cluster was rebuilt, add the old UID to `former_clusters` in sadopt.yaml"
    ))]
    Backup { saved: ClusterId, server: String, found: ClusterId },
    #[error(
        "the state describes another cluster than {server}: none of its Secrets is there with the same UID"
    )]
    #[diagnostic(help(
        "pass the right --context or, if they were all deleted or created anew, --trust-cluster"
    ))]
    State { server: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Cluster(#[from] WrongCluster),
}

/// The environment that a command with no `--env` can only mean: the only one, the one whose folder
/// it runs in, or the only one that is bound to `context`.
pub fn evident_environment<'a>(
    bindings: &'a Bindings,
    of_folder: Option<&'a EnvName>,
    context: Option<&str>,
) -> Option<&'a EnvName> {
    let only = |fits: Vec<&'a EnvName>| if let [env] = fits[..] { Some(env) } else { None };
    let has_context =
        |env: &&EnvName| context.is_some() && bindings[*env].context.as_deref() == context;
    only(bindings.keys().collect())
        .or(of_folder)
        .or_else(|| only(bindings.keys().filter(has_context).collect()))
}

/// Another environment that has a witness among `uids`, while `env` has none.
fn other_env_with_witness<'a>(
    env: &EnvName,
    bindings: &'a Bindings,
    uids: &[&String],
) -> Option<&'a EnvName> {
    let own = bindings.get(env).cloned().unwrap_or_default();
    let has_witness = |binding: &Binding| binding.has_witness_among(uids.iter().copied());
    if has_witness(&own) {
        return None;
    }
    bindings.keys().find(|other| has_witness(&bindings[*other]))
}

/// Refuses a dump with another environment's witness in it, unless the two share a cluster.
pub fn check_dump_not_foreign(
    env: &EnvName,
    bindings: &Bindings,
    dump: &Secrets,
) -> Result<(), WrongEnvironment> {
    let uids = Vec::from_iter(dump.values().filter_map(|secret| secret.metadata.uid.as_ref()));
    let cluster = |env| bindings.get(env)?.cluster.as_ref();
    match other_env_with_witness(env, bindings, &uids) {
        Some(other) if cluster(env).is_none() || cluster(env) != cluster(other) => {
            Err(WrongEnvironment::DumpOfAnother { env: env.clone(), other: other.clone() })
        }
        _ => Ok(()),
    }
}

/// Also refuses a dump in which a witness of `env` is another object, and none is the same.
pub fn check_dump(
    env: &EnvName,
    bindings: &Bindings,
    dump: &Secrets,
) -> Result<(), WrongEnvironment> {
    let witnesses = bindings.get(env).into_iter().flat_map(|binding| &binding.witnesses);
    let seen = witnesses.filter_map(|(secret, uid)| Some((secret, uid_of(dump, secret)? == uid)));
    match seen.max_by_key(|(_, is_same)| *is_same) {
        Some((secret, false)) => {
            Err(WrongEnvironment::Dump { env: env.clone(), secret: secret.clone() })
        }
        _ => check_dump_not_foreign(env, bindings, dump),
    }
}

/// Refuses a plan that names another environment, or holds only another one's witness.
pub fn check_plan(env: &EnvName, bindings: &Bindings, plan: &Plan) -> Result<(), WrongEnvironment> {
    let uids = Vec::from_iter(
        plan.secrets.iter().filter_map(|planned| planned.before.as_ref()?.uid.as_ref()),
    );
    let named = bindings
        .keys()
        .find(|other| *other != env && plan.environment.as_deref() == Some(other.as_str()));
    match named.or_else(|| other_env_with_witness(env, bindings, &uids)) {
        Some(other) => Err(WrongEnvironment::Plan { env: env.clone(), other: other.clone() }),
        None => Ok(()),
    }
}

/// Refuses to restore the `saved` Secrets of `cluster` into another one, which holds `live`.
pub fn check_backup(
    identity: &Identity,
    binding: &Binding,
    cluster: Option<&ClusterId>,
    saved: &Secrets,
    live: &Secrets,
    is_trusted: bool,
) -> Result<(), WrongEnvironment> {
    let is_former = cluster.is_some_and(|saved| binding.former_clusters.contains(saved));
    let is_rebound = matches!(identity.evidence, Evidence::Rebuilt(_))
        && cluster.is_none_or(|saved| binding.cluster.as_ref().is_none_or(|bound| bound == saved));
    if is_former || is_rebound {
        return Ok(());
    }
    let server = identity.observed.server.clone();
    match (cluster.cloned(), identity.observed.id.clone()) {
        (Some(saved), Some(found)) if saved == found => return Ok(()),
        (Some(saved), Some(found)) => {
            return Err(WrongEnvironment::Backup { saved, server, found });
        }
        _ => {}
    }
    let is_same_object =
        |secret| uid_of(saved, secret).is_some_and(|uid| uid_of(live, secret) == Some(uid));
    // If the backup names no cluster and all its Secrets are gone, it can prove nothing. It is
    // then enough that this is known to be the environment's cluster.
    let only_creates = cluster.is_none() && live.is_empty();
    let is_known = matches!(identity.evidence, Evidence::Bound | Evidence::Configured);
    if is_trusted || saved.keys().any(is_same_object) || (only_creates && is_known) {
        return Ok(());
    }
    Err(WrongCluster::Unproven { of: "the backup".to_owned(), server }.into())
}

/// Refuses a cluster that holds none of the `applied` Secrets. Without an inventory, nothing else ties
/// a unit to its cluster.
pub fn check_state<'a>(
    identity: &Identity,
    applied: impl Iterator<Item = &'a PlannedSecret>,
    live: &Secrets,
) -> Result<(), WrongEnvironment> {
    let mut uids =
        applied.filter_map(|applied| applied.secret.as_ref().zip(applied.uid.as_ref())).peekable();
    if identity.evidence == Evidence::Trusted
        || uids.peek().is_none()
        || uids.any(|(secret, uid)| uid_of(live, secret) == Some(uid))
    {
        return Ok(());
    }
    Err(WrongEnvironment::State { server: identity.observed.server.clone() })
}

fn uid_of<'a>(secrets: &'a Secrets, secret: &SecretRef) -> Option<&'a String> {
    secrets.get(secret)?.metadata.uid.as_ref()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::ObservedCluster;
    use crate::model::{Secret, by_reference};

    fn with_uid(uid: &str) -> Secrets {
        by_reference(vec![Secret::example(json!({"metadata": {"uid": uid}}))])
    }

    #[test]
    fn a_backup_that_names_no_cluster_needs_other_proof() {
        let passes = |evidence, live| {
            let identity = Identity { observed: ObservedCluster::default(), evidence };
            check_backup(&identity, &Binding::default(), None, &with_uid("1"), &live, false).is_ok()
        };
        assert!(
            passes(Evidence::Unclaimed, with_uid("1")) && !passes(Evidence::Bound, with_uid("2"))
        );
        assert!(
            passes(Evidence::Bound, Secrets::new()) && !passes(Evidence::Unclaimed, Secrets::new())
        );
    }

    #[test]
    fn a_dump_with_the_witness_of_another_cluster_is_refused() {
        let passes = |prod| {
            let bindings =
                format!("{{stage: {{cluster: a, witnesses: {{app/db: u}}}}, prod: {prod}}}");
            let bindings = serde_saphyr::from_str(&bindings).unwrap();
            check_dump(&"prod".parse().unwrap(), &bindings, &with_uid("u")).is_ok()
        };
        assert!(passes("{cluster: a}") && !passes("{cluster: b}") && !passes("{}"));
    }
}
