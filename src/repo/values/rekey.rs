//! Who may read the values: the file's recipients, `.sops.yaml`, and the backups that follow them.

use std::path::{Path, PathBuf};

use super::file::Values;
use crate::repo::Repository;
use crate::repo::error::Error;
use crate::repo::files::root::RepoFile;
use crate::repo::files::transaction::Transaction;
use crate::sops;
use crate::sops::{EncryptedFile, KeyGroups, Keyring, WrappedDataKey};

/// `.sops.yaml`, where it has a rule for the values file.
pub struct SopsRules {
    pub source: RepoFile,
    pub config: sops::SopsConfig,
    /// The absolute path of the values file.
    pub values: PathBuf,
    /// Whom that rule names.
    pub key_groups: KeyGroups,
}

impl Repository {
    /// The values file as it is stored, if it exists.
    pub fn encrypted_values(&self) -> Result<Option<EncryptedFile>, Error> {
        let (source, text) = self.root.read(&self.config.values)?;
        text.map(EncryptedFile::parse).transpose().map_err(Error::sops(source.path))
    }

    /// The rule for the values file, if there is one.
    pub fn sops_rules(&self) -> Result<Option<SopsRules>, Error> {
        let values = self.root.path().join(&self.config.values);
        let Some(path) = sops::SopsConfig::locate(values.parent().unwrap_or(self.root.path()))
        else {
            return Ok(None);
        };
        let (source, text) =
            self.root.read(path.strip_prefix(self.root.path()).unwrap_or(&path))?;
        let text = text.ok_or_else(|| Error::Missing(source.path.clone()))?;
        let config = sops::SopsConfig::new(source.parse(text)?, &path);
        match config.rule_for(&values) {
            Err(sops::Error::NoCreationRule { .. }) => Ok(None),
            rule => Ok(Some(SopsRules {
                key_groups: rule.map_err(Error::sops(&self.config.values))?.key_groups,
                source,
                config,
                values,
            })),
        }
    }

    /// The writes that put the values and every backup in the repository under `lock`, and the
    /// errors of the backups that cannot be opened.
    pub fn stage_rekey(
        &self,
        values: &Values<'_>,
        lock: &WrappedDataKey,
        keyring: &Keyring,
    ) -> Result<(Transaction, Vec<Error>), Error> {
        let mut transaction = Transaction::default();
        transaction.write(
            &values.source,
            values.file.rekey(lock).map_err(Error::sops(&values.source.path))?,
        );
        let kept = self.root.backup_files()?.into_iter().map(|backup| backup.path);
        let copy = self.root.backup_copy(None)?.filter(RepoFile::exists).map(|copy| copy.path);
        let rekey = |path: &Path| {
            let (source, text) = self.root.read(path)?;
            let file = EncryptedFile::parse(text.unwrap_or_default())
                .and_then(|file| file.decrypt(keyring));
            let file = file.map_err(Error::sops(path))?;
            // Backups are shared by all branches, and this one's recipients may be out of date.
            let readers = file.encrypted().recipients();
            let mut strangers = values
                .file
                .encrypted()
                .recipients()
                .into_iter()
                .filter(|_| !file.shares_data_key(&values.file));
            if let Some(stranger) =
                strangers.find(|recipient| !readers.contains(recipient) && lock.is_for(recipient))
            {
                return Err(Error::NotForRecipient(path.to_owned(), stranger.to_string()));
            }
            Ok((source, file.rekey(lock).map_err(Error::sops(path))?))
        };
        let mut failures = Vec::new();
        for path in kept.chain(copy) {
            match rekey(&path) {
                Ok((source, text)) => transaction.write_private(&source, text),
                Err(error) => failures.push(error),
            }
        }
        Ok((transaction, failures))
    }
}
