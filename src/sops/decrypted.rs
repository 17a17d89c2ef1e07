//! A sops file whose values have been decrypted and verified.

use std::ops::Range;
use std::{fmt, thread};

use super::cipher::{DataKey, Kind, Token, Unsealed};
use super::leaves::{Leaf, Leaves};
use super::mac::{Mac, Stamp};
use super::metadata::{self, Metadata};
use super::{CreationRule, EncryptedFile, Error, Keyring, METADATA_KEY, WrappedDataKey};
use crate::model::SecretBytes;
use crate::threads::outcome_of;
use crate::yaml::{Document, Edit, Extras, Node, Room, Value};

/// A decrypted value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plain {
    /// Its bytes, as sops hashes them.
    pub bytes: SecretBytes,
    pub kind: Kind,
}

/// A sops file with its data key and its plaintext.
pub struct DecryptedFile {
    pub(super) encrypted: EncryptedFile,
    pub(super) key: DataKey,
    pub(super) leaves: Leaves,
    pub(super) plain: SecretBytes,
    /// The MAC of the first so many leaves, now and then, so that an edit hashes only from there on.
    pub(super) milestones: Vec<(usize, Mac)>,
}

/// A `#` comment that is stored encrypted.
pub(super) struct Comment<'a> {
    pub span: Range<usize>,
    pub path: &'a str,
    pub plain: SecretBytes,
}

/// New text for one token of a file.
pub(super) type Swap = (Range<usize>, String);

impl DecryptedFile {
    /// A file with no values, under a new data key. It exists only in memory.
    pub fn create(rule: &CreationRule, keyring: &Keyring) -> Result<Self, Error> {
        Self::empty(WrappedDataKey::new(&rule.key_groups, keyring)?, rule)
    }

    pub(super) fn empty(
        WrappedDataKey { key, wrapping }: WrappedDataKey,
        rule: &CreationRule,
    ) -> Result<Self, Error> {
        let last_modified = Stamp::now();
        let mac = Mac::new(rule.mac_only_encrypted).seal(&key, &last_modified)?;
        let metadata = Metadata {
            wrapping,
            rule: rule.rule.clone(),
            mac_only_encrypted: rule.mac_only_encrypted,
            stamp: Stamp { last_modified, mac },
        };
        let text = Value::Map(vec![metadata.into_entry()]).to_yaml_indented(rule.indent);
        EncryptedFile::parse(text)?.decrypt_with(key)
    }

    /// Whether whoever can read one of the two files can read the other.
    pub fn shares_data_key(&self, other: &Self) -> bool {
        self.key == other.key
    }

    /// The file as it is stored: its rule, recipients and time.
    pub fn encrypted(&self) -> &EncryptedFile {
        &self.encrypted
    }

    /// The file's structure. [`Self::plaintext`] gives the value of one of its nodes.
    pub fn document(&self) -> &Document {
        &self.encrypted.document
    }

    /// The value of a scalar of this file. A null, a collection and the metadata have none.
    pub fn plaintext(&self, node: Node<'_>) -> Option<Plain> {
        let (bytes, kind) = self.value(node)?;
        Some(Plain { bytes: self.plain.share(bytes), kind })
    }

    pub(super) fn value(&self, node: Node<'_>) -> Option<(&[u8], Kind)> {
        let leaf = self.leaves.of(node)?;
        Some((self.bytes(leaf), leaf.kind?))
    }

    pub(super) fn bytes(&self, leaf: &Leaf) -> &[u8] {
        &self.plain.expose()[leaf.plain.clone()]
    }

    /// The MAC of the leaves before the place `end`.
    pub(super) fn mac_before(&self, end: usize) -> Mac {
        let passed = self.milestones.iter().take_while(|(count, _)| *count <= end);
        let (start, mut mac) =
            passed.last().cloned().unwrap_or_else(|| (0, self.encrypted.new_mac()));
        self.hash(start..end, &mut mac);
        mac
    }

    /// The MAC of every value.
    pub(super) fn mac(&self) -> Mac {
        self.mac_before(self.leaves.all.len())
    }

    /// Adds the leaves at these places to `mac`.
    pub(super) fn hash(&self, places: Range<usize>, mac: &mut Mac) {
        for leaf in self.leaves.all[places].iter().filter(|leaf| self.encrypted.is_hashed(leaf)) {
            mac.update(self.bytes(leaf));
        }
    }

    /// Puts `token` in place of a value, in quotes if the value has them.
    pub(super) fn swap(&self, span: Range<usize>, token: String) -> Swap {
        let is_quoted = self.document().text()[span.clone()].ends_with(['"', '\'']);
        (span, if is_quoted { format!("\"{token}\"") } else { token })
    }

    /// The encrypted comments within `span`. One is encrypted for the map that sops attached it
    /// to, which is around the value before it or after it; only the right path decrypts it.
    pub(super) fn comments(&self, span: Range<usize>) -> impl Iterator<Item = Comment<'_>> {
        self.document().comments(span).iter().filter_map(|span| {
            let text = self.document().text()[span.clone()].trim_end();
            let token = Token::parse(text)?;
            let next = self.leaves.all.partition_point(|leaf| leaf.span.start < span.start);
            let neighbours = self.leaves.all.iter().skip(next.saturating_sub(1)).take(2);
            let paths = neighbours.map(|leaf| self.leaves.path(leaf)).chain([":"]);
            let mut paths =
                paths.flat_map(|path| path.match_indices(':').map(|(colon, _)| &path[..=colon]));
            let (path, plain) = paths.find_map(|path| Some((path, self.key.open(token, path)?)))?;
            Some(Comment { span: span.start..span.start + text.len(), path, plain })
        })
    }

    /// The text after `edits` and `swaps`. The rooms of the edits get the tokens for `values` under
    /// `key`. Meanwhile `mac` hashes the values of the new text.
    pub(super) fn rewrite(
        &self,
        mut edits: Vec<Edit>,
        mut swaps: Vec<Swap>,
        values: &[Unsealed<'_>],
        key: &DataKey,
        mac: impl FnOnce() -> Mac + Send,
    ) -> Result<String, Error> {
        let last_modified = Stamp::now();
        let room = Room { number: values.len(), length: Mac::token_len() };
        edits.extend(metadata::restamp(self.document(), &last_modified, Value::Room(room)));
        swaps.sort_unstable_by_key(|(span, _)| span.start);
        let extras = Extras { swaps: &swaps, last_key: Some(METADATA_KEY) };
        let mut text = thread::scope(|threads| {
            let mac = threads.spawn(|| mac().seal(key, &last_modified));
            self.document().apply_and_fill(&edits, &extras, |rooms| {
                key.seal_into(values, &mut rooms[..room.number])?;
                let mac = outcome_of(mac)?;
                rooms[room.number].copy_from_slice(mac.as_bytes());
                Ok::<_, Error>(())
            })
        })?;
        if self.document().roots().nth(1).is_some() {
            text = metadata::repeat(text)?;
        }
        // A marker comment that loses its entry passes to the next one. Only reading shows that.
        let rule = self.encrypted.rule();
        if rule.reads_comments()
            && EncryptedFile::parse(text.clone())?.decrypt_with(key.clone()).is_err()
        {
            return Err(Error::WouldMoveComment { rule: rule.to_string() });
        }
        Ok(text)
    }
}

impl fmt::Debug for DecryptedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenFile({})", self.encrypted.last_modified())
    }
}
