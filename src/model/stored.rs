//! What the repository holds for each Secret, and changes to it.

use std::collections::HashMap;

use super::inventory::entries::Entries;
use super::inventory::entry::Entry;
use super::inventory::resource_key::ResourceKey;
use super::kubernetes::data::SecretData;
use super::kubernetes::names::SecretRef;

/// What the repository holds for one Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredSecret {
    /// The key that it has, or would have.
    pub key: ResourceKey,
    pub entry: Option<Entry>,
    /// The values under the key.
    pub values: Option<SecretData>,
}

/// A change to what the repository holds for one Secret. Every command that edits declarations
/// or values decides on these, and [`super::Editor`] turns them into writes.
#[derive(Clone, Debug, PartialEq)]
pub struct SecretEdit {
    /// The live Secret.
    pub secret: SecretRef,
    /// As things stand.
    pub before: StoredSecret,
    /// As they will be.
    pub after: StoredSecret,
    /// Whether Terraform's state may hold the Secret as things stand. Only a first adoption, and
    /// its undoing before any apply, are sure that it does not.
    pub may_be_in_state: bool,
}

impl SecretEdit {
    /// Whether anything changes.
    pub fn is_change(&self) -> bool {
        self.before != self.after
    }
}

/// One environment's entries and values.
#[derive(Debug, Default)]
pub struct StoredEnvironment {
    pub entries: Entries,
    /// The values by resource key, with or without an entry.
    pub values: HashMap<ResourceKey, SecretData>,
}

impl StoredEnvironment {
    /// What is held for a declared Secret.
    pub fn of(&self, entry: &Entry) -> StoredSecret {
        StoredSecret { entry: Some(entry.clone()), ..self.undeclared(entry.key()) }
    }

    /// What is held under a key that no entry has.
    pub fn undeclared(&self, key: ResourceKey) -> StoredSecret {
        StoredSecret { values: self.values.get(&key).cloned(), entry: None, key }
    }

    /// A revision of a declared Secret that changes nothing yet.
    pub fn edit(&self, entry: &Entry) -> SecretEdit {
        SecretEdit {
            secret: entry.secret.clone(),
            before: self.of(entry),
            after: self.of(entry),
            may_be_in_state: true,
        }
    }
}
