//! What the repository holds for each Secret, and changes to it.

use std::collections::HashMap;

use super::{Entries, Entry};
use crate::cluster::{Data, SecretRef};
use crate::terraform::ResourceKey;

/// What the repository holds for one Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    /// The key that it has, or would have.
    pub key: ResourceKey,
    /// Its declaration.
    pub entry: Option<Entry>,
    /// The values under the key.
    pub values: Option<Data>,
}

/// A change to what the repository holds for one Secret. Every command that edits declarations
/// or values decides on these, and [`super::Editor`] turns them into writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    /// The live Secret.
    pub secret: SecretRef,
    /// As things stand.
    pub before: Holding,
    /// As they will be.
    pub after: Holding,
    /// Whether Terraform's state may hold the Secret as things stand. Only a first adoption, and
    /// its undoing before any apply, are sure that it does not.
    pub may_be_in_state: bool,
}

impl Revision {
    /// Whether anything changes.
    pub fn is_change(&self) -> bool {
        self.before != self.after
    }
}

/// One environment's entries and values.
#[derive(Debug, Default)]
pub struct Holdings {
    /// The declarations.
    pub entries: Entries,
    /// The values by resource key, with or without an entry.
    pub values: HashMap<ResourceKey, Data>,
}

impl Holdings {
    /// What is held for a declared Secret.
    pub fn of(&self, entry: &Entry) -> Holding {
        Holding { entry: Some(entry.clone()), ..self.undeclared(entry.key()) }
    }

    /// What is held under a key that no entry has.
    pub fn undeclared(&self, key: ResourceKey) -> Holding {
        Holding { values: self.values.get(&key).cloned(), entry: None, key }
    }

    /// A revision of a declared Secret that changes nothing yet.
    pub fn revision(&self, entry: &Entry) -> Revision {
        Revision {
            secret: entry.secret.clone(),
            before: self.of(entry),
            after: self.of(entry),
            may_be_in_state: true,
        }
    }
}
