//! One item of the inventory's `secrets` list.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::{SecretRef, SecretType};
use crate::terraform::{Placement, ResourceKey};
use crate::yaml::{Node, Position, Value, terraform_boolean};

/// A field that sadopt needs and cannot read.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct EntryError {
    /// Where the field is.
    pub position: Position,
    /// What is wrong with it.
    pub problem: String,
}

/// The fields of an entry that name keys with computed values.
#[derive(Clone, Copy, Debug)]
pub enum ComputedKeys {
    /// Picked from the source.
    Credential,
    /// Drawn once, and kept in the state.
    Random,
    /// Taken from `constants`.
    Constant,
    /// Written in the entry.
    Custom,
}

/// The declaration of one Secret. Backups store it in this form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The live Secret.
    pub secret: SecretRef,
    /// The resource key, where it is not the name.
    pub resource_key: Option<ResourceKey>,
    /// `type`: where computed data comes from.
    pub source: Option<String>,
    /// The Secret was made elsewhere, and its data is in the values file.
    pub adopt: bool,
    /// Stored values are laid over computed ones instead of replacing them.
    pub merge: bool,
    /// The Kubernetes type, where `source` does not imply it.
    pub k8s_type: Option<SecretType>,
    /// Kubernetes refuses changes to the data.
    pub immutable: bool,
    /// Terraform never compares the data: it is immutable, and not all text.
    pub frozen: bool,
    /// The prefix from which the server made the name.
    pub generate_name: Option<String>,
    /// The labels.
    pub labels: BTreeMap<String, String>,
    /// The annotations.
    pub annotations: BTreeMap<String, String>,
    /// The fields that sadopt never writes.
    pub rest: BTreeMap<String, Json>,
}

impl Entry {
    /// An entry with no computed data, under `key`.
    pub fn new(secret: SecretRef, key: ResourceKey) -> Self {
        let mut entry = Self {
            secret,
            resource_key: None,
            source: Some("opaque".to_owned()),
            adopt: false,
            merge: false,
            k8s_type: None,
            immutable: false,
            frozen: false,
            generate_name: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            rest: BTreeMap::new(),
        };
        entry.set_key(key);
        entry
    }

    /// Reads an item of the list.
    pub fn read(node: Node<'_>) -> Result<Self, EntryError> {
        let required = |field| {
            let value = node.get(field).filter(|value| !value.is_null());
            value.ok_or_else(|| fault(node, format!("this entry of `secrets` has no `{field}`")))
        };
        let secret = SecretRef {
            name: parsed("name", required("name")?)?,
            namespace: parsed("namespace", required("namespace")?)?,
        };
        let mut entry = Self::new(secret.clone(), (&secret.name).into());
        entry.source = None;
        for (field, value) in node.entries().filter(|(_, value)| !value.is_null()) {
            match field.text().unwrap_or_default() {
                "name" | "namespace" => {}
                field @ "resource_key" => entry.resource_key = Some(parsed(field, value)?),
                field @ "type" => entry.source = Some(parsed(field, value)?),
                field @ "adopt" => entry.adopt = flag(field, value)?,
                field @ "merge" => entry.merge = flag(field, value)?,
                field @ "k8s_type" => entry.k8s_type = Some(parsed(field, value)?),
                field @ "immutable" => entry.immutable = flag(field, value)?,
                field @ "frozen" => entry.frozen = flag(field, value)?,
                field @ "generate_name" => entry.generate_name = Some(parsed(field, value)?),
                field @ "labels" => entry.labels = strings(field, value)?,
                field @ "annotations" => entry.annotations = strings(field, value)?,
                field => drop(entry.rest.insert(field.to_owned(), value.to_json())),
            }
        }
        Ok(entry)
    }

    /// The key of its resource instance and of its values.
    pub fn key(&self) -> ResourceKey {
        (self.resource_key.clone()).unwrap_or_else(|| (&self.secret.name).into())
    }

    /// Changes the key, which is spelt out only where it is not the name.
    pub fn set_key(&mut self, key: ResourceKey) {
        self.resource_key = (key.as_str() != self.secret.name.as_str()).then_some(key);
    }

    /// The Kubernetes type that the module gives the Secret.
    pub fn secret_type(&self) -> SecretType {
        self.k8s_type.clone().unwrap_or_else(|| self.implied_type())
    }

    /// The Kubernetes type that it has without `k8s_type`.
    pub fn implied_type(&self) -> SecretType {
        match self.source.as_deref() {
            Some("dockerconfigjson") => {
                "kubernetes.io/dockerconfigjson".parse().unwrap_or_default()
            }
            _ => SecretType::default(),
        }
    }

    /// Whether something other than Terraform fills the data.
    pub fn ignores_data(&self) -> bool {
        match self.rest.get("lifecycle").map(|lifecycle| &lifecycle["ignore_changes"]) {
            Some(Json::Bool(ignores)) => *ignores,
            Some(Json::Array(ignored)) => !ignored.is_empty(),
            Some(Json::String(word)) => word == "all" || terraform_boolean(word) == Some(true),
            _ => false,
        }
    }

