//! A sops file as anyone can read it, and the way to its values.

use std::fmt;
use std::ops::Range;

use zeroize::Zeroizing;

use super::cipher::{DataKey, Kind};
use super::leaves::{Leaf, Leaves, Stored, Survey};
use super::mac::Mac;
use super::metadata::Metadata;
use super::parallel::{self, BATCH_BYTES};
use super::{DecryptedFile, Error, KeyGroups, Keyring, NoKey, Recipient, Rule};
use crate::yaml::{Document, Position, Scalar};

/// A sops file that has not been decrypted. Its names are readable, but nothing is verified.
pub struct EncryptedFile {
    pub(super) document: Document,
    pub(super) metadata: Metadata,
}

impl EncryptedFile {
    /// Reads the structure and the metadata.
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
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The rule for what is encrypted.
    pub fn rule(&self) -> &Rule {
        &self.metadata.rule
    }

    /// Everyone for whom the data key, or a share of it, is encrypted.
    pub fn recipients(&self) -> Vec<Recipient> {
        self.key_groups().recipients().into_iter().cloned().collect()
    }

    /// The recipients in their groups.
    pub fn key_groups(&self) -> KeyGroups {
        self.metadata.wrapping.key_groups()
    }

    /// The recipients whose private key `keyring` can use. This tries each of them.
    pub fn held_recipients(&self, keyring: &Keyring) -> Vec<Recipient> {
        keyring.held(&self.metadata.wrapping)
    }

    /// The time of the last change, in RFC 3339 form.
    pub fn last_modified(&self) -> &str {
        &self.metadata.stamp.last_modified
    }

    /// Where values are in clear although the rule encrypts them. This needs no key.
    pub fn clear_values(&self) -> Result<Vec<Position>, Error> {
        Ok(Survey::of(&self.document, self.rule())?
            .exposed
            .iter()
            .map(|node| node.position())
            .collect())
    }

    /// Decrypts every value and verifies the MAC.
    pub fn decrypt(self, keyring: &Keyring) -> Result<DecryptedFile, Error> {
        let key = self.key(keyring)?;
        self.decrypt_with(key)
    }

    pub(super) fn key(&self, keyring: &Keyring) -> Result<DataKey, NoKey> {
        keyring.data_key(&self.metadata.wrapping, |key| self.metadata.stamp.open(key).is_some())
    }

    pub(super) fn decrypt_with(self, key: DataKey) -> Result<DecryptedFile, Error> {
        let file = self.decrypt_unverified(key)?;
        file.mac().verify(&file.key, &file.encrypted.metadata.stamp)?;
        Ok(file)
    }

    /// Decrypts every value, whatever the stored MAC says.
    pub(super) fn decrypt_unverified(self, key: DataKey) -> Result<DecryptedFile, Error> {
        let survey = Survey::of(&self.document, self.rule())?;
        if let Some(node) = survey.exposed.first() {
            return Err(Error::ClearValue {
                position: node.position(),
                rule: self.rule().to_string(),
            });
        }
        let mut plain = Zeroizing::new(vec![0; survey.leaves.plain_len()]);
        let (mut mac, mut count, mut milestones) = (self.new_mac(), 0, Vec::new());
        parallel::in_order(
            batches(&survey, &mut plain),
            |batch| batch.decrypt(&survey.leaves, &key),
            |decrypted| match decrypted {
                Ok(batch) => {
                    for leaf in batch.leaves.iter().filter(|leaf| self.is_hashed(leaf)) {
                        mac.update(&batch.plain[batch.range(leaf)]);
                    }
                    count += batch.leaves.len();
                    milestones.push((count, mac.clone()));
                    Ok(())
                }
                Err(leaf) => {
                    Err(Error::Undecryptable { position: self.document.position(leaf.span.start) })
                }
            },
        )?;
        let leaves = survey.leaves;
        let plain = std::mem::take(&mut *plain).into();
        Ok(DecryptedFile { encrypted: self, key, leaves, plain, milestones })
    }

    pub(super) fn new_mac(&self) -> Mac {
        Mac::new(self.metadata.mac_only_encrypted)
    }

    pub(super) fn is_hashed(&self, leaf: &Leaf) -> bool {
        leaf.kind != Some(Kind::Comment) && (leaf.is_encrypted || !self.metadata.mac_only_encrypted)
    }
}

impl fmt::Debug for EncryptedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EncryptedFile({})", self.last_modified())
    }
}

/// Neighbouring leaves, and the room for their plaintext.
struct Batch<'a> {
    leaves: &'a [Leaf],
    stored: &'a [Stored<'a>],
    plain: &'a mut [u8],
}

fn batches<'a>(survey: &'a Survey<'_>, mut plain: &'a mut [u8]) -> Vec<Batch<'a>> {
    let mut stored = survey.stored.as_slice();
    let runs = survey
        .leaves
        .all
        .chunk_by(|a, b| a.plain.start / BATCH_BYTES == b.plain.start / BATCH_BYTES);
    runs.filter_map(|leaves| {
        let length = leaves.last()?.plain.end - leaves.first()?.plain.start;
        Some(Batch {
            leaves,
            stored: stored.split_off(..leaves.len())?,
            plain: plain.split_off_mut(..length)?,
        })
    })
    .collect()
}

impl<'a> Batch<'a> {
    fn range(&self, leaf: &Leaf) -> Range<usize> {
        let start = self.leaves[0].plain.start;
        leaf.plain.start - start..leaf.plain.end - start
    }

    /// The error is the first leaf that cannot be decrypted.
    fn decrypt(self, all: &Leaves, key: &DataKey) -> Result<Self, &'a Leaf> {
        for (leaf, stored) in self.leaves.iter().zip(self.stored) {
            let range = self.range(leaf);
            let bytes = &mut self.plain[range];
            match stored {
                Stored::Clear(text) => bytes.copy_from_slice(text.as_bytes()),
                Stored::Token(token) => key
                    .open_into(*token, all.path(leaf), bytes)
                    .filter(|()| suits(token.kind, bytes))
                    .ok_or(leaf)?,
            }
        }
        Ok(self)
    }
}

/// Whether `plain` is a value of this kind. The cipher does not cover a token's `type`.
fn suits(kind: Kind, plain: &[u8]) -> bool {
    let text = || std::str::from_utf8(plain).unwrap_or_default();
    match kind {
        Kind::Str | Kind::Bytes | Kind::Comment => true,
        Kind::Int => text().parse::<i128>().is_ok(),
        Kind::Float => text().parse::<f64>().is_ok(),
        Kind::Bool => matches!(Scalar::of_plain(text()), Scalar::Bool(_)),
        Kind::Time => matches!(Scalar::of_plain(text()), Scalar::Time(_)),
    }
}
