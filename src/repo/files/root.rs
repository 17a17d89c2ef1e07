//! The repository's folder: finding it, locking it, and reading its files.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::{JOURNAL_FILE, Recovery, recover};
use crate::repo::config::{CONFIG_FILE, DEFAULT_INVENTORY};
use crate::repo::error::Error;
use crate::text;
use crate::text::EncodingError;
use crate::yaml::{Document, Edit, Node};

/// What a command will do with the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Others may read at the same time.
    Read,
    /// No other sadopt may read or write.
    Write,
}

/// Tells one version of a file from another. A rename or a hard link keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl FileStamp {
    pub fn new(metadata: &fs::Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }

    /// `None` if there is no such file.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        Ok(if_present(fs::metadata(path))?.as_ref().map(Self::new))
    }
}

/// A file as it was when sadopt looked at it. A transaction replaces only that version.
#[derive(Clone, Debug)]
pub struct RepoFile {
    /// From the repository's root, or absolute.
    pub path: PathBuf,
    pub(super) stamp: Option<FileStamp>,
    /// It is not part of the text, and is written back before a new one.
    pub(super) byte_order_mark: &'static str,
}

impl RepoFile {
    /// A file that does not exist yet.
    pub fn absent(path: PathBuf) -> Self {
        Self { path, stamp: None, byte_order_mark: "" }
    }

    /// Whether the file was there.
    pub fn exists(&self) -> bool {
        self.stamp.is_some()
    }

    /// Whether the file was last written in a later second than `time`.
    pub fn changed_after(&self, time: jiff::Timestamp) -> bool {
        self.stamp.is_some_and(|stamp| stamp.modified.0 > time.as_second())
    }

    /// Parses this file's text as YAML.
    pub fn parse(&self, text: String) -> Result<Document, Error> {
        Document::parse(text).map_err(|error| Error::Yaml(self.path.clone(), error))
    }

    /// This file's text after `edits`.
    pub fn edit(&self, document: &Document, edits: &[Edit]) -> Result<String, Error> {
        (document.apply(edits)).map_err(|error| Error::Yaml(self.path.clone(), error))
    }

    /// The map below `keys`, or `None` if it is absent or null.
    pub(crate) fn map_at<'a>(
        &self,
        document: &'a Document,
        keys: &[impl AsRef<str>],
    ) -> Result<Option<Node<'a>>, Error> {
        let as_map = |node: Option<Node<'a>>, name: &str| match node.filter(|node| !node.is_null())
        {
            Some(node) if !node.is_map() => Err(self.fault(node, format!("{name} must be a map"))),
            map => Ok(map),
        };
        keys.iter().map(AsRef::as_ref).try_fold(as_map(document.root(), "the file")?, |map, key| {
            as_map(map.and_then(|map| map.get(key)), &format!("`{key}`"))
        })
    }

    /// An error that points at a node of this file.
    pub(crate) fn fault(&self, node: Node<'_>, problem: impl ToString) -> Error {
        Error::Content {
            path: self.path.clone(),
            position: node.position(),
            problem: problem.to_string(),
        }
    }
}

/// The repository's folder, locked until this is dropped.
#[derive(Debug)]
pub struct Root {
    path: PathBuf,
    /// The folder itself carries the lock, so a command that writes nothing leaves nothing.
    _lock: File,
}

impl Root {
    /// The nearest repository at or above `start`.
    pub fn find(start: &Path) -> Result<PathBuf, Error> {
        let markers = [CONFIG_FILE, DEFAULT_INVENTORY, JOURNAL_FILE];
        let is_root = |folder: &&Path| markers.iter().any(|name| folder.join(name).exists());
        let found = start.ancestors().find(is_root);
        found.map(Path::to_owned).ok_or_else(|| Error::NoRoot(start.to_owned()))
    }

    /// Locks the folder, calling `on_wait` if another sadopt holds it, and settles the work of
    /// one that was interrupted.
    pub fn lock(
        path: PathBuf,
        access: Access,
        on_wait: impl Fn(),
    ) -> Result<(Self, Option<Recovery>), Error> {
        let folder = File::open(&path).map_err(Error::io("open", &path))?;
        let acquire = |access| {
            let (attempt, wait): (_, fn(&File) -> io::Result<()>) = match access {
                Access::Read => (folder.try_lock_shared(), File::lock_shared),
                Access::Write => (folder.try_lock(), File::lock),
            };
            match attempt {
                Ok(()) => Ok(()),
                Err(TryLockError::Error(error)) => Err(error),
                Err(TryLockError::WouldBlock) => {
                    on_wait();
                    wait(&folder)
                }
            }
            .map_err(Error::io("lock", &path))
        };
        acquire(access)?;
        let mut recovery = None;
        if path.join(JOURNAL_FILE).exists() {
            acquire(Access::Write)?;
            recovery = recover(&path)?;
        }
        Ok((Self { path, _lock: folder }, recovery))
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Notes the present version of a file without reading it.
    pub fn observe(&self, path: &Path) -> Result<RepoFile, Error> {
        let stamp = FileStamp::of(&self.path.join(path)).map_err(Error::io("read", path))?;
        Ok(RepoFile { stamp, ..RepoFile::absent(path.to_owned()) })
    }

    /// Reads a text file, if it exists.
    pub fn read(&self, path: &Path) -> Result<(RepoFile, Option<String>), Error> {
        self.read_with(path, text::decode)
    }

    /// Reads a file that Terraform reads too, if it exists.
    pub fn read_utf8(&self, path: &Path) -> Result<(RepoFile, Option<String>), Error> {
        self.read_with(path, text::decode_utf8)
    }

    fn read_with(
        &self,
        path: &Path,
        decode: fn(&[u8]) -> Result<String, EncodingError>,
    ) -> Result<(RepoFile, Option<String>), Error> {
        let mut file = self.observe(path)?;
        let bytes = if_present(File::open(self.path.join(path)).and_then(text::read_limited));
        let Some(bytes) = bytes.map_err(Error::io("read", path))? else {
            return Ok((file, None));
        };
        file.byte_order_mark = text::byte_order_mark(&bytes);
        Ok((file, Some(decode(&bytes).map_err(Error::encoding(path))?)))
    }
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
