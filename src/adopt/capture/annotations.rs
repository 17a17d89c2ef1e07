//! Decides which annotations may stand in the inventory. They are free text, and a search for values
//! in them would always miss some form, so only those of known meaning do.

use std::collections::BTreeMap;

use crate::model::{Base64Value, Entry, Secret, SecretKeyName, annotations_name};
use crate::terraform::is_hidden_metadata;

/// Annotations that hold only names, flags and numbers. One that ends in a slash is a prefix.
const HARMLESS: [&str; 16] = [
    "argocd.argoproj.io/compare-options",
    "argocd.argoproj.io/sync-options",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/tracking-id",
    "cert-manager.io/certificate-name",
    "cert-manager.io/issuer-group",
    "cert-manager.io/issuer-kind",
    "cert-manager.io/issuer-name",
    "helm.sh/resource-policy",
    "kubed.appscode.com/sync",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "reflector.v1.k8s.emberstack.com/",
    "reloader.stakater.com/",
    "replicator.v1.mittwald.de/",
    "sealedsecrets.bitnami.com/managed",
];

/// The annotations of `secret` that the provider shows, and that are neither well known nor in its
/// `entry` already.
pub fn free_text_annotations<'a>(
    secret: &'a Secret,
    entry: Option<&Entry>,
) -> BTreeMap<&'a String, &'a String> {
    let is_harmless = |key: &str| {
        HARMLESS
            .iter()
            .any(|known| key == *known || (known.ends_with('/') && key.starts_with(known)))
    };
    let is_declared =
        |key, text| entry.is_some_and(|entry| entry.annotations.get(key) == Some(text));
    let annotations = secret.metadata.annotations.iter();
    annotations
        .filter(|(key, text)| {
            !is_hidden_metadata(key) && !is_harmless(key) && !is_declared(*key, *text)
        })
        .collect()
}

/// What sadopt's module needs, beside `entry`, to give a new Secret the annotations of `secret`.
pub fn annotations_to_encrypt(secret: &Secret, entry: &Entry) -> Option<Base64Value> {
    let mut rest = secret.metadata.annotations.clone();
    rest.retain(|key, _| !is_hidden_metadata(key) && !entry.annotations.contains_key(key));
    // The longest names that Kubernetes allows do not fit into a key.
    annotations_name(&secret.reference)
        .parse::<SecretKeyName>()
        .ok()
        .filter(|_| !rest.is_empty())?;
    Some(Base64Value::encode(&serde_json::to_vec(&rest).ok()?))
}
