//! Changing some values of a file, and keeping the ciphertext of all others.

mod planner;
mod rekey;
mod value_edit;
mod write;

use self::planner::EditPlanner;
pub use self::value_edit::{Content, ValueEdit};
use super::{CreationRule, DecryptedFile, Error, METADATA_KEY, Rule};
use crate::yaml::{Path, PathTree};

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
        let mut planner = EditPlanner::new(self);
        planner.visit(root, &tree, self.encrypted.rule().top())?;
        planner.has_edits().then(|| planner.finish()).transpose()
    }

    /// The text of a new file that holds `content`, a map, under this file's data key and wrapped
    /// keys, so that making it needs no key service. Every value is encrypted, whatever this
    /// file's rule is.
    pub fn new_file_with_same_key(&self, content: &Content) -> Result<String, Error> {
        if !matches!(content, Content::Map(entries) if entries.iter().all(|(name, _)| name != METADATA_KEY))
        {
            return Err(Error::Reserved { path: Path::keys([METADATA_KEY]) });
        }
        let rule = CreationRule {
            key_groups: self.encrypted.key_groups(),
            rule: Rule::everything(),
            mac_only_encrypted: false,
            indent: 2,
        };
        let empty = Self::empty(self.wrapped_data_key(), &rule)?;
        let root = empty.document().root().ok_or(Error::NotSops)?;
        let mut planner = EditPlanner::new(&empty);
        planner.assign(root, content, rule.rule.top())?;
        Ok(planner.finish()?.into_text())
    }
}
