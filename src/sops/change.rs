//! Changing some values of a file, and leaving the ciphertext of all others.

use super::planner::Planner;
use super::{DecryptedFile, Error, METADATA_KEY};
use crate::model::SecretBytes;
use crate::yaml::{Path, PathTree, Step};

/// What is to be stored.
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
    fn path(&self) -> &Path {
        let (Self::Set(path, _) | Self::Remove(path) | Self::Rename(path, _)) = self;
        path
    }

    fn touches_metadata(&self) -> bool {
        match (self, self.path().steps()) {
            (_, [Step::Key(first), ..]) if first == METADATA_KEY => true,
            (Self::Rename(_, name), [_]) => name == METADATA_KEY,
            (Self::Set(_, Content::Map(entries)), []) => {
                entries.iter().any(|(key, _)| key == METADATA_KEY)
            }
            (_, steps) => steps.is_empty(),
        }
    }
}

impl DecryptedFile {
    /// The text of the file after `changes`, or `None` if they change nothing. A value that the
    /// file's rule would leave in clear is refused.
    pub fn apply(&self, changes: &[ValueEdit]) -> Result<Option<String>, Error> {
        Ok(self.edited(changes)?.map(Self::into_text))
    }

    pub(super) fn edited(&self, changes: &[ValueEdit]) -> Result<Option<Self>, Error> {
        if let Some(change) = changes.iter().find(|change| change.touches_metadata()) {
            return Err(Error::Reserved { path: change.path().clone() });
        }
        let root = self.document().root().ok_or(Error::NotSops)?;
        let tree = PathTree::new(changes.iter().map(|change| (change.path(), change)));
        let mut planner = Planner::new(self);
        planner.visit(root, &tree, self.encrypted.rule().top())?;
        planner.has_edits().then(|| planner.finish()).transpose()
    }

    /// The text of this file with `content` alone.
    pub(super) fn filled_with(&self, content: &Content) -> Result<String, Error> {
        let root = self.document().root().ok_or(Error::NotSops)?;
        let mut planner = Planner::new(self);
        planner.assign(root, content, self.encrypted.rule().top())?;
        Ok(planner.finish()?.into_text())
    }
}
