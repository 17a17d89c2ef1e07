//! What git's work tree means for a command that writes. Without git, it means nothing.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::patterns::{IGNORE_FILE, ignores, pattern, with_lines};
use crate::repo::config::Config;
use crate::repo::error::Error;
use crate::repo::files::root::Root;
use crate::repo::files::transaction::Transaction;
use crate::terraform::BLOCKS_FILE;

impl Root {
    /// The top of the work tree that holds the repository.
    fn work_tree(&self) -> Option<&Path> {
        self.path().ancestors().find(|folder| folder.join(".git").exists())
    }

    /// The job of finding those of sadopt's files that git has in conflict. They may look clean,
    /// and hold our side only.
    pub fn conflict_search(&self, config: &Config) -> impl FnOnce() -> Vec<PathBuf> + use<> {
        let folder = self.work_tree().map(|_| self.path().to_owned());
        let own_files = config.merged_files();
        move || {
            let unmerged = folder.and_then(|folder| Git::at(&folder).unmerged().ok());
            let is_own = |path: &PathBuf| path.ends_with(BLOCKS_FILE) || own_files.contains(path);
            unmerged.into_iter().flatten().filter(is_own).collect()
        }
    }

    /// Adds the write that has this clone ignore `path`, with no change to a tracked file.
    pub fn hide_from_git(&self, path: &Path, transaction: &mut Transaction) -> Result<(), Error> {
        let shared = fs::read_to_string(self.path().join(IGNORE_FILE));
        if shared.is_ok_and(|text| ignores(&text, &pattern(path))) {
            return Ok(());
        }
        let Some((top, excludes)) =
            self.work_tree().and_then(|top| Some((top, self.git().own_file("info/exclude").ok()?)))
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
