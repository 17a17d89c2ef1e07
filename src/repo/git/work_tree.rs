//! What sadopt needs to know of the work tree. Outside one, there is nothing to know.

use std::path::{Path, PathBuf};

use crate::repo::{
    Error, Git, GitError, IGNORE_FILE, Layout, Root, Transaction, pattern, with_lines,
};

/// Those of sadopt's files that git has in conflict.
pub fn unmerged_own_files(root: &Root, layout: &Layout) -> Result<Vec<PathBuf>, GitError> {
    let git = Git::at(root.path());
    let mut unmerged = if git.work_tree().is_some() { git.unmerged()? } else { Vec::new() };
    unmerged.retain(|path| layout.is_own_file(path));
    Ok(unmerged)
}

/// Whether a `.gitignore`, which the whole team shares, has git ignore `path`.
pub fn is_in_gitignore(root: &Root, path: &Path) -> Result<bool, GitError> {
    let git = Git::at(root.path());
    let file = if git.work_tree().is_some() { git.ignored_by(path)? } else { None };
    Ok(file.is_some_and(|file| file.ends_with(IGNORE_FILE)))
}

/// Adds the write that has this clone ignore `path`, with no change to a tracked file.
pub fn stage_exclude(
    root: &Root,
    path: &Path,
    transaction: &mut Transaction<'_>,
) -> Result<(), Error> {
    let git = Git::at(root.path());
    let Some(top) = git.work_tree() else {
        return Ok(());
    };
    if git.ignored_by(path)?.is_none() {
        let (file, text) = root.read(&git.own_file("info/exclude")?)?;
        let from_top = root.path().strip_prefix(top).unwrap_or(top).join(path);
        if let Some(text) = with_lines(&text.unwrap_or_default(), [pattern(&from_top)]) {
            transaction.write(&file, text);
        }
    }
    Ok(())
}
