//! Reads live Secrets from the environment's own cluster, or from a dump.

use std::collections::BTreeSet;
use std::path::Path;

use miette::{Context, miette};

use crate::adopt::{Selector, check_dump};
use crate::cli::{Hint, Invocation, Result, Target, Ui, connect, input_name, read_input};
use crate::cluster::{Purpose, VerifiedCluster, read_dump_in};
use crate::model::{EnvName, SecretRef, Secrets, by_reference};
use crate::repo::Repository;
use crate::threads::concurrently;

const READING: &str = "Reading Secrets";

/// What `kubectl get secret` saved, and `--from` names.
pub struct Dump {
    name: String,
    secrets: Secrets,
}

impl Dump {
    /// A Secret that names no namespace is in that of the `selector`, if it has just one.
    pub fn read(path: &Path, selector: &Selector) -> Result<Self> {
        let (name, namespaces) = (input_name(path), selector.namespaces().unwrap_or_default());
        let namespace = namespaces.first().filter(|_| namespaces.len() == 1);
        let secrets =
            read_dump_in(read_input(path)?, namespace).context(format!("cannot use {name}"))?;
        Ok(Self { name, secrets: by_reference(secrets) })
    }
}

/// A source of live Secrets that has been checked to be the environment's.
pub enum LiveSource {
    Cluster(Box<VerifiedCluster>),
    Dump(Dump),
}

impl LiveSource {
    /// The `dump`, or else the environment's cluster.
    pub fn open(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        dump: Option<Dump>,
        purpose: Purpose,
    ) -> Result<Self> {
        let Some(dump) = dump else {
            return Ok(Self::Cluster(connect(cx, repository, env, purpose)?.into()));
        };
        if !cx.global.trust_cluster {
            check_dump(env, &repository.bindings, &dump.secrets)?;
        }
        Ok(Self::Dump(dump))
    }

    pub fn cluster(&self) -> Option<&VerifiedCluster> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            Self::Dump(_) => None,
        }
    }

    pub fn target(&self, env: &EnvName) -> Target {
        match self {
            Self::Cluster(cluster) => Target::of_cluster(env, cluster),
            Self::Dump(dump) => Target::of_dump(env, dump.name.clone()),
        }
    }

    /// Those of `wanted` that exist, and perhaps others.
    pub fn get(self, ui: &Ui, wanted: &[SecretRef]) -> Result<Secrets> {
        match self {
            Self::Cluster(cluster) => get_secrets(ui, &cluster, wanted),
            Self::Dump(dump) => Ok(dump.secrets),
        }
    }

    pub fn select(&self, ui: &Ui, selector: &Selector) -> Result<Selection> {
        match self {
            Self::Cluster(cluster) => select_secrets(ui, cluster, selector),
            Self::Dump(dump) => {
                let selected = dump.secrets.values().filter(|secret| selector.selects(secret));
                Ok(Selection {
                    secrets: by_reference(selected.cloned().collect()),
                    ..Selection::default()
                })
            }
        }
    }
}

/// Those of `wanted` that exist.
pub fn get_secrets(ui: &Ui, cluster: &VerifiedCluster, wanted: &[SecretRef]) -> Result<Secrets> {
    let progress = ui.progress(READING);
    Ok(cluster.get_secrets(wanted, &|count| progress.inc(count as u64))?)
}

pub fn select_secrets(
    ui: &Ui,
    cluster: &VerifiedCluster,
    selector: &Selector,
) -> Result<Selection> {
    let secrets = get_secrets(ui, cluster, &selector.named())?;
    let mut found = Selection { secrets, ..Selection::default() };
    if let Some(query) = selector.query() {
        let progress = ui.progress(READING);
        let (listing, records) = concurrently(
            || cluster.list_secrets(&query, &|count| progress.inc(count as u64)),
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
}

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
    pub fn require_all(&self, ui: &Ui, selector: &Selector, target: &Target) -> Result<()> {
        self.unseen.iter().for_each(|part| ui.warn(format!("could not see {part}")));
        let found: BTreeSet<_> = self.secrets.keys().chain(&self.release_records).collect();
        let failure = match selector.require_matches(&found, "Secret") {
            Ok(()) if found.is_empty() => miette!("found no object of kind Secret to select"),
            Ok(()) => return Ok(()),
            Err(error) => error.into(),
        };
        Err(failure.hint(format!("this was searched: {target}")))
    }
}
