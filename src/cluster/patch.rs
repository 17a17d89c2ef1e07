//! The small changes that follow an apply.

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::{Api, ApiRequest, collection};
use super::error::Error;
use super::read::usage::User;
use crate::model::{Namespace, SecretKeyName, SecretRef};

impl User {
    /// Whether a change of its Pod template replaces its Pods.
    pub fn can_restart(&self) -> bool {
        ["Deployment", "StatefulSet", "DaemonSet"].contains(&self.kind)
    }
}

/// Where `kubectl apply` keeps a copy of all that it applied, values included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Api {
    pub async fn remove_last_applied(&self, secret: &SecretRef) -> Result<(), Error> {
        let patch = json!({"metadata": {"annotations": {LAST_APPLIED: null}}});
        self.patch(
            format!("remove the old values from the annotations of {secret}"),
            path_of(secret),
            &patch,
        )
        .await
    }

    pub async fn empty_values(
        &self,
        secret: &SecretRef,
        keys: &[SecretKeyName],
    ) -> Result<(), Error> {
        let data = Value::from_iter(keys.iter().map(|key| (key.to_string(), "")));
        self.patch(
            format!("write the empty values of {secret}"),
            path_of(secret),
            &json!({"data": data}),
        )
        .await
    }

    /// As `kubectl rollout restart` does.
    pub async fn restart(&self, namespace: &Namespace, workload: &User) -> Result<(), Error> {
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": now});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        let resource = format!("{}s/{}", workload.kind.to_lowercase(), workload.name);
        let path = collection("/apis/apps/v1", Some(namespace), &resource);
        self.patch(format!("restart {workload} in {namespace}"), path, &patch).await
    }

    async fn patch(&self, action: String, path: String, patch: &Value) -> Result<(), Error> {
        let request = ApiRequest::write(action, Method::PATCH, path, patch.to_string().into());
        self.send(&request.with("fieldManager", "sadopt").repeatable()).await.map(drop)
    }
}

fn path_of(secret: &SecretRef) -> String {
    collection("/api/v1", Some(&secret.namespace), &format!("secrets/{}", secret.name))
}
