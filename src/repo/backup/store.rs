//! Where backups are kept, and reading them back.
//!
//! Each is in `.sadopt/backups/`, and has a second link in git's own folder. That one outlives
//! `git clean` and the removal of a worktree.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

use crate::repo::{
    Backup, BackupOrigin, Error, Git, MARKER, RepoFile, Root, Transaction, if_present,
    stage_exclude,
};
use crate::sops::{EncryptedFile, Keyring};
use crate::text;

pub const BACKUPS: &str = ".sadopt/backups";
pub const NEWEST_BACKUP: &str = "backup.yaml";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.6fZ";

/// A kept backup. Its name tells this much without a key.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct BackupFile {
    pub created: Timestamp,
    pub environment: String,
    pub command: String,
    /// From the root. It is in git's folder if the work tree lacks the backup.
    pub path: PathBuf,
    /// Its link in git's folder, if it is in both places.
    #[serde(skip)]
    pub second_link: Option<PathBuf>,
}

impl BackupFile {
    fn from_name(folder: &Path, name: &str) -> Option<Self> {
        let (time, rest) = name.strip_suffix(".yaml")?.split_once('-')?;
        let (environment, command) = rest.rsplit_once('-')?;
        let created = DateTime::strptime(TIME_FORMAT, time).ok()?;
        Some(Self {
            created: Offset::UTC.to_timestamp(created).ok()?,
            environment: environment.to_owned(),
            command: command.to_owned(),
            path: folder.join(name),
            second_link: None,
        })
    }
}

impl Backup<'_> {
    /// Decrypts the bytes of the backup at `path`.
    pub fn open(path: &Path, bytes: &[u8], keyring: &Keyring) -> Result<Backup<'static>, Error> {
        let text = text::decode(bytes).map_err(Error::encoding(path))?;
        let file = EncryptedFile::parse(text).and_then(|file| file.decrypt(keyring));
        let file = file.map_err(Error::sops(path))?;
        let mut backup =
            Self::read(&file, |_| true).map_err(|error| Error::Backup(path.to_owned(), error))?;
        // Of a backup that does not record its time, the name tells more than `lastmodified`.
        let name = path.file_name().and_then(|name| name.to_str());
        if let Some(named) = name.and_then(|name| BackupFile::from_name(path, name)) {
            backup.origin.created = named.created;
        }
        Ok(backup)
    }
}

/// The folder within git's own that all worktrees share. There is none outside git.
fn folder_in_git(root: &Root) -> Result<Option<PathBuf>, Error> {
    let git = Git::at(root.path());
    let Some(top) = git.work_tree() else { return Ok(None) };
    let from_top = PathBuf::from_iter(root.path().iter().skip(top.iter().count()));
    let folder = git.common_folder()?.join("sadopt").join(from_top).join("backups");
    Ok(Some(root.relative(&folder).to_owned()))
}

/// The backups in `folder`, by name.
fn files_in(root: &Root, folder: &Path) -> Result<BTreeMap<String, BackupFile>, Error> {
    let list = || -> io::Result<Vec<_>> {
        let files = if_present(fs::read_dir(root.path().join(folder)))?;
        files.into_iter().flatten().map(|file| Ok(file?.file_name())).collect()
    };
    let names = list().map_err(Error::io("read", folder))?;
    let names = names.into_iter().filter_map(|name| name.into_string().ok());
    Ok(names
        .filter_map(|name| BackupFile::from_name(folder, &name).map(|file| (name, file)))
        .collect())
}

/// The backups in this clone, oldest first.
pub fn backup_files(root: &Root) -> Result<Vec<BackupFile>, Error> {
    let mut backups = files_in(root, BACKUPS.as_ref())?;
    if let Some(folder) = folder_in_git(root)? {
        for (name, in_git) in files_in(root, &folder)? {
            let link = Some(in_git.path.clone());
            backups.entry(name).and_modify(|backup| backup.second_link = link).or_insert(in_git);
        }
    }
    Ok(backups.into_values().collect())
}

/// Where the backup is that was at `path` in `.sadopt/backups/`, and is gone from there.
pub fn find_cleaned_backup(root: &Root, path: &Path) -> Result<Option<PathBuf>, Error> {
    let was_ours = path.parent().is_some_and(|folder| folder.ends_with(BACKUPS));
    let mut backups = backup_files(root)?.into_iter();
    let found = backups.find(|backup| was_ours && backup.path.file_name() == path.file_name());
    Ok(found.map(|backup| root.path().join(backup.path)))
}

/// Where the second copy of a new backup goes: to `chosen`, or else to `backup.yaml`. `None` if
/// that name is taken by a file that sadopt did not write.
pub fn backup_copy(root: &Root, chosen: Option<&Path>) -> Result<Option<RepoFile>, Error> {
    let file = root.observe(chosen.unwrap_or(Path::new(NEWEST_BACKUP)))?;
    let mut start = [0; MARKER.len()];
    let read =
        File::open(root.path().join(&file.path)).and_then(|mut file| file.read_exact(&mut start));
    if !file.exists() || (read.is_ok() && start == MARKER.as_bytes()) {
        Ok(Some(file))
    } else if chosen.is_some() {
        Err(Error::NotOurBackup(file.path))
    } else {
        Ok(None)
    }
}

/// Adds the writes that keep a backup's encrypted `text`, and its `copy`.
pub fn stage_backup(
    root: &Root,
    origin: &BackupOrigin,
    text: String,
    copy: Option<&RepoFile>,
    transaction: &mut Transaction<'_>,
) -> Result<(), Error> {
    let time = origin.created.strftime(TIME_FORMAT);
    let name = format!("{time}-{}-{}.yaml", origin.environment, origin.command);
    let text = Arc::new(text);
    transaction.write_private(&RepoFile::absent(Path::new(BACKUPS).join(&name)), text.clone());
    if let Some(folder) = folder_in_git(root)? {
        // Some may be from before the folder was a git repository, or from an earlier release.
        let linked = files_in(root, &folder)?;
        let names = files_in(root, BACKUPS.as_ref())?.into_keys().chain([name]);
        for name in names.filter(|name| !linked.contains_key(name)) {
            transaction.link(&RepoFile::absent(folder.join(&name)), &Path::new(BACKUPS).join(name));
        }
    }
    if let Some(copy) = copy {
        transaction.write_private(copy, text);
        if !copy.exists() && copy.path == Path::new(NEWEST_BACKUP) {
            stage_exclude(root, &copy.path, transaction)?;
        }
    }
    Ok(())
}
