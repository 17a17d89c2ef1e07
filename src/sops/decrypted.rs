//! A sops file whose values have been decrypted and verified.

use std::fmt;
use std::ops::Range;

use super::cipher::{Ciphertext, DataKey, Plaintext, ValueType};
use super::leaves::{Leaf, LeafWalk, Leaves, Stored};
use super::mac::Mac;
use super::metadata::Metadata;
use super::{CreationRule, EncryptedFile, Error, Keyring, WrappedDataKey};
use crate::model::SecretBytes;
use crate::threads::map_all;
use crate::yaml::{Document, Node, Replacement, Scalar, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecryptedValue {
    /// Its bytes, as sops hashes them.
    pub bytes: SecretBytes,
    pub kind: ValueType,
}

/// A sops file with its data key and its plaintext.
pub struct DecryptedFile {
    pub(super) encrypted: EncryptedFile,
    pub(super) key: DataKey,
    pub(super) leaves: Leaves,
    pub(super) plain: SecretBytes,
}

/// A `#` comment that is stored encrypted.
pub(super) struct Comment<'a> {
    pub span: Range<usize>,
    pub path: &'a str,
    pub plain: SecretBytes,
}

/// A value or a comment, and where its ciphertext is in the text.
pub(super) struct LocatedValue<'a> {
    pub span: Range<usize>,
    pub value: Plaintext<'a>,
}

impl EncryptedFile {
    /// Decrypts every value and verifies the MAC.
    pub fn decrypt(self, keyring: &Keyring) -> Result<DecryptedFile, Error> {
        let key = self.key(keyring)?;
        self.decrypt_with(key)
    }

    pub(super) fn decrypt_with(self, key: DataKey) -> Result<DecryptedFile, Error> {
        let file = self.decrypt_unverified(key)?;
        file.mac().verify(&file.key, &file.encrypted.metadata.stored_mac)?;
        Ok(file)
    }

    /// Decrypts every value, whatever the stored MAC says.
    pub(super) fn decrypt_unverified(self, key: DataKey) -> Result<DecryptedFile, Error> {
        let LeafWalk { leaves, stored, in_clear, .. } = LeafWalk::of(&self.document, self.rule())?;
        if let Some(node) = in_clear.first() {
            let rule = self.rule().to_string();
            return Err(Error::ClearValue { position: node.position(), rule });
        }
        // All plaintexts share one buffer, and each leaf is decrypted into its own part of it.
        let mut plain = vec![0; leaves.plain_len()];
        let mut rest = plain.as_mut_slice();
        let parts = leaves.all.iter().filter_map(|leaf| rest.split_off_mut(..leaf.plain.len()));
        let results = map_all(parts.enumerate(), |(index, part)| match &stored[index] {
            Stored::Clear(text) => {
                part.copy_from_slice(text.as_bytes());
                true
            }
            Stored::Ciphertext(ciphertext) => {
                let path = leaves.path(&leaves.all[index]);
                key.decrypt_into(*ciphertext, path, part).is_some()
                    && is_of_type(ciphertext.kind, part)
            }
        });
        let plain = SecretBytes::from(plain);
        if let Some(failed) = results.iter().position(|is_decrypted| !is_decrypted) {
            let position = self.document.position(leaves.all[failed].span.start);
            return Err(Error::Undecryptable { position });
        }
        Ok(DecryptedFile { encrypted: self, key, leaves, plain })
    }
}

/// Whether `plain` is a value of this kind. The cipher does not cover a ciphertext's `type`.
fn is_of_type(kind: ValueType, plain: &[u8]) -> bool {
    let text = || std::str::from_utf8(plain).unwrap_or_default();
    match kind {
        ValueType::Str | ValueType::Bytes | ValueType::Comment => true,
        ValueType::Int => text().parse::<i128>().is_ok(),
        ValueType::Float => text().parse::<f64>().is_ok(),
        ValueType::Bool => matches!(Scalar::of_plain(text()), Scalar::Bool(_)),
        ValueType::Time => matches!(Scalar::of_plain(text()), Scalar::Time(_)),
    }
}

impl DecryptedFile {
    /// A file with no values, under a new data key. It exists only in memory.
    pub fn create(rule: &CreationRule, keyring: &Keyring) -> Result<Self, Error> {
        Self::empty(WrappedDataKey::new(&rule.key_groups, keyring)?, rule)
    }

