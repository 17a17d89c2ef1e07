//! Reads a Secret from the JSON that the API server sends.

use std::borrow::Cow;
use std::collections::BTreeMap;

use miette::Diagnostic;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::model::{
    Base64Value, FieldManager, Metadata, NameError, OwnerReference, Secret, SecretBytes,
    SecretData, SecretName, SecretRef,
};

/// Parts of the names of annotations in which tools keep a copy or a hash of the data.
const REPEATS_DATA: [&str; 4] = [
    "last-applied",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "reconcile.external-secrets.io/data-hash",
];

/// JSON that is not a Secret. No variant holds any of the input but a valid name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum ManifestError {
    #[error("the JSON is broken at line {line}, column {column}")]
    Syntax { line: usize, column: usize },
    #[error(
        "a field has the wrong shape: names, values, labels and annotations must be strings, so \
         quote numbers and booleans"
    )]
    Shape,
    #[error("its kind is not Secret")]
    OtherKind,
    #[error("it has no metadata.name")]
    NoName,
    #[error("Secret {0} has no metadata.namespace; add the namespace that it lives in")]
    NoNamespace(SecretName),
    #[error(transparent)]
    Name(#[from] NameError),
}

impl From<serde_json::Error> for ManifestError {
    fn from(error: serde_json::Error) -> Self {
        // The error's own text can quote a value.
        if error.is_data() {
            Self::Shape
        } else {
            Self::Syntax { line: error.line(), column: error.column() }
        }
    }
}

impl Secret {
    /// Reads one object. `stringData` is laid over `data`, as the API server does it.
    pub fn from_json(json: SecretBytes) -> Result<Self, ManifestError> {
        let json = json.share(json.expose().trim_ascii());
        let members = json.expose().strip_prefix(b"{").ok_or(ManifestError::Shape)?;
        let wire: WireSecret = serde_json::from_slice(json.expose())?;
        if wire.kind.as_ref().is_some_and(|kind| kind.0 != "Secret") {
            return Err(ManifestError::OtherKind);
        }
        let metadata = wire.metadata.ok_or(ManifestError::NoName)?;
        // The items of a list lack a header. The copy that has one lets go of the list's buffer.
        let header: &[u8] = match (wire.api_version, wire.kind) {
            (None, None) => br#"{"apiVersion":"v1","kind":"Secret","#,
            (None, Some(_)) => br#"{"apiVersion":"v1","#,
            (Some(_), None) => br#"{"kind":"Secret","#,
            (Some(_), Some(_)) => b"",
        };
        let manifest =
            if header.is_empty() { json.clone() } else { [header, members].concat().into() };
        // The manifest ends as the text does that was parsed, so a part lies as far from its end.
        let share = |part: &str| {
            let start = manifest.len() - (members.as_ptr_range().end.addr() - part.as_ptr().addr());
            manifest.share(&manifest.expose()[start..start + part.len()])
        };

        let mut data = SecretData::new();
        for (key, value) in wire.data.into_iter().flatten() {
            let text = value.map(|text| text.into_bytes(share)).unwrap_or_default();
            data.insert(key.0.parse()?, Base64Value::from_text(text));
        }
        for (key, value) in wire.string_data.into_iter().flatten() {
            let text = value.map(|text| text.into_bytes(share)).unwrap_or_default();
            data.insert(key.0.parse()?, Base64Value::encode(text.expose()));
        }

        Ok(Self {
            reference: metadata.reference()?,
            secret_type: wire.secret_type.and_then(|text| text.0.parse().ok()).unwrap_or_default(),
            immutable: wire.immutable.unwrap_or(false),
            data,
            metadata: metadata.without_values(share)?,
            manifest,
        })
    }
}

/// A JSON string, borrowed unless it has escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Text<'_> {
    fn into_bytes(self, share: impl Fn(&str) -> SecretBytes) -> SecretBytes {
        match self.0 {
            Cow::Borrowed(text) => share(text),
            Cow::Owned(text) => text.into(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct WireSecret<'a> {
    api_version: Option<Text<'a>>,
    kind: Option<Text<'a>>,
    metadata: Option<WireMetadata<'a>>,
    #[serde(rename = "type")]
    secret_type: Option<Text<'a>>,
    immutable: Option<bool>,
    data: Option<BTreeMap<Text<'a>, Option<Text<'a>>>>,
    string_data: Option<BTreeMap<Text<'a>, Option<Text<'a>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct WireMetadata<'a> {
    name: Option<Text<'a>>,
    namespace: Option<Text<'a>>,
    uid: Option<String>,
    resource_version: Option<String>,
    generate_name: Option<String>,
    labels: Option<BTreeMap<String, Option<String>>>,
    /// Raw, so that a copy of the values is never unescaped into memory that is not wiped.
    annotations: Option<BTreeMap<String, &'a RawValue>>,
    owner_references: Option<Vec<OwnerReference>>,
    finalizers: Option<Vec<String>>,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    managed_fields: Option<Vec<WireManager>>,
}

#[derive(Deserialize)]
struct WireManager {
    manager: Option<String>,
    time: Option<String>,
    #[serde(rename = "fieldsV1")]
    fields: Option<WireFields>,
}

#[derive(Default, Deserialize)]
struct WireFields {
    #[serde(rename = "f:type")]
    secret_type: Option<IgnoredAny>,
    #[serde(rename = "f:data")]
    data: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "f:stringData")]
    string_data: Option<BTreeMap<String, IgnoredAny>>,
}

