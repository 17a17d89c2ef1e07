//! Decides how a Secret gets back to a saved state, and writes the object that takes it there.

use std::collections::BTreeMap;

use miette::Diagnostic;
use serde::Serialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::model::{ManifestError, OwnerReference, Secret, SecretBytes};

/// What it takes to make a live Secret equal a saved one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Restoration {
    /// Nothing: type, immutability, data, labels and annotations are already equal.
    Unchanged,
    Update,
    Create,
    /// Deleting and creating it, since it is immutable or of another type.
    Recreate,
    Blocked(RestoreBlocker),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum RestoreBlocker {
    #[error("it is being deleted and waits for the finalizers {0:?}")]
    #[diagnostic(help("restore it once it is gone"))]
    Terminating(Vec<String>),
    #[error("it must be re-created, but the finalizers {0:?} would hold up its deletion")]
    #[diagnostic(help("remove them first"))]
    Finalizers(Vec<String>),
    /// Kubernetes would delete it again at once.
    #[error("it is a token of ServiceAccount {0:?}, which is gone or was re-created")]
    #[diagnostic(help("issue a new token"))]
    AccountGone(String),
    #[error("the saved object is malformed")]
    #[diagnostic(forward(0))]
    Malformed(#[source] ManifestError),
}

impl Restoration {
    pub fn plan(wanted: &Secret, live: Option<&Secret>) -> Self {
        let Some(live) = live else {
            return Self::Create;
        };
        let finalizers = &live.metadata.finalizers;
        let is_locked = live.immutable && !(wanted.immutable && wanted.data == live.data);
        if live.metadata.terminating {
            Self::Blocked(RestoreBlocker::Terminating(finalizers.clone()))
        } else if same_content(wanted, live) {
            Self::Unchanged
        } else if wanted.secret_type == live.secret_type && !is_locked {
            Self::Update
        } else if finalizers.is_empty() {
            Self::Recreate
        } else {
            Self::Blocked(RestoreBlocker::Finalizers(finalizers.clone()))
        }
    }
}

/// Whether two Secrets agree in all that a restore writes.
pub(crate) fn same_content(a: &Secret, b: &Secret) -> bool {
    // The same text can be escaped in several ways.
    fn withheld(secret: &Secret) -> impl Iterator<Item = (&String, Option<Zeroizing<String>>)> {
        let annotations = secret.metadata.withheld_annotations.iter();
        annotations.map(|(name, json)| {
            (name, serde_json::from_slice(json.expose()).ok().map(Zeroizing::new))
        })
    }
    a.secret_type == b.secret_type
        && a.immutable == b.immutable
        && a.data == b.data
        && a.metadata.labels == b.metadata.labels
        && a.metadata.annotations == b.metadata.annotations
        && withheld(a).eq(withheld(b))
}

/// An object's members, borrowed from its text so that no value is copied.
type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Metadata that belongs to the deleted object, and is left out when it is created again.
const NOT_RECREATED: [&str; 10] = [
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "finalizers",
    "ownerReferences",
];

#[derive(Serialize)]
struct Manifest<'a> {
    #[serde(flatten)]
    rest: Members<'a>,
    metadata: Metadata<'a>,
    data: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    #[serde(flatten)]
    rest: Members<'a>,
    #[serde(rename = "ownerReferences", skip_serializing_if = "Vec::is_empty")]
    owners: Vec<&'a RawValue>,
}

/// The object that replaces `live`. It keeps that one's owners and finalizers, and also its UID
/// and version, so that the server refuses it if `live` is out of date.
pub(crate) fn update_body(wanted: &Secret, live: &Secret) -> Result<SecretBytes, ManifestError> {
    let (wanted_text, live_text) = (wanted.manifest(), live.manifest());
    let mut manifest = Manifest::of(wanted, &wanted_text)?;
    let is_content = |name: &str| matches!(name, "labels" | "annotations");
    manifest.metadata.rest.retain(|name, _| is_content(name));
    let mut kept = Manifest::of(live, &live_text)?.metadata.rest;
    kept.retain(|name, _| !is_content(name) && name != "managedFields");
    manifest.metadata.rest.extend(kept);
    manifest.to_bytes(wanted_text.len() + live_text.len())
}