    pub(super) fn empty(
        WrappedDataKey { key, master_keys }: WrappedDataKey,
        rule: &CreationRule,
    ) -> Result<Self, Error> {
        let metadata = Metadata {
            master_keys,
            rule: rule.rule.clone(),
            mac_only_encrypted: rule.mac_only_encrypted,
            stored_mac: Mac::new(rule.mac_only_encrypted).encrypt(&key)?,
        };
        let text = Value::Map(vec![metadata.into_entry()]).to_yaml_indented(rule.indent);
        EncryptedFile::parse(text)?.decrypt_with(key)
    }

    /// Whether whoever can read one of the two files can read the other.
    pub(crate) fn shares_data_key(&self, other: &Self) -> bool {
        self.key == other.key
    }

    /// The file as it is stored: its rule, recipients and time.
    pub fn encrypted(&self) -> &EncryptedFile {
        &self.encrypted
    }

    /// The file's structure. [`Self::plaintext`] gives the value of one of its nodes.
    pub(crate) fn document(&self) -> &Document {
        &self.encrypted.document
    }

    /// The value of a scalar of this file. A null, a collection and the metadata have none.
    pub(crate) fn plaintext(&self, node: Node<'_>) -> Option<DecryptedValue> {
        let (bytes, kind) = self.value(node)?;
        Some(DecryptedValue { bytes: self.plain.share(bytes), kind })
    }

    pub(super) fn value(&self, node: Node<'_>) -> Option<(&[u8], ValueType)> {
        let leaf = self.leaves.of(node)?;
        Some((self.bytes(leaf), leaf.kind?))
    }

    pub(super) fn bytes(&self, leaf: &Leaf) -> &[u8] {
        &self.plain.expose()[leaf.plain.clone()]
    }

    pub(super) fn mac(&self) -> Mac {
        let mut mac = self.encrypted.new_mac();
        self.hash(0..self.leaves.all.len(), &mut mac);
        mac
    }

    /// Adds the values of this range of [`Leaves::all`] to `mac`.
    pub(super) fn hash(&self, places: Range<usize>, mac: &mut Mac) {
        for leaf in self.leaves.all[places].iter().filter(|leaf| self.encrypted.is_hashed(leaf)) {
            mac.update(self.bytes(leaf));
        }
    }

    /// Puts `ciphertext` in place of a value, in quotes if the value has them.
    pub(super) fn replacement(&self, span: Range<usize>, ciphertext: String) -> Replacement {
        let is_quoted = self.document().text()[span.clone()].ends_with(['"', '\'']);
        Replacement { span, text: if is_quoted { format!("\"{ciphertext}\"") } else { ciphertext } }
    }

    pub(super) fn all_comments(&self) -> Vec<Comment<'_>> {
        self.comments(0..self.document().text().len()).collect()
    }

    /// Every value that is stored encrypted, followed by `comments`.
    pub(super) fn encrypted_values<'a>(
        &'a self,
        comments: &'a [Comment<'_>],
    ) -> Vec<LocatedValue<'a>> {
        let leaves =
            self.leaves.all.iter().filter(|leaf| leaf.is_encrypted && !leaf.plain.is_empty());
        let values = leaves.filter_map(|leaf| {
            let (plain, path) = (self.bytes(leaf), self.leaves.path(leaf));
            let value = Plaintext { plain, kind: leaf.kind?, path };
            Some(LocatedValue { span: leaf.span.clone(), value })
        });
        let comments = comments.iter().map(|Comment { span, path, plain }| {
            let value = Plaintext { plain: plain.expose(), kind: ValueType::Comment, path };
            LocatedValue { span: span.clone(), value }
        });
        values.chain(comments).collect()
    }

    /// The encrypted comments within `span`. A comment is encrypted for the path of the map that
    /// sops attached it to, which the text does not show. That map holds the value before the
    /// comment or the one after it, so each prefix of those two paths is tried.
    pub(super) fn comments(&self, span: Range<usize>) -> impl Iterator<Item = Comment<'_>> {
        self.document().comments(span).iter().filter_map(|span| {
            let text = self.document().text()[span.clone()].trim_end();
            let ciphertext = Ciphertext::parse(text)?;
            let next = self.leaves.all.partition_point(|leaf| leaf.span.start < span.start);
            let neighbours = self.leaves.all.iter().skip(next.saturating_sub(1)).take(2);
            let paths = neighbours.map(|leaf| self.leaves.path(leaf)).chain([":"]);
            let mut paths =
                paths.flat_map(|path| path.match_indices(':').map(|(colon, _)| &path[..=colon]));
            let (path, plain) =
                paths.find_map(|path| Some((path, self.key.decrypt(ciphertext, path)?)))?;
            Some(Comment { span: span.start..span.start + text.len(), path, plain })
        })
    }
}

impl fmt::Debug for DecryptedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DecryptedFile({})", self.encrypted.last_modified())
    }
}
