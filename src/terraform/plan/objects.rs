//! Resources of other types that write or delete a Secret, or something that holds Secrets.

use serde_json::Value as Json;

use crate::model::{Namespace, SecretRef};

/// What a resource manages in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Secret(SecretRef),
    /// Some keys of a Secret that something else has made.
    SecretData(SecretRef),
    Namespace(Namespace),
    HelmRelease {
        namespace: Namespace,
        name: String,
    },
}

impl Object {
    pub const RESOURCE_TYPES: [&str; 6] = [
        "helm_release",
        "kubectl_manifest",
        "kubernetes_manifest",
        "kubernetes_namespace",
        "kubernetes_namespace_v1",
        "kubernetes_secret_v1_data",
    ];

    /// `None` if it is none of these, or its name is not known yet.
    pub fn of(resource_type: &str, attributes: &Json) -> Option<Self> {
        let manifest = &attributes["manifest"];
        let (kind, metadata) = match resource_type {
            "kubectl_manifest" | "helm_release" => (attributes["kind"].as_str(), attributes),
            "kubernetes_manifest" => (manifest["kind"].as_str(), &manifest["metadata"]),
            _ => (None, &attributes["metadata"][0]),
        };
        let name = metadata["name"].as_str()?;
        let namespace = metadata["namespace"].as_str().unwrap_or("default");
        let secret = || format!("{namespace}/{name}").parse().ok();
        match (resource_type, kind) {
            ("helm_release", _) => Some(Self::HelmRelease {
                namespace: namespace.parse().ok()?,
                name: name.to_owned(),
            }),
            ("kubernetes_secret_v1_data", _) => secret().map(Self::SecretData),
            (_, Some("Secret")) => secret().map(Self::Secret),
            ("kubernetes_namespace" | "kubernetes_namespace_v1", _) | (_, Some("Namespace")) => {
                name.parse().ok().map(Self::Namespace)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_provider_names_its_object_in_its_own_way() {
        let secret = Some(Object::Secret("a/db".parse().unwrap()));
        let named = json!({"kind": "Secret", "namespace": "a", "name": "db"});
        assert_eq!(Object::of("kubectl_manifest", &named), secret);
        let manifest = |kind| json!({"manifest": {"kind": kind, "metadata": named}});
        assert_eq!(Object::of("kubernetes_manifest", &manifest("Secret")), secret);
        assert_eq!(Object::of("kubernetes_manifest", &manifest("ConfigMap")), None);
        let namespace = Some(Object::Namespace("db".parse().unwrap()));
        assert_eq!(Object::of("kubernetes_manifest", &manifest("Namespace")), namespace);
    }
}
