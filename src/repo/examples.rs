//! Entries, values and edits for unit tests, here and in the layers above.

use crate::model::{
    Base64Value, Entry, Module, Secret, SecretData, SecretEdit, StoredEnvironment, StoredSecret,
};
use crate::yaml::Document;

/// The entry of `app/db` with these further fields, in YAML's flow style.
pub fn entry(fields: &str) -> Entry {
    entry_of("app/db", fields)
}

pub fn entry_of(secret: &str, fields: &str) -> Entry {
    let (namespace, name) = secret.split_once('/').unwrap();
    let text = format!("{{name: {name}, namespace: {namespace}, {fields}}}");
    Entry::read(Document::parse(text).unwrap().root().unwrap()).unwrap()
}

/// Data written as `key=value key=value`.
pub fn data(pairs: &str) -> SecretData {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs
        .map(|(key, value)| (key.parse().unwrap(), Base64Value::encode(value.as_bytes())))
        .collect()
}

/// The live Secret `app/db` with this data.
pub fn live(pairs: &str) -> Secret {
    let mut secret = Secret::example(serde_json::json!({}));
    secret.data = data(pairs);
    secret
}

/// An entry with this data stored, or with none if `pairs` is empty.
pub fn stored(entry: Entry, pairs: &str) -> StoredSecret {
    let values = (!pairs.is_empty()).then(|| data(pairs));
    StoredSecret { key: entry.key(), entry: Some(entry), values, annotations: None }
}

/// What is stored for `app/db` while it is not declared.
pub fn undeclared() -> StoredSecret {
    StoredSecret { key: "db".parse().unwrap(), entry: None, values: None, annotations: None }
}

pub fn environment(secrets: &[StoredSecret], module: Module) -> StoredEnvironment {
    let mut environment = StoredEnvironment { module, ..StoredEnvironment::default() };
    for StoredSecret { key, entry, values, .. } in secrets.iter().cloned() {
        environment.values.extend(values.map(|values| (key, values)));
        entry.into_iter().for_each(|entry| environment.entries.push(entry).unwrap());
    }
    environment
}

/// An edit of `app/db`, which may be in the state if it was declared before.
pub fn edit(before: StoredSecret, after: StoredSecret) -> SecretEdit {
    let may_be_in_state = before.entry.is_some();
    SecretEdit { secret: "app/db".parse().unwrap(), before, after, may_be_in_state }
}

/// A plan that Terraform 1.5.7 made for `app/db` at `kubernetes_secret.this["db"]`. The live Secret
/// has `k=old`, and the plans that change it write `k=new`.
pub fn plan(name: &str) -> crate::terraform::Plan {
    let path = format!("{}/tests/fixtures/plans/{name}.json", env!("CARGO_MANIFEST_DIR"));
    crate::terraform::Plan::read(std::fs::read(path).unwrap()).unwrap()
}
