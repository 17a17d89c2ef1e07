//! How a backup spells one Secret's edit, as JSON.
//!
//! These types are the stored format, and so are apart from the model's. A field that is added
//! here needs `#[serde(default)]`, so that older backups still open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use zeroize::Zeroizing;

use crate::model::{
    Base64Value, Entry, ResourceKey, SecretData, SecretEdit, SecretKeyName, SecretRef, SecretType,
    StoredSecret,
};

#[derive(Serialize, Deserialize)]
pub struct EditRecord {
    before: StoredRecord,
    after: StoredRecord,
    may_be_in_state: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredRecord {
    key: ResourceKey,
    entry: Option<EntryRecord>,
    values: Option<ValuesRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annotations: Option<Zeroizing<String>>,
}

#[derive(Serialize, Deserialize)]
struct EntryRecord {
    secret: SecretRef,
    resource_key: Option<ResourceKey>,
    source: Option<String>,
    adopt: bool,
    merge: bool,
    k8s_type: Option<SecretType>,
    immutable: bool,
    frozen: bool,
    generate_name: Option<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    rest: BTreeMap<String, Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ValuesRecord {
    /// Equal to the data of the live Secret in the same backup.
    Live,
    Other(BTreeMap<SecretKeyName, Zeroizing<String>>),
}

/// Converts between [`Entry`] and [`EntryRecord`]. A field that either one lacks does not compile.
macro_rules! convert_entry {
    ($value:expr, $from:ident => $to:ident) => {
        convert_entry!($value, $from => $to: secret, resource_key, source, adopt, merge, k8s_type,
            immutable, frozen, generate_name, labels, annotations, rest)
    };
    ($value:expr, $from:ident => $to:ident: $($field:ident),*) => {{
        let $from { $($field),* } = $value;
        $to { $($field),* }
    }};
}

impl EditRecord {
    /// `live` is the data of the Secret as the same backup holds it.
    pub fn new(edit: &SecretEdit, live: Option<&SecretData>) -> Self {
        Self {
            before: StoredRecord::new(&edit.before, live),
            after: StoredRecord::new(&edit.after, live),
            may_be_in_state: edit.may_be_in_state,
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a record's keys are all strings")
    }

    /// `None` if the record refers to a live Secret that the backup lacks.
    pub fn into_edit(self, secret: SecretRef, live: Option<&SecretData>) -> Option<SecretEdit> {
        Some(SecretEdit {
            secret,
            before: self.before.into_stored(live)?,
            after: self.after.into_stored(live)?,
            may_be_in_state: self.may_be_in_state,
        })
    }
}

impl StoredRecord {
    fn new(stored: &StoredSecret, live: Option<&SecretData>) -> Self {
        let text = |value: &Base64Value| {
            String::from_utf8_lossy(value.text().expose()).into_owned().into()
        };
        let values = stored.values.as_ref().map(|data| {
            if Some(data) == live {
                return ValuesRecord::Live;
            }
            ValuesRecord::Other(
                data.iter().map(|(key, value)| (key.clone(), text(value))).collect(),
            )
        });
        let entry = stored.entry.clone().map(|entry| convert_entry!(entry, Entry => EntryRecord));
        Self {
            key: stored.key.clone(),
            entry,
            values,
            annotations: stored.annotations.as_ref().map(text),
        }
    }

    fn into_stored(self, live: Option<&SecretData>) -> Option<StoredSecret> {
        let value = |(key, text): (_, Zeroizing<String>)| {
            (key, Base64Value::from_text(text.to_string().into()))
        };
        let values = match self.values {
            None => None,
            Some(ValuesRecord::Live) => Some(live?.clone()),
            Some(ValuesRecord::Other(values)) => Some(values.into_iter().map(value).collect()),
        };
        let entry = self.entry.map(|entry| convert_entry!(entry, EntryRecord => Entry));
        let annotations =
            self.annotations.map(|text| Base64Value::from_text(text.to_string().into()));
        Some(StoredSecret { key: self.key, entry, values, annotations })
    }
}
