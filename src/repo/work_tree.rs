//! What git's work tree means for a command that writes. git itself is run only during a merge.

use std::path::{Path, PathBuf};

use super::merging::{pattern, with_lines};
use super::{Config, Error, Root, Transaction};
use crate::terraform::BLOCKS_FILE;

/// One of these is in git's folder whenever a merge, rebase, revert or stash may be in conflict.
const SIGNS_OF_MERGE: [&str; 4] = ["MERGE_HEAD", "MERGE_MSG", "REBASE_HEAD", "AUTO_MERGE"];

impl Root {
    /// The top of the work tree that holds the repository.
    fn work_tree(&self) -> Option<&Path> {
        self.path()
            .ancestors()
            .find(|folder| folder.join(".git").exists())
    }

    /// Those of sadopt's files that git has in conflict. They may look clean, and hold our side only.
    pub fn unmerged_files(&self, config: &Config) -> Vec<PathBuf> {
        // In a linked work tree, `.git` is a file that only git can follow.
        let may_be_merging = |git: PathBuf| {
            git.is_file() || SIGNS_OF_MERGE.iter().any(|sign| git.join(sign).exists())
        };
        if !self
            .work_tree()
            .is_some_and(|top| may_be_merging(top.join(".git")))
        {
            return Vec::new();
        }
        let mut paths = self.git().unmerged().unwrap_or_default();
        paths.retain(|path| path.ends_with(BLOCKS_FILE) || config.merged_files().contains(path));
        paths
    }

    /// Adds the write that has this clone ignore `path`, with no change to a tracked file.
    pub fn hide_from_git(&self, path: &Path, transaction: &mut Transaction) -> Result<(), Error> {
        let Some(top) = self.work_tree().filter(|top| top.join(".git").is_dir()) else {
            return Ok(());
        };
        let (source, text) = self.read(&top.join(".git/info/exclude"))?;
        let from_top = self.path().strip_prefix(top).unwrap_or(top).join(path);
        if let Some(text) = with_lines(&text.unwrap_or_default(), [pattern(&from_top)]) {
            transaction.write(&source, text);
        }
        Ok(())
    }
}
