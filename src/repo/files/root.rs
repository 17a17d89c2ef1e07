//! The repository's folder: finding it, locking it, and reading its files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::repo::{
    CONFIG_FILE, DEFAULT_INVENTORY, Error, FileStamp, JOURNAL_FILE, Recovery, RepoFile, if_present,
    recover,
};
use crate::text;
use crate::text::EncodingError;

/// What a command will do with the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Others may read at the same time.
    Read,
    /// It only reads, but what it reads goes to Terraform.
    Apply,
    /// No other sadopt may read or write.
    Write,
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
                Access::Read | Access::Apply => (folder.try_lock_shared(), File::lock_shared),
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

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// An absolute path as it is from the root, if it lies within it.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.path).unwrap_or(path)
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
