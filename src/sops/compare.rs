//! What differs between two versions of a file, as far as the keys at hand can show it.

use std::collections::BTreeMap;

use super::cipher::Ciphertext;
use super::leaves::is_metadata;
use super::{DecryptedFile, EncryptedFile, Error, Keyring};
use crate::yaml::Node;

/// A file, decrypted if that was possible.
#[derive(Debug)]
pub enum MaybeDecrypted {
    /// No key opens it, so its MAC is unchecked.
    Locked(EncryptedFile),
    Open(DecryptedFile),
}

/// What happened to one value. Of several for one list, the first in this order is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delta {
    Added,
    Removed,
    /// It differs or, if a version is locked, was at least written anew.
    Changed,
    /// It is under another data key, so its ciphertext tells nothing.
    Unknown,
    Same,
}

#[derive(Debug)]
pub struct FileComparison<'a> {
    /// Every scalar by the keys that lead to it, and every empty map.
    pub values: BTreeMap<Vec<&'a str>, Delta>,
    pub is_rotated: bool,
}

impl MaybeDecrypted {
    /// Parses `text`, and decrypts it unless there is no key for it.
    pub fn new(text: String, keyring: &Keyring) -> Result<Self, Error> {
        let file = EncryptedFile::parse(text)?;
        match file.key(keyring) {
            Ok(key) => file.decrypt_with(key).map(Self::Open),
            Err(_) => Ok(Self::Locked(file)),
        }
    }

    pub fn encrypted(&self) -> &EncryptedFile {
        match self {
            Self::Locked(file) => file,
            Self::Open(file) => file.encrypted(),
        }
    }

    /// The nodes at the end of each path. The items of a list share its path.
    fn values(&self) -> BTreeMap<Vec<&str>, Vec<Node<'_>>> {
        fn visit<'a>(
            node: Node<'a>,
            keys: &mut Vec<&'a str>,
            values: &mut BTreeMap<Vec<&'a str>, Vec<Node<'a>>>,
        ) {
            if node.numbers().len() == 1 {
                values.entry(keys.clone()).or_default().push(node);
            }
            for (key, value) in node.own_entries() {
                if !(keys.is_empty() && is_metadata(key)) {
                    keys.push(key.text().unwrap_or_default());
                    visit(value, keys, values);
                    keys.pop();
                }
            }
            node.items().for_each(|item| visit(item, keys, values));
        }
        let mut values = BTreeMap::new();
        self.encrypted()
            .document()
            .roots()
            .for_each(|root| visit(root, &mut Vec::new(), &mut values));
        values
    }
}

impl<'a> FileComparison<'a> {
    /// Compares two versions, either of which may not exist.
    pub fn new(old: Option<&'a MaybeDecrypted>, new: Option<&'a MaybeDecrypted>) -> Self {
        let values =
            |file: Option<&'a MaybeDecrypted>| file.map(MaybeDecrypted::values).unwrap_or_default();
        let (mut before, after) = (values(old), values(new));
        let open = match (old, new) {
            (Some(MaybeDecrypted::Open(old)), Some(MaybeDecrypted::Open(new))) => Some((old, new)),
            _ => None,
        };
        let keeps_ciphertext = || {
            let mut pairs = after
                .iter()
                .filter_map(|(keys, nodes)| nodes.first().zip(before.get(keys)?.first()));
            pairs.any(|(a, b)| ciphertext_of(*a).is_some() && a.text() == b.text())
        };
        let is_rotated = match (open, old.zip(new)) {
            (Some((old, new)), _) => old.key != new.key,
            (None, Some((old, new))) => {
                !old.encrypted()
                    .metadata
                    .master_keys
                    .overlaps(&new.encrypted().metadata.master_keys)
                    && !keeps_ciphertext()
            }
            (None, None) => false,
        };
        let compare =
            |(a, b): (&Node<'_>, &Node<'_>)| match (open, ciphertext_of(*a).zip(ciphertext_of(*b)))
            {
                (Some((old, new)), _) if old.value(*a) == new.value(*b) => Delta::Same,
                (None, _) if a.text() == b.text() => Delta::Same,
                (None, Some((a, b))) if is_rotated && a.plain_len() == b.plain_len() => {
                    Delta::Unknown
                }
                _ => Delta::Changed,
            };
        let mut values = BTreeMap::new();
        for (keys, nodes) in after {
            let delta = match before.remove(&keys) {
                None => Delta::Added,
                Some(was) if was.len() != nodes.len() => Delta::Changed,
                Some(was) => was.iter().zip(&nodes).map(compare).min().unwrap_or(Delta::Same),
            };
            values.insert(keys, delta);
        }
        values.extend(before.into_keys().map(|keys| (keys, Delta::Removed)));
        Self { values, is_rotated }
    }
}

fn ciphertext_of(node: Node<'_>) -> Option<Ciphertext<'_>> {
    Ciphertext::parse(node.text()?)
}
