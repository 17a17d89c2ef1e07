//! Chooses the resource keys of the Secrets that one capture takes.

use std::collections::{HashMap, HashSet};

use crate::adopt::{KeyError, require_free_key};
use crate::model::{Entries, ResourceKey, SecretName, SecretRef};
use crate::terraform::{Blocks, Instance};

pub struct KeyChooser<'a> {
    entries: &'a Entries,
    asked: Option<&'a ResourceKey>,
    /// The last address of each released Secret.
    released: HashMap<SecretRef, &'a Instance>,
    /// Keys under which the state may still hold a Secret that was moved or released.
    former_keys: HashSet<&'a ResourceKey>,
    secrets_by_name: HashMap<&'a SecretName, usize>,
}

impl<'a> KeyChooser<'a> {
    pub fn new(
        entries: &'a Entries,
        blocks: &'a Blocks,
        asked: Option<&'a ResourceKey>,
        secrets: impl Iterator<Item = &'a SecretRef>,
    ) -> Self {
        let mut secrets_by_name = HashMap::new();
        secrets.for_each(|secret| *secrets_by_name.entry(&secret.name).or_default() += 1);
        Self {
            entries,
            asked,
            released: blocks.guards().collect(),
            former_keys: blocks.former_keys().collect(),
            secrets_by_name,
        }
    }

    /// The first that applies: the declared key, the one asked for, the one from before a release,
    /// the Secret's name if no other Secret has a claim to it, and `namespace/name`.
    pub fn key_of(&self, secret: &SecretRef) -> Result<ResourceKey, KeyError> {
        if let Some(entry) = self.entries.of(secret) {
            return Ok(entry.key());
        }
        let is_free = |key: &ResourceKey| require_free_key(self.entries, secret, key).is_ok();
        let name = ResourceKey::from(&secret.name);
        let key = if let Some(asked) = self.asked {
            asked.clone()
        } else if let Some(address) = self.released.get(secret)
            && is_free(&address.key)
        {
            address.key.clone()
        } else if self.secrets_by_name[&secret.name] == 1
            && !self.former_keys.contains(&name)
            && is_free(&name)
        {
            name
        } else {
            secret.into()
        };
        require_free_key(self.entries, secret, &key).map(|()| key)
    }
}
