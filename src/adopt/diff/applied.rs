//! Lets the state stand in for the repository, in a unit that has no inventory.

use crate::model::{Base64Value, Entry, Module, Secrets, StoredEnvironment};
use crate::terraform::State;

/// An entry and values for each Secret of `state`, as its last apply left it.
pub fn as_applied(state: &State, live: &Secrets) -> StoredEnvironment {
    let mut stored = StoredEnvironment { module: Module::Sadopt, ..StoredEnvironment::default() };
    for (_, secret, applied) in state.all_secrets() {
        let mut entry = Entry::new(secret.clone(), secret.into());
        (entry.k8s_type, entry.immutable) = (applied.secret_type.clone(), applied.immutable);
        if applied.is_write_only() {
            entry.rest.insert("lifecycle".to_owned(), serde_json::json!({"ignore_changes": true}));
        }
        let values = applied.values.iter().filter_map(|(key, value)| {
            // The state has lost those bytes of a value that were not text.
            let live = live.get(secret).and_then(|live| live.data.get(key)?.decode().ok());
            let bytes = live.as_ref().filter(|live| value.may_have_been(live)).or(value.bytes())?;
            Some((key.clone(), Base64Value::encode(bytes.expose())))
        });
        stored.values.insert(entry.key(), values.collect());
        // A Secret at two addresses counts once.
        if stored.entries.of(secret).is_none() {
            let _ = stored.entries.push(entry);
        }
    }
    stored
}
