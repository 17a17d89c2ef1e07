//! The way to a cluster: a [`Connection`] can only be verified, and the [`VerifiedCluster`] that
//! this gives is the only type that reads or writes Secrets.

use std::collections::BTreeMap;
use std::time::Duration;

use miette::Diagnostic;
use tokio::runtime::{self, Runtime};

use super::api::Api;
use super::connect::ConnectError;
use super::connect::kubeconfig::{ContextConfig, Kubeconfig};
use super::error::Error;
use super::identity::{ExpectedCluster, Identity, ObservedCluster, WrongCluster};
use super::read::list::{Listing, Query};
use super::read::usage::{Usage, User};
use super::restore::write::{RestoreStep, Restored};
use crate::model::{ClusterId, Namespace, SecretKeyName, SecretRef, Secrets};
use crate::threads::cores;

/// A cluster that has not been identified yet. Every request to it has a deadline.
pub struct Connection {
    /// There is none inside a Pod.
    context: Option<String>,
    api: Api,
    runtime: Runtime,
}

/// A cluster that cannot be identified, or is the wrong one.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum VerifyError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Request(#[from] Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    WrongCluster(#[from] WrongCluster),
}

impl Connection {
    /// Prepares to use `context`, running its credential plugin. It sends nothing yet.
    pub fn connect(
        kubeconfig: &Kubeconfig,
        context: &str,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let access = kubeconfig.access(context).ok_or_else(|| Error::UnknownContext {
            context: context.to_owned(),
            known: kubeconfig.context_names().into_iter().map(str::to_owned).collect(),
        })?;
        Self::open(Some(context), access, timeout)
    }

    /// Prepares to use the service account of the Pod that this runs in.
    pub fn in_cluster(timeout: Duration) -> Result<Self, Error> {
        Self::open(None, ContextConfig::in_cluster(), timeout)
    }

    fn open(
        named: Option<&str>,
        access: Result<ContextConfig, ConnectError>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let context = named.unwrap_or("in-cluster");
        let opened = access.and_then(|access| {
            // Its other threads parse pages, so more of them than cores would only cost memory.
            let runtime = runtime::Builder::new_current_thread()
                .max_blocking_threads(cores())
                .enable_all()
                .build();
            let runtime = runtime.map_err(|error| ConnectError::System(error.to_string()))?;
            let api = runtime.block_on(Api::open(context, access, timeout))?;
            Ok(Self { context: named.map(str::to_owned), api, runtime })
        });
        opened.map_err(|problem| Error::Connect { context: context.to_owned(), problem })
    }

    pub fn server(&self) -> &str {
        &self.api.server
    }

    /// The UID of `kube-system`, or `None` if the user may not read it.
    pub fn cluster_id(&self) -> Result<Option<ClusterId>, Error> {
        self.runtime.block_on(self.api.identity())
    }

    /// Identifies the cluster, and fails unless it is the `expected` one.
    pub fn verify(self, expected: &ExpectedCluster<'_>) -> Result<VerifiedCluster, VerifyError> {
        let id = self.cluster_id()?;
        let Self { context, api, runtime } = self;
        let mut witnesses = BTreeMap::new();
        for witness in expected.witnesses_to_read(id.as_ref()) {
            // The user may be allowed to read only some of them.
            match runtime.block_on(api.get_secret(witness)) {
                Err(error) if error.is_forbidden() => {}
                secret => witnesses.extend(
                    secret?.and_then(|secret| Some((secret.reference, secret.metadata.uid?))),
                ),
            }
        }
        let observed = ObservedCluster { context, server: api.server.clone(), id, witnesses };
        let identity = Identity { evidence: expected.check(&observed)?, observed };
        Ok(VerifiedCluster { identity, api, runtime })
    }
}

/// The cluster of one environment.
pub struct VerifiedCluster {
    identity: Identity,
    api: Api,
    runtime: Runtime,
}

impl VerifiedCluster {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Reads Secrets by name. One that is not in the result does not exist; one that may not be
    /// read is an error. `progress` is told how many more have been settled.
    pub fn get_secrets(
        &self,
        references: &[SecretRef],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Secrets, Error> {
        self.runtime.block_on(self.api.get_secrets(references, progress))
    }

    /// Finds the Secrets that the user may read, except Helm's release records, which are large.
    /// `progress` is told how many more have arrived.
    pub fn list_secrets(
        &self,
        query: &Query,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Listing, Error> {
        self.runtime.block_on(self.api.list_secrets(query, progress))
    }

    /// Names the release records that [`Self::list_secrets`] leaves out, as far as the user may
    /// list them, without downloading their data.
    pub fn release_records(&self, query: &Query) -> Result<Vec<SecretRef>, Error> {
        self.runtime.block_on(self.api.release_records(query))
    }

    /// Finds what uses each Secret, in these namespaces or in all.
    pub fn secret_users(&self, namespaces: Option<&[Namespace]>) -> Result<Usage, Error> {
        self.runtime.block_on(self.api.secret_users(namespaces))
    }

    pub fn missing_namespaces(&self, namespaces: &[Namespace]) -> Result<Vec<Namespace>, Error> {
        self.runtime.block_on(self.api.missing_namespaces(namespaces))
    }

    pub fn remove_last_applied(&self, secret: &SecretRef) -> Result<(), Error> {
        self.runtime.block_on(self.api.remove_last_applied(secret))
    }

    pub fn empty_values(&self, secret: &SecretRef, keys: &[SecretKeyName]) -> Result<(), Error> {
        self.runtime.block_on(self.api.empty_values(secret, keys))
    }

    pub fn restart(&self, namespace: &Namespace, workload: &User) -> Result<(), Error> {
        self.runtime.block_on(self.api.restart(namespace, workload))
    }

    /// Has the server check every write of a restore, and store nothing.
    pub fn dry_run(&self, steps: &[RestoreStep]) -> Result<(), Error> {
        self.runtime.block_on(self.api.dry_run(steps))
    }

    /// Carries out every step, re-creating where it must, and reads the results back. The outcomes
    /// are in the order of the steps.
    pub fn restore(&self, steps: &[RestoreStep]) -> Vec<(SecretRef, Result<Restored, Error>)> {
        self.runtime.block_on(self.api.restore(steps))
    }
}
