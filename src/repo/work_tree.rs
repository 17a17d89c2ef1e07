//! What git's work tree means for a command that writes. Without git, it means nothing.

use std::path::{Path, PathBuf};

use super::merging::{pattern, with_lines};
use super::{Config, Error, Root, Transaction};
use crate::terraform::BLOCKS_FILE;

impl Root {
    /// The top of the work tree that holds the repository.
    fn work_tree(&self) -> Option<&Path> {
        self.path().ancestors().find(|folder| folder.join(".git").exists())
    }

    /// Those of sadopt's files that git has in conflict. They may look clean, and hold our side only.
    pub fn unmerged_files(&self, config: &Config) -> Vec<PathBuf> {
        let mut paths =
            self.work_tree().and_then(|_| self.git().unmerged().ok()).unwrap_or_default();
        paths.retain(|path| path.ends_with(BLOCKS_FILE) || config.merged_files().contains(path));
        paths
    }

    /// Adds the write that has this clone ignore `path`, with no change to a tracked file.
    pub fn hide_from_git(&self, path: &Path, transaction: &mut Transaction) -> Result<(), Error> {
        let Some((top, excludes)) =
            self.work_tree().and_then(|top| Some((top, self.git().excludes_file().ok()?)))
        else {
            return Ok(());
        };
        let (source, text) = self.read(&excludes)?;
        let from_top = self.path().strip_prefix(top).unwrap_or(top).join(path);
        if let Some(text) = with_lines(&text.unwrap_or_default(), [pattern(&from_top)]) {
            transaction.write(&source, text);
        }
        Ok(())
    }
}