    /// The Secret keys that one field computes, each with its setting.
    pub fn computed(&self, keys: ComputedKeys) -> impl Iterator<Item = (&str, &Json)> {
        let field = match keys {
            ComputedKeys::Credential => "credential_keys",
            ComputedKeys::Random => "random_keys",
            ComputedKeys::Constant => "constant_keys",
            ComputedKeys::Custom => "custom_keys",
        };
        let map = self.rest.get(field).and_then(Json::as_object);
        map.into_iter().flatten().map(|(key, setting)| (key.as_str(), setting))
    }

    /// What decides its resource.
    pub fn placement(&self) -> Placement {
        Placement { adopted: self.adopt, frozen: self.frozen, ignores_data: self.ignores_data() }
    }

    /// The names of the fields in which `other` differs.
    pub fn differing_fields(&self, other: &Self) -> Vec<String> {
        let [ours, theirs] = [self, other].map(|entry| BTreeMap::from_iter(entry.fields()));
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        names.into_iter().filter(|&name| ours.get(name) != theirs.get(name)).cloned().collect()
    }

    /// The fields as they are written, without those at their defaults.
    pub(super) fn fields(&self) -> Vec<(String, Value)> {
        let text = |text: &dyn Display| Value::Str(text.to_string());
        let flag = |set: bool| set.then_some(Value::Bool(true));
        let map = |map: &BTreeMap<String, String>| {
            let pairs = map.iter().map(|(key, value)| (key.clone(), text(value)));
            (!map.is_empty()).then(|| Value::Map(pairs.collect()))
        };
        let known = [
            ("name", Some(text(&self.secret.name))),
            ("namespace", Some(text(&self.secret.namespace))),
            ("resource_key", self.resource_key.as_ref().map(|key| text(key))),
            ("type", self.source.as_ref().map(|source| text(source))),
            ("adopt", flag(self.adopt)),
            ("merge", flag(self.merge)),
            ("k8s_type", self.k8s_type.as_ref().map(|kind| text(kind))),
            ("immutable", flag(self.immutable)),
            ("frozen", flag(self.frozen)),
            ("generate_name", self.generate_name.as_ref().map(|prefix| text(prefix))),
            ("labels", map(&self.labels)),
            ("annotations", map(&self.annotations)),
        ];
        let rest = self.rest.iter().map(|(field, json)| (field.as_str(), Some(from_json(json))));
        (known.into_iter().chain(rest))
            .filter_map(|(field, value)| Some((field.to_owned(), value?)))
            .collect()
    }
}

fn fault(node: Node<'_>, problem: String) -> EntryError {
    let position = node.position();
    EntryError { position, problem }
}

fn parsed<T: FromStr<Err: Display>>(field: &str, node: Node<'_>) -> Result<T, EntryError> {
    let text = node.text().ok_or_else(|| fault(node, format!("`{field}` must be text")))?;
    text.parse().map_err(|error| fault(node, format!("`{field}` is not valid: {error}")))
}

fn flag(field: &str, node: Node<'_>) -> Result<bool, EntryError> {
    let flag = node.as_str().and_then(terraform_boolean);
    flag.ok_or_else(|| fault(node, format!("`{field}` must be true or false")))
}

fn strings(field: &str, node: Node<'_>) -> Result<BTreeMap<String, String>, EntryError> {
    if !node.is_map() {
        return Err(fault(node, format!("`{field}` must be a map")));
    }
    let pairs = node.entries().filter(|(_, value)| !value.is_null());
    pairs.map(|(key, value)| Ok((parsed(field, key)?, parsed(field, value)?))).collect()
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => Value::Bool(*flag),
        Json::String(text) => Value::Str(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(fields) => {
            Value::map(fields.iter().map(|(key, value)| (key.as_str(), from_json(value))))
        }
        Json::Null | Json::Number(_) => Value::Bare(json.to_string()),
    }
}

#[cfg(test)]
impl Entry {
    /// The entry of `app/db` with these further fields, in flow style.
    pub(crate) fn example(fields: &str) -> Self {
        let text = format!("{{name: db, namespace: app, {fields}}}");
        Self::read(crate::yaml::Document::parse(text).unwrap().root().unwrap()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Document;

    #[test]
    fn what_is_written_reads_back() {
        let entry = Entry::example(
            "resource_key: '007', type: kafka, adopt: yes, labels: {v: 1, 'no': ''}, \
             random_keys: {k: {length: 8, special: false}}, lifecycle: {ignore_changes: [data]}",
        );
        assert!(entry.adopt && entry.ignores_data());
        let written = Document::parse(Value::Map(entry.fields()).to_yaml()).unwrap();
        assert_eq!(Entry::read(written.root().unwrap()).unwrap(), entry);
    }
}
