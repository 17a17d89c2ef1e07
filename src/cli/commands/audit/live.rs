//! What the cluster adds to an audit, as far as it can be reached and read.

use std::collections::BTreeSet;

use crate::adopt::listed;
use crate::cli::{Invocation, Result, Target, connect, describe, has_context};
use crate::cluster::{Listing, Need, Purpose, Query, Reference, Usage, User, VerifiedCluster};
use crate::model::{Entries, EnvName, Namespace, SecretRef, Secrets, by_reference};
use crate::repo::Repository;
use crate::threads::concurrently;

pub struct LiveFacts {
    pub target: Target,
    pub secrets: Secrets,
    /// Only those to Secrets that are in `secrets` or are known not to exist.
    pub references: Vec<(User, Reference)>,
    /// Phrases that can follow "Not checked:".
    pub left_out: Vec<String>,
}

impl LiveFacts {
    /// The facts of the `asked` namespaces, or of all. A failure only leaves them out.
    pub fn read(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        asked: &[Namespace],
        is_offline: bool,
    ) -> Self {
        let read = || {
            let cluster = connect(cx, repository, env, Purpose::Use)?;
            Self::of_cluster(&cluster, repository, env, entries, asked)
        };
        let reason = if is_offline {
            "because of --offline".to_owned()
        } else if !has_context(cx, repository, env) {
            format!("since there is no context for `{env}`")
        } else {
            match read() {
                Ok(facts) => return facts,
                Err(error) => format!("since the cluster could not be read: {}", describe(error)),
            }
        };
        Self {
            target: Target::offline(env),
            secrets: Secrets::new(),
            references: Vec::new(),
            left_out: vec![format!("live Secrets and workloads, {reason}")],
        }
    }

    fn of_cluster(
        cluster: &VerifiedCluster,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        asked: &[Namespace],
    ) -> Result<Self> {
        let declared =
            BTreeSet::from_iter(entries.iter().map(|entry| entry.secret.namespace.clone()));
        let (declared, mut left_out) = (Vec::from_iter(declared), Vec::new());
        let id = repository.binding(env).cluster;
        let mut bindings = repository.bindings.iter();
        let neighbour = bindings
            .find(|(other, binding)| *other != env && id.is_some() && binding.cluster == id);
        let namespaces = match neighbour {
            _ if !asked.is_empty() => Some(asked),
            Some((other, _)) => {
                left_out
                    .push(format!("namespaces with no entry, since `{other}` shares the cluster"));
                Some(&declared[..])
            }
            None => None,
        };

        let query = Query { namespaces: namespaces.map(<[_]>::to_vec), label_selector: None };
        let (listing, usage) = concurrently(
            || cluster.list_secrets(&query, &|_| ()),
            || read_usage(cluster, namespaces, &declared),
        );
        let (Listing { secrets, unseen }, Usage { mut references, unseen: unseen_users, .. }) =
            (listing?, usage?);
        references.extend(password_references(repository, env));

        // A user who may not list Secrets may still get them by name.
        let mut secrets = by_reference(secrets);
        let is_settled = |secret: &SecretRef| {
            let is_listed = namespaces.is_none_or(|all| all.contains(&secret.namespace));
            secrets.contains_key(secret)
                || (is_listed && unseen.is_empty())
                || (!is_listed && !asked.is_empty())
        };
        let named = entries
            .iter()
            .map(|entry| &entry.secret)
            .chain(references.iter().map(|(_, to)| &to.secret));
        let wanted = BTreeSet::from_iter(named.filter(|secret| !is_settled(secret)).cloned());
        let forbidden = get_by_name(cluster, &Vec::from_iter(wanted), &mut secrets)?;
        references.retain(|(_, reference)| !forbidden.contains(&reference.secret));

        left_out.extend(unseen.into_iter().chain(unseen_users));
        if !forbidden.is_empty() {
            left_out.push(format!("{}, which you may not read", listed(forbidden)));
        }
        Ok(Self { target: Target::of_cluster(env, cluster), secrets, references, left_out })
    }
}

/// A user who may not list across the cluster may still do so in the `declared` namespaces.
fn read_usage(
    cluster: &VerifiedCluster,
    namespaces: Option<&[Namespace]>,
    declared: &[Namespace],
) -> Result<Usage> {
    let mut usage = cluster.secret_users(namespaces)?;
    if namespaces.is_none() && !usage.unseen.is_empty() {
        let of_declared = cluster.secret_users(Some(declared))?;
        usage.references.extend(of_declared.references);
        usage.unseen = of_declared.unseen;
        usage.unseen.push("some workloads in namespaces with no entry".to_owned());
    }
    Ok(usage)
}

fn password_references(
    repository: &Repository,
    env: &EnvName,
) -> impl Iterator<Item = (User, Reference)> {
    repository.inventory.password_sources(env).into_iter().map(|source| {
        let reference = Reference {
            secret: source.secret,
            keys: Vec::from_iter(source.key),
            need: Need::Required,
        };
        (User { kind: "passwordSource", name: source.user }, reference)
    })
}

/// Adds those of `wanted` that exist to `secrets`, and returns those that the user may not read.
fn get_by_name(
    cluster: &VerifiedCluster,
    wanted: &[SecretRef],
    secrets: &mut Secrets,
) -> Result<BTreeSet<SecretRef>> {
    let (mut batches, mut forbidden) = (vec![wanted], BTreeSet::new());
    while let Some(batch) = batches.pop() {
        match (cluster.get_secrets(batch, &|_| ()), batch) {
            (Err(error), [only]) if error.is_forbidden() => _ = forbidden.insert(only.clone()),
            // One forbidden name fails a whole batch.
            (Err(error), _) if error.is_forbidden() => {
                batches.extend(batch.chunks(batch.len().div_ceil(2)))
            }
            (found, _) => secrets.append(&mut found?),
        }
    }
    Ok(forbidden)
}
