//! An entry as the inventory spells it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use miette::Diagnostic;
use serde_json::Value as Json;

use crate::model::{Entry, SecretRef};
use crate::yaml::{Node, Position, Value};

/// A field that sadopt needs and cannot read.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{problem}")]
pub struct EntryError {
    pub position: Position,
    pub problem: String,
}

impl Entry {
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

    /// The names of the fields in which `other` differs.
    pub fn differing_fields(&self, other: &Self) -> Vec<String> {
        let [ours, theirs] = [self, other].map(|entry| BTreeMap::from_iter(entry.fields()));
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        names.into_iter().filter(|&name| ours.get(name) != theirs.get(name)).cloned().collect()
    }

    /// The fields as they are written, without those at their defaults.
    pub(crate) fn fields(&self) -> Vec<(String, Value)> {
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
    let flag = node.as_str().and_then(Entry::read_flag);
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
mod tests {
    use super::*;
    use crate::repo::examples::*;
    use crate::yaml::Document;

    #[test]
    fn what_is_written_reads_back() {
        let entry = entry(
            "resource_key: '007', type: kafka, adopt: yes, labels: {v: 1, 'no': ''}, \
             random_keys: {k: {length: 8, special: false}}, lifecycle: {ignore_changes: [data]}",
        );
        assert!(entry.adopt && entry.ignores_data());
        let written = Document::parse(Value::Map(entry.fields()).to_yaml()).unwrap();
        assert_eq!(Entry::read(written.root().unwrap()).unwrap(), entry);
    }
}
