//! Finding a declared Secret by its key, changing that key, and giving it up.

use miette::Diagnostic;

use crate::adopt::phrase::nearest;
use crate::model::{
    ComputedKeys, Entries, Entry, ResourceKey, SecretEdit, SecretRef, StoredEnvironment,
    StoredSecret,
};
use crate::repo::Module;

/// A key that cannot be used as asked.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum KeyError {
    #[error(
        "no entry has the key or Secret `{name}`{}",
        .nearest.as_ref().map(|key| format!("; did you mean `{key}`?")).unwrap_or_default()
    )]
    Unknown { name: String, nearest: Option<String> },
    #[error("the key `{0}` belongs to {1}")]
    Taken(ResourceKey, SecretRef),
    #[error(
        "values are stored under `{0}` already, with no entry; remove them or choose another key"
    )]
    HoldsValues(ResourceKey),
    #[error(
        "{0} has `random_keys`, which the module may draw anew under another key; `sadopt capture \
         {0}` pins its values first"
    )]
    RandomKeys(SecretRef),
}

/// The entry that a user means by a resource key or by `namespace/name`.
pub fn declared<'a>(entries: &'a Entries, name: &str) -> Result<&'a Entry, KeyError> {
    let found = entries.with_key(name).or_else(|| entries.of(&name.parse().ok()?));
    found.ok_or_else(|| KeyError::Unknown {
        name: name.to_owned(),
        nearest: nearest(name, entries.iter().map(|entry| entry.key().to_string())),
    })
}

/// Takes out an entry and its values.
pub fn release(stored_env: &StoredEnvironment, entry: &Entry) -> SecretEdit {
    SecretEdit {
        after: StoredSecret { key: entry.key(), entry: None, values: None },
        ..stored_env.edit(entry)
    }
}

/// Puts an entry and its values under `key`.
pub fn rename(
    stored_env: &StoredEnvironment,
    entry: &Entry,
    key: &ResourceKey,
    module: Module,
) -> Result<SecretEdit, KeyError> {
    let mut edit = stored_env.edit(entry);
    if *key == entry.key() {
        return Ok(edit);
    } else if let Some(other) = stored_env.entries.with_key(key.as_str()) {
        return Err(KeyError::Taken(key.clone(), other.secret.clone()));
    } else if stored_env.values.contains_key(key) {
        return Err(KeyError::HoldsValues(key.clone()));
    }
    let is_pinned = |(random, _)| {
        let values = edit.before.values.as_ref();
        values.is_some_and(|values| !entry.merge || values.contains_key(random))
    };
    // sadopt's own module keeps them by the Secret's name.
    if module == Module::Custom && !entry.computed(ComputedKeys::Random).all(is_pinned) {
        return Err(KeyError::RandomKeys(entry.secret.clone()));
    }
    edit.after.key = key.clone();
    edit.after.entry.iter_mut().for_each(|entry| entry.set_key(key.clone()));
    Ok(edit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_keys_hold_an_entry_to_its_key_until_they_are_pinned() {
        let (entry, key) =
            (Entry::example("random_keys: {salt: {length: 8}}"), "new".parse().unwrap());
        let mut stored_env = StoredEnvironment::default();
        assert!(matches!(
            rename(&stored_env, &entry, &key, Module::Custom),
            Err(KeyError::RandomKeys(_))
        ));
        stored_env.values.insert(entry.key(), Default::default());
        assert_eq!(
            rename(&stored_env, &entry, &key, Module::Custom).unwrap().after.entry.unwrap().key(),
            key
        );
    }

    #[test]
    fn a_misspelt_key_gets_the_nearest() {
        let mut entries = Entries::default();
        entries.push(Entry::example("resource_key: postgres")).unwrap();
        assert!(declared(&entries, "app/db").is_ok());
        assert!(
            declared(&entries, "postgers")
                .unwrap_err()
                .to_string()
                .ends_with("did you mean `postgres`?")
        );
        assert!(declared(&entries, "redis").unwrap_err().to_string().ends_with("`redis`"));
    }
}
