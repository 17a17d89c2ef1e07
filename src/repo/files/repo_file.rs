//! One version of a file, so that a write never replaces a version that sadopt has not seen.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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

    pub fn exists(&self) -> bool {
        self.stamp.is_some()
    }

    /// When the file was last written, to the second.
    pub fn modified(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.stamp?.modified.0).ok()
    }
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
