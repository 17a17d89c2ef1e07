//! Changing several files as one. This is the only code that writes to the repository.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use super::journal::{Journal, Replacement};
use super::root::{FileStamp, RepoFile, Root, if_present};
use crate::repo::error::Error;
use crate::threads::outcome_of;

struct FileWrite {
    source: RepoFile,
    /// `None` deletes the file.
    text: Option<Arc<String>>,
    private: bool,
}

/// Writes that happen in the order given, all or none. A file may be written more than once, so
/// that the repository is safe to apply after each step.
#[derive(Default)]
pub struct Transaction {
    changes: Vec<FileWrite>,
}

impl Transaction {
    /// Replaces or creates a file. One that exists keeps its mode, and a symlink its target.
    pub fn write(&mut self, source: &RepoFile, text: impl Into<Arc<String>>) {
        self.push(source, Some(text.into()), false);
    }

    /// Writes a file that only its owner may read.
    pub fn write_private(&mut self, source: &RepoFile, text: impl Into<Arc<String>>) {
        self.push(source, Some(text.into()), true);
    }

    /// Deletes a file.
    pub fn delete(&mut self, source: &RepoFile) {
        self.push(source, None, false);
    }

    /// Adds the writes of `later` after these.
    pub fn extend(&mut self, later: Self) {
        self.changes.extend(later.changes);
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The files that will change, each once.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for change in &self.changes {
            if !paths.contains(&change.source.path) {
                paths.push(change.source.path.clone());
            }
        }
        paths
    }

    fn push(&mut self, source: &RepoFile, text: Option<Arc<String>>, private: bool) {
        let source = source.clone();
        self.changes.push(FileWrite { source, text, private });
    }
}

impl Root {
    /// Makes every change and syncs it, or makes none. The root must be locked for writing.
    pub fn commit(&self, transaction: Transaction) -> Result<(), Error> {
        if transaction.is_empty() {
            return Ok(());
        }
        let changes = &transaction.changes;
        let steps = changes.iter().enumerate().map(|(number, change)| {
            Replacement::new(self.path(), &change.source.path, number, change.source.stamp)
        });
        let mut journal = Journal::begin(self.path(), steps.collect())?;
        match stage_all(self.path(), changes, &journal.steps) {
            Ok(stamps) => journal.commit(&stamps),
            Err(error) => journal.close().and(Err(error)),
        }
    }
}

/// Writes each new text beside its file. The syncs overlap, so several cost about as much as one.
fn stage_all(
    root: &Path,
    changes: &[FileWrite],
    steps: &[Replacement],
) -> Result<Vec<Option<FileStamp>>, Error> {
    thread::scope(|scope| {
        let workers: Vec<_> = (changes.iter().zip(steps))
            .map(|(change, step)| {
                scope.spawn(move || {
                    let staged = change.text.as_ref().map(|text| stage(root, step, change, text));
                    staged.transpose().map_err(Error::io("write", &change.source.path))
                })
            })
            .collect();
        workers.into_iter().map(outcome_of).collect()
    })
}

fn stage(root: &Path, step: &Replacement, change: &FileWrite, text: &str) -> io::Result<FileStamp> {
    let private = change.private;
    let staged = step.staged(root);
    if let Some(folder) = staged.parent() {
        fs::create_dir_all(folder)?;
    }
    let old = if_present(fs::metadata(step.target(root)))?;
    let mode = if private || old.is_some() { 0o600 } else { 0o666 };
    if_present(fs::remove_file(&staged))?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(staged)?;
    if let Some(old) = old.filter(|_| !private) {
        inherit(&file, &old)?;
    }
    file.write_all(change.source.byte_order_mark.as_bytes())?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok(FileStamp::new(&file.metadata()?))
}

fn inherit(file: &File, old: &fs::Metadata) -> io::Result<()> {
    // Only root may give a file away, and it matters only then: under sudo or in a container.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions())
}
