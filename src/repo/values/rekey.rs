//! Puts backups under other recipients or another data key.

use std::path::Path;

use crate::model::EnvName;
use crate::repo::{
    Backup, DecryptedValues, Error, RepoFile, Root, Transaction, backup_copy, backup_files,
};
use crate::sops::{DecryptedFile, EncryptedFile, Keyring, WrappedDataKey};

/// Adds the writes that put the backups of some environments under `key`, which is that of their
/// `values` from now on. Returns the reason for each backup that has to stay as it is.
pub fn stage_backups_rekey<'a>(
    root: &'a Root,
    values: &DecryptedValues<'_>,
    is_included: impl Fn(&EnvName) -> bool,
    key: &'a WrappedDataKey,
    keyring: &'a Keyring,
    transaction: &mut Transaction<'a>,
) -> Result<Vec<Error>, Error> {
    let mut backups = backup_files(root)?;
    backups.retain(|backup| backup.environment.parse().is_ok_and(|env| is_included(&env)));
    let mut paths =
        Vec::from_iter(backups.into_iter().map(|backup| (backup.path, backup.second_link)));
    // The copy's name does not tell its environment. One that cannot be opened is another's.
    if let Some(copy) = backup_copy(root, None)?.filter(RepoFile::exists)
        && let Ok((_, file)) = open(root, &copy.path, keyring)
        && Backup::read(&file, |_| false)
            .is_ok_and(|backup| is_included(&backup.origin.environment))
    {
        paths.push((copy.path, None));
    }
    let mut failures = Vec::new();
    for (path, second_link) in paths {
        let checked = open(root, &path, keyring).and_then(|(file, backup)| {
            require_no_new_reader(&path, &backup, &values.sops, key).map(|()| file)
        });
        match checked {
            // There may be thousands of large backups, so each is read again when its turn comes.
            Ok(file) => {
                transaction.write_private_later(&file, move || {
                    let (_, backup) = open(root, &path, keyring)?;
                    backup.rekey(key).map_err(Error::sops(&path))
                });
                if let Some(link) = second_link {
                    transaction.link(&root.observe(&link)?, &file.path);
                }
            }
            Err(error) => failures.push(error),
        }
    }
    Ok(failures)
}

fn open(root: &Root, path: &Path, keyring: &Keyring) -> Result<(RepoFile, DecryptedFile), Error> {
    let (file, text) = root.read(path)?;
    let backup =
        EncryptedFile::parse(text.unwrap_or_default()).and_then(|file| file.decrypt(keyring));
    Ok((file, backup.map_err(Error::sops(path))?))
}

/// All branches share the backups. One that was made on a branch where a recipient was removed
/// must not be opened to that recipient, just because this branch still has them.
fn require_no_new_reader(
    path: &Path,
    backup: &DecryptedFile,
    values: &DecryptedFile,
    key: &WrappedDataKey,
) -> Result<(), Error> {
    if backup.shares_data_key(values) {
        return Ok(());
    }
    let readers = backup.encrypted().recipients();
    let mut recipients = values.encrypted().recipients().into_iter();
    match recipients.find(|recipient| !readers.contains(recipient) && key.is_for(recipient)) {
        Some(recipient) => Err(Error::NotForRecipient(path.to_owned(), recipient.to_string())),
        None => Ok(()),
    }
}
