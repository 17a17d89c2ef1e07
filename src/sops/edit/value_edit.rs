//! The changes that can be asked of a sops file.

use crate::model::SecretBytes;
use crate::sops::METADATA_KEY;
use crate::yaml::{Path, Segment};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// A string. It must be UTF-8.
    Text(SecretBytes),
    /// A map, whose keys must differ.
    Map(Vec<(String, Content)>),
}

/// One change to a file. Its path is made of keys, and refers to the file as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueEdit {
    /// Makes what is stored equal to the content. Values that already are keep their place and
    /// their ciphertext. Missing parents are created.
    Set(Path, Content),
    /// Takes a key out, if it is there.
    Remove(Path),
    /// Gives a key another name, and encrypts all below it anew.
    Rename(Path, String),
}

impl ValueEdit {
    pub(super) fn path(&self) -> &Path {
        let (Self::Set(path, _) | Self::Remove(path) | Self::Rename(path, _)) = self;
        path
    }

    pub(super) fn touches_metadata(&self) -> bool {
        match (self, self.path().segments()) {
            (_, [Segment::Key(first), ..]) if first == METADATA_KEY => true,
            (Self::Rename(_, name), [_]) => name == METADATA_KEY,
            (Self::Set(_, Content::Map(entries)), []) => {
                entries.iter().any(|(key, _)| key == METADATA_KEY)
            }
            (_, segments) => segments.is_empty(),
        }
    }
}
