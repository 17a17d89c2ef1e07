//! A Secret as the Kubernetes provider describes it in a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::model::{
    Base64Value, Secret, SecretBytes, SecretData, SecretKeyName, SecretRef, SecretType, is_text,
};

/// One value of a planned Secret.
#[derive(Clone, Debug)]
pub enum PlannedValue {
    /// From `data`. Read from the cluster, it has lost any bytes that were not text.
    Text(SecretBytes),
    /// From `binary_data`, and so exact.
    Binary(SecretBytes),
    /// Computed during the apply.
    Unknown,
}

impl PlannedValue {
    pub fn of_data(data: &SecretData) -> BTreeMap<SecretKeyName, Self> {
        let exact = |value: &Base64Value| value.decode().map_or(Self::Unknown, Self::Binary);
        data.iter().map(|(key, value)| (key.clone(), exact(value))).collect()
    }

    /// The bytes, if they are known.
    pub fn bytes(&self) -> Option<&SecretBytes> {
        match self {
            Self::Text(bytes) | Self::Binary(bytes) => Some(bytes),
            Self::Unknown => None,
        }
    }

    /// Whether this value, read from the cluster, may have been `bytes` before the provider made
    /// text of it. A plan cannot tell more.
    pub fn may_have_been(&self, bytes: &SecretBytes) -> bool {
        // Go and Rust put different numbers of replacement characters for one bad sequence.
        let image = |bytes: &SecretBytes| {
            let mut image: Zeroizing<Vec<char>> = Zeroizing::new(Vec::with_capacity(bytes.len()));
            for chunk in bytes.expose().utf8_chunks() {
                let invalid = (!chunk.invalid().is_empty()).then_some(char::REPLACEMENT_CHARACTER);
                image.extend(chunk.valid().nfc().chain(invalid));
            }
            image.dedup_by(|a, b| *a == char::REPLACEMENT_CHARACTER && a == b);
            image
        };
        matches!(self, Self::Text(text) if !is_text(bytes.expose()) && image(text) == image(bytes))
    }
}

/// One side of a Secret's change.
#[derive(Clone, Debug, Default)]
pub struct PlannedSecret {
    /// Its namespace and name, unless they are computed.
    pub secret: Option<SecretRef>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    /// Its Kubernetes type, unless that is computed.
    pub secret_type: Option<SecretType>,
    pub immutable: bool,
    /// `data`, with `binary_data` laid over it.
    pub values: BTreeMap<SecretKeyName, PlannedValue>,
    /// Whether even the set of keys is computed during the apply.
    pub has_unknown_keys: bool,
    /// The revision of its write-only data. With one, the values are in neither the plan nor the state.
    pub revision: Option<u64>,
    /// The labels that the provider shows. A computed one has no text.
    pub labels: BTreeMap<String, Option<String>>,
    /// The annotations, likewise.
    pub annotations: BTreeMap<String, Option<String>>,
}

type Texts = Option<BTreeMap<String, Option<String>>>;

#[derive(Deserialize)]
struct Wire {
    #[serde(default)]
    metadata: Vec<WireMetadata>,
    #[serde(rename = "type")]
    secret_type: Option<SecretType>,
    immutable: Option<bool>,
    data: Texts,
    binary_data: Texts,
    data_wo_revision: Option<u64>,
    binary_data_wo_revision: Option<u64>,
}

#[derive(Default, Deserialize)]
struct WireMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    labels: Texts,
    annotations: Texts,
}

impl PlannedSecret {
    /// Reads `before` or `after`. `unknown` marks the parts of it that are computed.
    pub(crate) fn read(json: &RawValue, unknown: Option<&RawValue>) -> serde_json::Result<Self> {
        let wire: Wire = serde_json::from_str(json.get())?;
        let unknown: Json =
            unknown.map_or(Ok(Json::Null), |unknown| serde_json::from_str(unknown.get()))?;
        let metadata = wire.metadata.into_iter().next().unwrap_or_default();

        let revision = wire
            .binary_data_wo_revision
            .max(wire.data_wo_revision)
            .filter(|revision| *revision > 0);
        let has_unknown_keys =
            unknown["data"] == true || unknown["binary_data"] == true || revision.is_some();

        let binary = |text: String| {
            Base64Value::from_text(text.into())
                .decode()
                .map_or(PlannedValue::Unknown, PlannedValue::Binary)
        };
        let texts = with_unknown(wire.data, &unknown["data"]).into_iter();
        let binaries = with_unknown(wire.binary_data, &unknown["binary_data"]).into_iter();
        let values = (texts
            .map(|(key, text)| (key, text.map(|text| PlannedValue::Text(text.into())))))
        .chain(binaries.map(|(key, text)| (key, text.map(binary))))
        .filter_map(|(key, value)| {
            Some((key.parse().ok()?, value.unwrap_or(PlannedValue::Unknown)))
        });
        let secret = metadata.namespace.zip(metadata.name);
        Ok(Self {
            secret: secret.and_then(|(namespace, name)| format!("{namespace}/{name}").parse().ok()),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            secret_type: wire.secret_type,
            immutable: wire.immutable.unwrap_or_default(),
            values: values.collect(),
            has_unknown_keys,
            revision,

            labels: with_unknown(metadata.labels, &unknown["metadata"][0]["labels"]),
            annotations: with_unknown(metadata.annotations, &unknown["metadata"][0]["annotations"]),
        })
    }

    /// The live Secret with exact values. It has all labels and annotations, hidden ones too.
    pub fn of_live(live: &Secret) -> Self {
        let texts = |map: &BTreeMap<String, String>| {
            map.iter().map(|(key, text)| (key.clone(), Some(text.clone()))).collect()
        };
        Self {
            secret: Some(live.reference.clone()),
            uid: live.metadata.uid.clone(),
            secret_type: Some(live.secret_type.clone()),
            immutable: live.immutable,
            values: PlannedValue::of_data(&live.data),
            labels: texts(&live.metadata.labels),
            annotations: texts(&live.metadata.annotations),
            ..Self::default()
        }
    }

    pub fn is_write_only(&self) -> bool {
        self.revision.is_some()
    }

    /// Fills in write-only data, which its revision has shown to be `data`.
    pub fn reveal(&mut self, data: &SecretData) {
        (self.values, self.has_unknown_keys) = (PlannedValue::of_data(data), false);
    }

    /// The value of `key`, if it has one that is known.
    pub fn bytes(&self, key: &SecretKeyName) -> Option<&SecretBytes> {
        self.values.get(key)?.bytes()
    }

    /// Whether, as far as a plan can tell, `key` is the same here and in `live`.
    pub fn may_equal(&self, live: &Self, key: &SecretKeyName) -> bool {
        match (self.values.get(key), live.bytes(key)) {
            (Some(value), Some(live)) => value.bytes() == Some(live) || value.may_have_been(live),
            (value, live) => value.is_none() && live.is_none(),
        }
    }

    /// The keys of this Secret and of `other`.
    pub fn keys_with<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a SecretKeyName> {
        self.values.keys().chain(other.values.keys()).collect()
    }
}

/// The map's known texts, and `None` for each key that `unknown` marks. A null is an absent key.
fn with_unknown(texts: Texts, unknown: &Json) -> BTreeMap<String, Option<String>> {
    let known = texts.into_iter().flatten().filter(|(_, text)| text.is_some());
    let marked = unknown.as_object().into_iter().flatten().filter(|(_, mark)| **mark == true);
    known.chain(marked.map(|(key, _)| (key.clone(), None))).collect()
}
