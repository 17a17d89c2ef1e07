//! The entries of one environment.

use std::collections::{BTreeMap, HashMap};

use crate::model::{Entry, ResourceKey, SecretRef};

/// One environment's entries. No two share a Secret or a key.
#[derive(Debug, Default)]
pub struct Entries {
    list: Vec<Entry>,
    by_secret: BTreeMap<SecretRef, usize>,
    by_key: HashMap<ResourceKey, usize>,
}

impl Entries {
    /// Every entry, ordered by Secret.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.by_secret.values().map(|index| &self.list[*index])
    }

    pub fn of(&self, secret: &SecretRef) -> Option<&Entry> {
        self.by_secret.get(secret).map(|index| &self.list[*index])
    }

    /// Where the entry of a Secret stands in the inventory's list.
    pub fn index_of(&self, secret: &SecretRef) -> Option<usize> {
        self.by_secret.get(secret).copied()
    }

    pub fn with_key(&self, key: &str) -> Option<&Entry> {
        self.by_key.get(key).map(|index| &self.list[*index])
    }

    /// Adds the next entry of the list, or says what it has in common with an earlier one.
    pub(crate) fn push(&mut self, entry: Entry) -> Result<(), String> {
        let (index, key) = (self.list.len(), entry.key());
        if self.by_secret.insert(entry.secret.clone(), index).is_some() {
            return Err(format!("{} is declared twice; remove one entry", entry.secret));
        }
        if self.by_key.insert(key.clone(), index).is_some() {
            return Err(format!(
                "two entries have the resource key `{key}`; give one a `resource_key`"
            ));
        }
        self.list.push(entry);
        Ok(())
    }
}
