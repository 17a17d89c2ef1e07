//! A Secret, with its values kept apart from what may be shown.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{SecretBytes, SecretData, SecretKeyName, SecretRef, SecretType};

pub type Secrets = BTreeMap<SecretRef, Secret>;

/// One Secret. Its values and its manifest share the buffer that it was read from.
#[derive(Clone, Debug)]
pub struct Secret {
    pub reference: SecretRef,
    pub secret_type: SecretType,
    pub immutable: bool,
    pub data: SecretData,
    /// The rest, which holds no values.
    pub metadata: Metadata,
    pub(crate) manifest: SecretBytes,
}

/// The metadata of a Secret, less anything that repeats its values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// Identifies this object; a re-created Secret has another. A hand-written manifest has none.
    pub uid: Option<String>,
    pub created: Option<Timestamp>,
    /// Changes with every write.
    pub resource_version: Option<String>,
    /// The prefix from which the server made the name.
    pub generate_name: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Its annotations, except those that repeat the data.
    pub annotations: BTreeMap<String, String>,
    /// The annotations that repeat the data, each as its JSON string.
    pub withheld_annotations: BTreeMap<String, SecretBytes>,
    /// The objects whose deletion deletes this one.
    pub owner_references: Vec<OwnerReference>,
    /// What must finish before it can be deleted.
    pub finalizers: Vec<String>,
    /// Whether it has been deleted and only waits for its finalizers.
    pub terminating: bool,
    /// The programs that have written to it.
    pub managers: Vec<FieldManager>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's group and version, such as `apps/v1`.
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// A program that wrote to a Secret, as `managedFields` records it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldManager {
    pub name: String,
    /// When it last changed anything in the Secret, to the second.
    pub time: Option<Timestamp>,
    /// Whether it set the type, as only the program that creates a Secret does.
    pub is_creator: bool,
    pub wrote_data: bool,
    /// The keys of the data whose present values it wrote.
    pub keys: Vec<SecretKeyName>,
}

impl FieldManager {
    /// Whether it is a Secret resource of the Kubernetes provider, under Terraform or OpenTofu. The
    /// provider's other resources write under the name `Terraform`.
    pub fn is_terraform(&self) -> bool {
        self.name == "HashiCorp"
    }

    /// Whether its writes are edits in the cluster. sadopt writes only what was applied or is stored.
    pub fn is_foreign(&self) -> bool {
        !self.is_terraform() && self.name != "sadopt"
    }
}

impl Metadata {
    /// The program that last wrote the value of `key`.
    pub fn writer_of(&self, key: &SecretKeyName) -> Option<&FieldManager> {
        let writers = self.managers.iter().filter(|manager| manager.keys.contains(key));
        writers.max_by_key(|manager| (manager.time, !manager.is_terraform()))
    }

    /// Whether another program has written `key` since the Secret was created.
    pub fn was_edited(&self, key: &SecretKeyName) -> bool {
        self.writer_of(key).is_some_and(|writer| writer.is_foreign() && !self.is_creation(writer))
    }

    /// Whether `writer` has written nothing but the new Secret.
    pub fn is_creation(&self, writer: &FieldManager) -> bool {
        writer.is_creator && writer.time == self.created
    }

    pub fn terraform_manager(&self) -> Option<&FieldManager> {
        self.managers
            .iter()
            .filter(|manager| manager.is_terraform())
            .max_by_key(|manager| manager.time)
    }
}

impl Secret {
    /// The object as it was read, unknown fields included, with `apiVersion` and `kind`.
    pub fn manifest(&self) -> SecretBytes {
        self.manifest.clone()
    }
}

pub fn by_reference(secrets: Vec<Secret>) -> Secrets {
    secrets.into_iter().map(|secret| (secret.reference.clone(), secret)).collect()
}

#[cfg(test)]
impl Secret {
    /// The Secret `app/db` with `fields`, whose `metadata` is added to its name.
    pub(crate) fn example(mut fields: serde_json::Value) -> Self {
        fields["metadata"]["namespace"] = "app".into();
        fields["metadata"]["name"] = "db".into();
        Self::from_json(fields.to_string().into()).unwrap()
    }
}
