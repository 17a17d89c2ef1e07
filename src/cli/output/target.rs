//! Which environment a report is of, and where its Secrets came from.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::cluster::{ObservedCluster, VerifiedCluster};
use crate::model::{ClusterId, EnvName};
use crate::repo::BackupOrigin;

/// What a report says of where its Secrets came from.
#[derive(Clone, Debug, Serialize)]
pub struct Target {
    pub environment: EnvName,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dump: Option<String>,
    #[serde(skip)]
    cluster: Option<ClusterId>,
}

impl Target {
    pub fn offline(env: &EnvName) -> Self {
        Self { environment: env.clone(), context: None, server: None, dump: None, cluster: None }
    }

    pub fn of_dump(env: &EnvName, name: String) -> Self {
        Self { dump: Some(name), ..Self::offline(env) }
    }

    pub fn of_cluster(env: &EnvName, cluster: &VerifiedCluster) -> Self {
        let ObservedCluster { context, server, id, .. } = cluster.identity().observed.clone();
        Self { context, server: Some(server), cluster: id, ..Self::offline(env) }
    }

    /// What a backup made here records.
    pub fn origin(&self, command: &str) -> BackupOrigin {
        // A backup's name has its time to the microsecond.
        let now = Timestamp::now();
        BackupOrigin {
            created: Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now),
            command: command.to_owned(),
            environment: self.environment.clone(),
            context: self.context.clone(),
            server: self.server.clone(),
            cluster: self.cluster.clone(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Environment `{}`", self.environment)?;
        let parts = [("context", &self.context), ("server", &self.server), ("dump", &self.dump)];
        (parts.into_iter().filter_map(|(label, name)| Some((label, name.as_ref()?))))
            .try_for_each(|(label, name)| write!(f, ", {label} `{name}`"))
    }
}
