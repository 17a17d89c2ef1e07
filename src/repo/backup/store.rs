//! Where backups are kept, and reading them back.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

use crate::repo::{
    Backup, BackupOrigin, Error, MARKER, RepoFile, Root, Transaction, if_present, stage_exclude,
};
use crate::sops::{EncryptedFile, Keyring};
use crate::text;

const FOLDER: &str = ".sadopt/backups";
const NEWEST: &str = "backup.yaml";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.6fZ";

/// A backup in `.sadopt/backups/`. Its name tells this much without a key.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct BackupFile {
    pub created: Timestamp,
    pub environment: String,
    pub command: String,
    /// From the root.
    pub path: PathBuf,
}

impl BackupFile {
    fn from_name(name: &str) -> Option<Self> {
        let (time, rest) = name.strip_suffix(".yaml")?.split_once('-')?;
        let (environment, command) = rest.rsplit_once('-')?;
        let created = DateTime::strptime(TIME_FORMAT, time).ok()?;
        Some(Self {
            created: Offset::UTC.to_timestamp(created).ok()?,
            environment: environment.to_owned(),
            command: command.to_owned(),
            path: Path::new(FOLDER).join(name),
        })
    }
}

impl Backup<'_> {
    /// Decrypts the bytes of the backup at `path`.
    pub fn open(path: &Path, bytes: &[u8], keyring: &Keyring) -> Result<Backup<'static>, Error> {
        let text = text::decode(bytes).map_err(Error::encoding(path))?;
        let file = EncryptedFile::parse(text).and_then(|file| file.decrypt(keyring));
        let file = file.map_err(Error::sops(path))?;
        Self::read(&file, |_| true).map_err(|error| Error::Backup(path.to_owned(), error))
    }
}

/// The backups in this clone, oldest first.
pub fn backup_files(root: &Root) -> Result<Vec<BackupFile>, Error> {
    let list = || -> io::Result<Vec<_>> {
        let files = if_present(fs::read_dir(root.path().join(FOLDER)))?;
        files.into_iter().flatten().map(|file| Ok(file?.file_name())).collect()
    };
    let names = list().map_err(Error::io("read", FOLDER))?;
    let mut backups: Vec<_> =
        names.iter().filter_map(|name| BackupFile::from_name(name.to_str()?)).collect();
    backups.sort();
    Ok(backups)
}

/// Where the second copy of a new backup goes: to `chosen`, or else to `backup.yaml`. `None` if
/// that name is taken by a file that sadopt did not write.
pub fn backup_copy(root: &Root, chosen: Option<&Path>) -> Result<Option<RepoFile>, Error> {
    let file = root.observe(chosen.unwrap_or(Path::new(NEWEST)))?;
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
    let time = Timestamp::now().strftime(TIME_FORMAT);
    let name = format!("{time}-{}-{}.yaml", origin.environment, origin.command);
    let text = Arc::new(text);
    transaction.write_private(&RepoFile::absent(Path::new(FOLDER).join(name)), text.clone());
    if let Some(copy) = copy {
        transaction.write_private(copy, text);
        if !copy.exists() && copy.path == Path::new(NEWEST) {
            stage_exclude(root, &copy.path, transaction)?;
        }
    }
    Ok(())
}
