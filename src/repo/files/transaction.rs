//! Changing several files as one. This is the only code that writes to the repository.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::repo::{Error, FileStamp, Journal, Replacement, RepoFile, Root, if_present};

enum Content<'a> {
    Text(Arc<String>),
    /// Made only when its turn comes, so that many large files are never in memory together.
    Later(Box<dyn Fn() -> Result<String, Error> + 'a>),
    /// A second name for what this path holds by then.
    SameAs(PathBuf),
    Deleted,
}

struct FileWrite<'a> {
    file: RepoFile,
    content: Content<'a>,
    is_private: bool,
}

/// Writes that happen in the order given, all or none. A file may be written more than once, so
/// that the repository is safe to apply after each step.
#[derive(Default)]
#[must_use = "nothing is written until the transaction is committed"]
pub struct Transaction<'a> {
    writes: Vec<FileWrite<'a>>,
}

impl<'a> Transaction<'a> {
    /// Replaces or creates a file. One that exists keeps its mode, and a symlink its target.
    pub fn write(&mut self, file: &RepoFile, text: String) {
        self.push(file, Content::Text(text.into()), false);
    }

    /// Writes a file that only its owner may read.
    pub fn write_private(&mut self, file: &RepoFile, text: impl Into<Arc<String>>) {
        self.push(file, Content::Text(text.into()), true);
    }

    /// Like [`Self::write_private`], with a text that is made during the commit.
    pub fn write_private_later(
        &mut self,
        file: &RepoFile,
        text: impl Fn() -> Result<String, Error> + 'a,
    ) {
        self.push(file, Content::Later(Box::new(text)), true);
    }

    /// Gives `file` what `original` holds after the writes so far, as a hard link where that is possible.
    pub fn link(&mut self, file: &RepoFile, original: &Path) {
        self.push(file, Content::SameAs(original.to_owned()), true);
    }

    pub fn delete(&mut self, file: &RepoFile) {
        self.push(file, Content::Deleted, false);
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// The files that will change, each once and without their links.
    pub fn paths(&self) -> Vec<&Path> {
        let mut seen = HashSet::new();
        let writes =
            self.writes.iter().filter(|write| !matches!(write.content, Content::SameAs(_)));
        let paths = writes.map(|write| &*write.file.path);
        paths.filter(|path| seen.insert(*path)).collect()
    }

    fn push(&mut self, file: &RepoFile, content: Content<'a>, is_private: bool) {
        self.writes.push(FileWrite { file: file.clone(), content, is_private });
    }

    /// Makes every write and syncs it, or makes none. The root must be locked for writing.
    pub fn commit(self, root: &Root) -> Result<(), Error> {
        let root = root.path();
        let steps = self.writes.iter().enumerate().map(|(number, FileWrite { file, .. })| {
            Replacement::new(root, &file.path, number, file.stamp)
        });
        let mut journal = Journal::begin(root, steps.collect())?;
        let mut staged = HashMap::new();
        let stamps = self.writes.iter().zip(&journal.steps).map(|(write, step)| {
            let stamp = write.stage(root, step, &staged);
            staged.insert(&*write.file.path, step.staged(root));
            stamp
        });
        match stamps.collect::<Result<Vec<_>, _>>() {
            Ok(stamps) => journal.commit(&stamps),
            Err(error) => journal.close().and(Err(error)),
        }
    }
}

impl FileWrite<'_> {
    /// Writes the new text beside the file, and syncs it. `earlier` has the texts staged so far.
    fn stage(
        &self,
        root: &Path,
        step: &Replacement,
        earlier: &HashMap<&Path, PathBuf>,
    ) -> Result<Option<FileStamp>, Error> {
        let staged = match &self.content {
            Content::Text(text) => self.stage_text(root, step, text),
            Content::Later(make) => self.stage_text(root, step, &make()?),
            Content::SameAs(original) => {
                let original =
                    earlier.get(&**original).cloned().unwrap_or_else(|| root.join(original));
                stage_link(&original, &step.staged(root))
            }
            Content::Deleted => return Ok(None),
        };
        staged.map(Some).map_err(Error::io("write", &self.file.path))
    }

    fn stage_text(&self, root: &Path, step: &Replacement, text: &str) -> io::Result<FileStamp> {
        let staged = step.staged(root);
        if let Some(folder) = staged.parent() {
            fs::create_dir_all(folder)?;
        }
        let old = if_present(fs::metadata(step.target(root)))?;
        let mode = if self.is_private || old.is_some() { 0o600 } else { 0o666 };
        if_present(fs::remove_file(&staged))?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(staged)?;
        if !self.is_private
            && let Some(old) = old
        {
            inherit(&file, &old)?;
        }
        file.write_all(self.file.byte_order_mark.as_bytes())?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        Ok(FileStamp::new(&file.metadata()?))
    }
}

fn stage_link(original: &Path, staged: &Path) -> io::Result<FileStamp> {
    staged.parent().map_or(Ok(()), fs::create_dir_all)?;
    if_present(fs::remove_file(staged))?;
    // A hard link cannot lead to another file system.
    if fs::hard_link(original, staged).is_err() {
        fs::copy(original, staged)?;
        File::open(staged)?.sync_all()?;
    }
    Ok(FileStamp::new(&fs::metadata(staged)?))
}

fn inherit(file: &File, old: &fs::Metadata) -> io::Result<()> {
    // Only root may give a file away, and it matters only then: under sudo or in a container.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions())
}
