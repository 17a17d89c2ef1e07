//! Changing a Secret's resource key.

use crate::adopt::{DataSource, KeyError, require_free_key};
use crate::model::{ComputedKeys, Entry, ResourceKey, SecretEdit, StoredEnvironment};

/// Puts an entry and its values under `key`.
pub fn rename(
    stored: &StoredEnvironment,
    entry: &Entry,
    key: &ResourceKey,
) -> Result<SecretEdit, KeyError> {
    let mut edit = stored.start_edit(entry);
    if *key == entry.key() {
        return Ok(edit);
    }
    match require_free_key(&stored.entries, &entry.secret, key) {
        // The other entry's key is at fault, and was before.
        Ok(()) | Err(KeyError::Ambiguous { .. }) => {}
        Err(error) => return Err(error),
    }
    if stored.values.contains_key(key) {
        return Err(KeyError::HoldsValues(key.clone()));
    }
    let source = DataSource::at_creation(entry, stored.values_of(entry), &stored.module);
    let is_drawn = |(random, _): (&str, _)| match source {
        DataSource::Stored(_) => false,
        DataSource::Overlay(values) => !values.contains_key(random),
        DataSource::Computed | DataSource::External | DataSource::Missing => true,
    };
    if !stored.module.keeps_random_values_on_rename()
        && entry.computed(ComputedKeys::Random).any(is_drawn)
    {
        return Err(KeyError::RandomKeys(entry.secret.clone()));
    }
    edit.after.key = key.clone();
    edit.after.entry.iter_mut().for_each(|entry| entry.set_key(key.clone()));
    Ok(edit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;

    #[test]
    fn a_key_stays_while_a_custom_module_draws_random_values_under_it() {
        let entry = entry("random_keys: {salt: {length: 8}}");
        let renames = |values, module| {
            let env = environment(&[stored(entry.clone(), values)], module);
            rename(&env, &entry, &"new".parse().unwrap()).is_ok()
        };
        assert!(!renames("", Module::default()));
        assert!(renames("salt=s", Module::default()) && renames("", Module::Sadopt));
    }
}