impl WireMetadata<'_> {
    fn reference(&self) -> Result<SecretRef, ManifestError> {
        let name = self.name.as_ref().ok_or(ManifestError::NoName)?.0.parse()?;
        match self.namespace.as_ref().filter(|text| !text.0.is_empty()) {
            Some(namespace) => Ok(SecretRef { namespace: namespace.0.parse()?, name }),
            None => Err(ManifestError::NoNamespace(name)),
        }
    }

    fn without_values(
        self,
        share: impl Fn(&str) -> SecretBytes,
    ) -> Result<Metadata, ManifestError> {
        let mut annotations = BTreeMap::new();
        let mut withheld_annotations = BTreeMap::new();
        for (name, value) in self.annotations.into_iter().flatten() {
            if REPEATS_DATA.iter().any(|part| name.contains(part)) {
                withheld_annotations.insert(name, share(value.get()));
            } else {
                let value: Option<String> = serde_json::from_str(value.get())?;
                annotations.insert(name, value.unwrap_or_default());
            }
        }
        let labels = self.labels.into_iter().flatten();
        let managers = self.managed_fields.into_iter().flatten();
        Ok(Metadata {
            uid: self.uid,
            created: self.creation_timestamp.and_then(|time| time.parse().ok()),
            resource_version: self.resource_version,
            generate_name: self.generate_name.filter(|prefix| !prefix.is_empty()),
            labels: labels.map(|(name, value)| (name, value.unwrap_or_default())).collect(),
            annotations,
            withheld_annotations,
            owner_references: self.owner_references.unwrap_or_default(),
            finalizers: self.finalizers.unwrap_or_default(),
            terminating: self.deletion_timestamp.is_some(),
            managers: managers.map(FieldManager::from).collect(),
        })
    }
}

impl From<WireManager> for FieldManager {
    fn from(wire: WireManager) -> Self {
        let WireFields { secret_type, data, string_data } = wire.fields.unwrap_or_default();
        let fields = data.iter().chain(&string_data).flat_map(BTreeMap::keys);
        Self {
            name: wire.manager.unwrap_or_default(),
            time: wire.time.and_then(|time| time.parse().ok()),
            is_creator: secret_type.is_some(),
            wrote_data: data.is_some() || string_data.is_some(),
            keys: fields.filter_map(|field| field.strip_prefix("f:")?.parse().ok()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_manifest_of_a_list_item_gains_its_kind_and_keeps_unknown_fields() {
        let secret = Secret::example(json!({"future": 1, "data": {"pw": "eA==", "blank": null}}));
        let manifest: Value = serde_json::from_slice(secret.manifest().expose()).unwrap();
        assert_eq!(manifest["apiVersion"], "v1");
        assert_eq!(manifest["kind"], "Secret");
        assert_eq!(manifest["future"], 1);

        let again = Secret::from_json(secret.manifest()).unwrap();
        assert_eq!(again.manifest(), secret.manifest());
        assert_eq!(again.data["pw"], Base64Value::encode(b"x"));
        assert_eq!(again.data["blank"], Base64Value::encode(b""));
    }

    #[test]
    fn string_data_wins_over_data() {
        let secret = Secret::example(json!({"data": {"pw": "eA=="}, "stringData": {"pw": "a\n"}}));
        assert_eq!(secret.data["pw"], Base64Value::encode(b"a\n"));
    }

    #[test]
    fn copies_of_the_data_are_not_annotations() {
        let secret = Secret::example(json!({"metadata": {"annotations": {
            "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
            "kapp.k14s.io/original": "hunter2",
            "note": "kept",
        }}}));
        assert_eq!(Vec::from_iter(secret.metadata.annotations.keys()), ["note"]);
        assert!(!format!("{secret:?}").contains("hunter2"));
    }

    #[test]
    fn errors_do_not_quote_the_input() {
        for bad in [
            r#"{"immutable": "hunter2"}"#,
            r#"{"data": hunter2}"#,
            r#"{"metadata": {"name": "a", "namespace": "b"}, "data": {"hunter2!": ""}}"#,
            r#"["hunter2"]"#,
            "{}",
        ] {
            let error = Secret::from_json(bad.to_owned().into()).unwrap_err();
            assert!(!format!("{error} {error:?}").contains("hunter2"));
        }
    }
}
