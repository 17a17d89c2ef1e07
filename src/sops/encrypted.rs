//! A sops file as anyone can read it, and the way to its values.

use std::collections::BTreeSet;
use std::fmt;

use super::cipher::{DataKey, ValueType};
use super::leaves::{Leaf, LeafWalk};
use super::mac::Mac;
use super::metadata::Metadata;
use super::{Error, KeyGroups, Keyring, NoKey, Recipient, Rule};
use crate::yaml::{Document, Position};

/// A sops file that has not been decrypted. Its names are readable, but nothing is verified.
pub struct EncryptedFile {
    pub(super) document: Document,
    pub(super) metadata: Metadata,
}

impl EncryptedFile {
    pub fn parse(text: String) -> Result<Self, Error> {
        Self::read(Document::parse(text)?)
    }

    pub(super) fn read(document: Document) -> Result<Self, Error> {
        let metadata = Metadata::read(&document)?;
        if let Some(position) = document.first_alias() {
            let problem = "sops ties each value to its own path, but there is an alias".to_owned();
            return Err(Error::Malformed { position, problem });
        }
        Ok(Self { document, metadata })
    }

    /// The file's structure, with ciphertext for values.
    pub(crate) fn document(&self) -> &Document {
        &self.document
    }

    pub(crate) fn rule(&self) -> &Rule {
        &self.metadata.rule
    }

    /// Everyone for whom the data key, or a share of it, is encrypted.
    pub(crate) fn recipients(&self) -> Vec<Recipient> {
        self.key_groups().recipients().into_iter().cloned().collect()
    }

    pub fn key_groups(&self) -> KeyGroups {
        self.metadata.master_keys.key_groups()
    }

    /// The recipients whose private key `keyring` can use. This tries each of them.
    pub(crate) fn held_recipients(&self, keyring: &Keyring) -> Vec<Recipient> {
        keyring.held(&self.metadata.master_keys)
    }

    /// The data key as it is encrypted for each recipient. Two files with one of these in common have
    /// the same data key.
    pub(crate) fn wrapped_keys(&self) -> BTreeSet<String> {
        self.metadata.master_keys.keys().map(|key| key.ciphertext.clone()).collect()
    }

    /// The time of the last change, in RFC 3339 form.
    pub(crate) fn last_modified(&self) -> &str {
        &self.metadata.stored_mac.last_modified
    }

    /// Where values are in clear although the rule encrypts them. This needs no key.
    pub(crate) fn clear_values(&self) -> Result<Vec<Position>, Error> {
        Ok(LeafWalk::of(&self.document, self.rule())?
            .in_clear
            .iter()
            .map(|node| node.position())
            .collect())
    }

    pub fn can_decrypt(&self, keyring: &Keyring) -> bool {
        self.key(keyring).is_ok()
    }

    pub(super) fn key(&self, keyring: &Keyring) -> Result<DataKey, NoKey> {
        keyring.data_key(&self.metadata.master_keys, |key| {
            self.metadata.stored_mac.decrypt(key).is_some()
        })
    }

    pub(super) fn new_mac(&self) -> Mac {
        Mac::new(self.metadata.mac_only_encrypted)
    }

    pub(super) fn is_hashed(&self, leaf: &Leaf) -> bool {
        leaf.kind != Some(ValueType::Comment)
            && (leaf.is_encrypted || !self.metadata.mac_only_encrypted)
    }
}

impl fmt::Debug for EncryptedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EncryptedFile({})", self.last_modified())
    }
}