/// The object that creates `wanted` anew, with those of its owners that are in `owners`.
pub(crate) fn create_body(
    wanted: &Secret,
    owners: &[&OwnerReference],
) -> Result<SecretBytes, ManifestError> {
    let text = wanted.manifest();
    let mut manifest = Manifest::of(wanted, &text)?;
    if let Some(saved) = manifest.metadata.rest.get("ownerReferences") {
        let saved: Option<Vec<&RawValue>> = serde_json::from_str(saved.get())?;
        let pairs = saved.into_iter().flatten().zip(&wanted.metadata.owner_references);
        manifest.metadata.owners =
            pairs.filter(|(_, owner)| owners.contains(owner)).map(|(raw, _)| raw).collect();
    }
    manifest.metadata.rest.retain(|name, _| !NOT_RECREATED.contains(&name.as_str()));
    manifest.to_bytes(text.len())
}

impl<'a> Manifest<'a> {
    fn of(secret: &'a Secret, text: &'a SecretBytes) -> Result<Self, ManifestError> {
        let mut rest: Members = serde_json::from_slice(text.expose())?;
        let metadata = rest.remove("metadata").ok_or(ManifestError::NoName)?;
        rest.retain(|name, _| !matches!(name.as_str(), "data" | "stringData"));
        let mut data = BTreeMap::new();
        for (key, value) in &secret.data {
            let value = str::from_utf8(value.text().expose()).map_err(|_| ManifestError::Shape)?;
            data.insert(key.as_str(), value);
        }
        let metadata = Metadata { rest: serde_json::from_str(metadata.get())?, owners: Vec::new() };
        Ok(Self { rest, metadata, data })
    }

    fn to_bytes(&self, source_length: usize) -> Result<SecretBytes, ManifestError> {
        // Room for `stringData` to become base64: a buffer that grew would leave a copy behind.
        let mut bytes = Vec::with_capacity(2 * source_length);
        serde_json::to_writer(&mut bytes, self)?;
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn plans_the_least_that_will_do() {
        let plan = |wanted: &Value, live: Value| {
            Restoration::plan(&Secret::example(wanted.clone()), Some(&Secret::example(live)))
        };
        let plain = json!({"data": {"a": "eA=="}});
        let locked = json!({"data": {"a": "eA=="}, "immutable": true});
        let held = vec!["keep".to_owned()];

        assert_eq!(Restoration::plan(&Secret::example(plain.clone()), None), Restoration::Create);
        assert_eq!(
            plan(&plain, json!({"data": {"a": "eA=="}, "metadata": {"uid": "2"}})),
            Restoration::Unchanged
        );
        assert_eq!(plan(&plain, json!({"data": {"a": "eA==", "b": ""}})), Restoration::Update);
        assert_eq!(plan(&locked, json!({})), Restoration::Update);
        assert_eq!(
            plan(
                &locked,
                json!({"data": {"a": "eA=="}, "immutable": true, "metadata": {"labels": {"a": "b"}}})
            ),
            Restoration::Update
        );
        assert_eq!(
            plan(
                &plain,
                json!({"data": {"a": "eA=="}, "metadata": {"annotations": {"x/last-applied": "{}"}}})
            ),
            Restoration::Update
        );
        assert_eq!(plan(&plain, locked.clone()), Restoration::Recreate);
        assert_eq!(plan(&locked, json!({"immutable": true})), Restoration::Recreate);
        assert_eq!(plan(&plain, json!({"type": "other"})), Restoration::Recreate);
        assert_eq!(
            plan(&plain, json!({"type": "other", "metadata": {"finalizers": held}})),
            Restoration::Blocked(RestoreBlocker::Finalizers(held.clone()))
        );
        assert_eq!(
            plan(
                &plain,
                json!({"data": {"a": "eA=="}, "metadata": {"finalizers": held, "deletionTimestamp": "now"}})
            ),
            Restoration::Blocked(RestoreBlocker::Terminating(held))
        );
    }
}
