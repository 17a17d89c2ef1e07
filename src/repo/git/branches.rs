//! The two sides of a merge in git's history, which shows more than their last versions do.

use std::path::Path;

use crate::repo::{Git, GitError};
use crate::sops::{EncryptedFile, Recipient};
use crate::text;
use crate::yaml::Side;

/// The commits whose versions of a file are merged.
pub struct Branches {
    /// The one that is merged into.
    pub ours: String,
    /// The one that is merged in. A rebase, a revert or the like brings one change, and no branch.
    pub theirs: Option<String>,
}

impl Branches {
    /// Those of a merge or rebase in progress.
    pub fn into_head(theirs: Option<String>) -> Self {
        Self { ours: "HEAD".to_owned(), theirs }
    }

    /// Whether the `side` that lacks `recipient` has removed it, unknown to the other. Where both
    /// sides had added it, the three versions of the file show it as any other newcomer.
    pub fn has_removed(
        &self,
        git: &Git<'_>,
        path: &Path,
        side: Side,
        recipient: &Recipient,
    ) -> Result<bool, GitError> {
        let (without, with) = match (side, self.theirs.as_deref()) {
            (Side::Ours, theirs) => (self.ours.as_str(), theirs),
            (Side::Theirs, Some(theirs)) => (theirs, Some(self.ours.as_str())),
            (Side::Theirs, None) => return Ok(false),
        };
        for commit in git.commits_touching(without, with, path, recipient.search_text())? {
            let before = git.read(&format!("{commit}^"), path)?;
            let before =
                before.and_then(|bytes| EncryptedFile::parse(text::decode(&bytes).ok()?).ok());
            if before.is_some_and(|file| file.recipients().contains(recipient)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
