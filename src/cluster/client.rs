//! The blocking face of the API server.

use std::time::Duration;

use tokio::runtime::{self, Runtime};

use super::api::Api;
use super::connect::ConnectError;
use super::connect::kubeconfig::{ContextConfig, Kubeconfig};
use super::error::Error;
use super::read::list::{Listing, Query};
use super::read::usage::Usage;
use super::restore::write::{RestoreStep, Restored};
use crate::model::{ClusterId, Namespace, SecretRef, Secrets};
use crate::threads::cores;

/// One cluster, reached through one named context. Every request has a deadline.
pub struct Cluster {
    api: Api,
    runtime: Runtime,
}

impl Cluster {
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
        Self::open(context, access, timeout)
    }

    /// Prepares to use the service account of the Pod that this runs in.
    pub fn in_cluster(timeout: Duration) -> Result<Self, Error> {
        Self::open("in-cluster", ContextConfig::in_cluster(), timeout)
    }

    fn open(
        context: &str,
        access: Result<ContextConfig, ConnectError>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let opened = access.and_then(|access| {
            // Its other threads parse pages, so more of them than cores would only cost memory.
            let runtime = runtime::Builder::new_current_thread()
                .max_blocking_threads(cores())
                .enable_all()
                .build();
            let runtime = runtime.map_err(|error| ConnectError::System(error.to_string()))?;
            let api = runtime.block_on(Api::open(context, access, timeout))?;
            Ok(Self { api, runtime })
        });
        opened.map_err(|problem| Error::Connect { context: context.to_owned(), problem })
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.api.server
    }

    /// The UID of `kube-system`, or `None` if the user may not read it.
    pub fn identity(&self) -> Result<Option<ClusterId>, Error> {
        self.runtime.block_on(self.api.identity())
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
