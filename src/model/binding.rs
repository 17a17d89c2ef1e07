//! What `sadopt.yaml` records of an environment's cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::model::{ClusterId, EnvName, ModuleForm, SecretRef};

/// Every environment of a repository, each with its binding.
pub type Bindings = BTreeMap<EnvName, Binding>;

/// What ties an environment to its cluster. The first capture records it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Binding {
    /// The kubeconfig context to use when none is given.
    pub context: Option<String>,
    /// The API server's address. A different one only draws a warning.
    pub server: Option<String>,
    /// The UID of the `kube-system` namespace. Any other cluster is refused.
    pub cluster: Option<ClusterId>,
    /// UIDs of Secrets, which identify the cluster to users who may not read `kube-system`.
    pub witnesses: BTreeMap<SecretRef, String>,
    /// The clusters that it had before they were rebuilt. Their backups may be restored.
    pub former_clusters: Vec<ClusterId>,
    /// The module of its unit, where that is not the one of all environments.
    pub module: Option<ModuleForm>,
    /// A values file of its own, which stands beside its cluster in the settings.
    pub values: Option<PathBuf>,
}

impl Binding {
    /// Whether it names a cluster, and not just a way to reach one.
    pub fn is_bound(&self) -> bool {
        self.cluster.is_some() || !self.witnesses.is_empty()
    }

    /// Whether one of these UIDs is that of a witness.
    pub fn has_witness_among<'a>(&self, mut uids: impl Iterator<Item = &'a String>) -> bool {
        uids.any(|uid| self.witnesses.values().any(|witness| witness == uid))
    }
}
