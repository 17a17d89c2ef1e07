//! The two sides of a merge in git's history, which shows more than their last versions do.

use std::path::Path;

use super::{Error, Git};
use crate::sops::Merged;
use crate::yaml::Side;

/// The commits whose versions of a file are merged.
pub struct Branches {
    /// The one that is merged into.
    pub ours: String,
    /// The one that is merged in. A rebase or a cherry-pick brings a single change, and no branch.
    pub theirs: Option<String>,
}

impl Branches {
    /// Those of a merge or rebase in progress.
    pub fn into_head(theirs: Option<String>) -> Self {
        Self { ours: "HEAD".to_owned(), theirs }
    }

    /// Refuses a merge that lets in a recipient whom one side added and then removed. In the three
    /// versions of the file, such a recipient looks like any newcomer.
    pub fn refuse_returns(&self, git: &Git<'_>, path: &Path, merged: &Merged) -> Result<(), Error> {
        for (side, recipient) in &merged.newcomers {
            let (without, with) = match (side, self.theirs.as_deref()) {
                (Side::Ours, theirs) => (self.ours.as_str(), theirs),
                (Side::Theirs, Some(theirs)) => (theirs, Some(self.ours.as_str())),
                (Side::Theirs, None) => continue,
            };
            if git.has_touched(without, with, path, recipient.trace())? {
                return Err(Error::Returning(path.to_owned(), recipient.to_string()));
            }
        }
        Ok(())
    }
}
