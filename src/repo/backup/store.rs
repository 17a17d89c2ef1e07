//! Where backups are kept, and reading them back.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

use super::format::{Backup, MARKER};
use crate::repo::error::Error;
use crate::repo::files::root::{RepoFile, Root, if_present};
use crate::repo::files::transaction::Transaction;
use crate::repo::values::file::Values;
use crate::sops::{EncryptedFile, Keyring};
use crate::text;

const FOLDER: &str = ".sadopt/backups";
const NEWEST: &str = "backup.yaml";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.6fZ";

/// A backup in `.sadopt/backups/`. Its name tells this much without a key.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct BackupFile {
    /// When it was made.
    pub created: Timestamp,
    /// The environment that it is of.
    pub environment: String,
    /// The command that made it.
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
        Self::read(&file).map_err(|error| Error::Backup(path.to_owned(), error))
    }
}

impl Root {
    /// The kept backups, oldest first.
    pub fn backup_files(&self) -> Result<Vec<BackupFile>, Error> {
        let list = || -> io::Result<Vec<_>> {
            let files = if_present(fs::read_dir(self.path().join(FOLDER)))?;
            files.into_iter().flatten().map(|file| Ok(file?.file_name())).collect()
        };
        let names = list().map_err(Error::io("read", FOLDER))?;
        let mut kept: Vec<_> =
            names.iter().filter_map(|name| BackupFile::from_name(name.to_str()?)).collect();
        kept.sort();
        Ok(kept)
    }

    /// Where the handy copy of a new backup goes: `chosen`, or else `backup.yaml` unless that
    /// name is taken by a file that sadopt did not write.
    pub fn backup_copy(&self, chosen: Option<&Path>) -> Result<Option<RepoFile>, Error> {
        let source = self.observe(chosen.unwrap_or(Path::new(NEWEST)))?;
        let mut start = [0; MARKER.len()];
        let read = File::open(self.path().join(&source.path))
            .and_then(|mut file| file.read_exact(&mut start));
        if !source.exists() || (read.is_ok() && start == MARKER.as_bytes()) {
            Ok(Some(source))
        } else if chosen.is_some() {
            Err(Error::NotOurBackup(source.path))
        } else {
            Ok(None)
        }
    }
}

impl Values<'_> {
    /// The writes that keep `backup`, encrypted for this file's recipients, and copy it to `copy`.
    pub fn stage_backup(
        &self,
        backup: &Backup<'_>,
        copy: Option<&RepoFile>,
    ) -> Result<Transaction, Error> {
        let text = self.file.new_file_with_same_key(&backup.to_content());
        let text = Arc::new(text.map_err(Error::sops(&self.source.path))?);
        let (time, origin) = (Timestamp::now().strftime(TIME_FORMAT), &backup.origin);
        let name = format!("{time}-{}-{}.yaml", origin.environment, origin.command);
        let kept = RepoFile::absent(Path::new(FOLDER).join(name));
        let mut transaction = Transaction::default();
        for source in [&kept].into_iter().chain(copy) {
            transaction.write_private(source, text.clone());
        }
        Ok(transaction)
    }
}
