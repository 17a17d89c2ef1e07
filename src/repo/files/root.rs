//! The repository's folder: finding it, locking it, and reading its files.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::repo::{
    CONFIG_FILE, DEFAULT_INVENTORY, DEFAULT_VALUES, Error, FileStamp, Git, JOURNAL_FILE, Recovery,
    RepoFile, if_present, recover,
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
    /// The nearest repository at or above `start`, or else the only one that git knows below it.
    pub fn find(start: &Path) -> Result<PathBuf, Error> {
        let is_root =
            |folder: &&Path| Self::has_own_files(folder) || folder.join(JOURNAL_FILE).exists();
        if let Some(found) = start.ancestors().find(is_root) {
            return Ok(found.to_owned());
        }
        match &roots_below(start)?[..] {
            [] => Err(Error::NoRoot(start.to_owned())),
            [only] => Ok(start.join(only)),
            several => {
                let names = several.iter().map(|folder| folder.to_string_lossy());
                Err(Error::SeveralRoots(Vec::from_iter(names).join(", ")))
            }
        }
    }

    /// Whether `folder` has the settings or the inventory. Flux's guides give a manifest the same name.
    pub fn has_own_files(folder: &Path) -> bool {
        let is_manifest = |text: String| text.lines().any(|line| line.starts_with("apiVersion:"));
        let inventory = folder.join(DEFAULT_INVENTORY);
        folder.join(CONFIG_FILE).exists()
            || (inventory.exists() && !std::fs::read_to_string(inventory).is_ok_and(is_manifest))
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

/// The folders, from `start`, that hold sadopt's files. A folder with Terraform files of its own is
/// what the user means, whatever lies below it.
fn roots_below(start: &Path) -> Result<Vec<PathBuf>, Error> {
    let git = Git::at(start);
    if git.work_tree().is_none() || has_terraform_files(start) {
        return Ok(Vec::new());
    }
    let mut folders = BTreeSet::new();
    for name in [CONFIG_FILE, DEFAULT_VALUES] {
        let pattern = format!("*/{name}");
        let files = [git.tracked(&pattern)?, git.untracked(&pattern)?].concat();
        folders.extend(files.iter().filter_map(|file| file.parent()).map(Path::to_owned));
    }
    // An `infrastructure.yaml` alone is no sign: many Flux repositories have one for each cluster.
    let is_root = |folder: &PathBuf| {
        [CONFIG_FILE, DEFAULT_INVENTORY].iter().any(|name| start.join(folder).join(name).exists())
    };
    Ok(folders.into_iter().filter(is_root).collect())
}

pub fn has_terraform_files(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        [".tf", ".tf.json", ".tofu", "terragrunt.hcl"].iter().any(|ending| name.ends_with(ending))
    })
}
