//! Restarts a workload, as `kubectl rollout restart` does.

use http::Method;
use jiff::Timestamp;
use serde_json::json;

use super::api::{Api, ApiRequest, collection};
use super::error::Error;
use super::read::usage::User;
use crate::model::Namespace;

impl User {
    /// Whether a change of its Pod template replaces its Pods.
    pub fn can_restart(&self) -> bool {
        ["Deployment", "StatefulSet", "DaemonSet"].contains(&self.kind)
    }
}

impl Api {
    pub async fn restart(&self, namespace: &Namespace, workload: &User) -> Result<(), Error> {
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": now});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        let resource = format!("{}s/{}", workload.kind.to_lowercase(), workload.name);
        let request = ApiRequest::write(
            format!("restart {workload} in {namespace}"),
            Method::PATCH,
            collection("/apis/apps/v1", Some(namespace), &resource),
            patch.to_string().into(),
        );
        self.send(&request.with("fieldManager", "sadopt").repeatable()).await.map(drop)
    }
}
