//! Reads what git and the backups remember of some Secrets. It needs no backend and no network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{
    BackedUp, Base64Value, CommittedValues, EnvName, Histories, SecretData, SecretRef,
};
use crate::repo::{
    Backup, Error, Git, Inventory, LogQuery, Repository, ValuesFile, backup_files, read_log,
};
use crate::sops::{EncryptedFile, Keyring};
use crate::threads::concurrently;

/// Older versions are decrypted only up to this size in all, so that a command stays quick. What
/// lies beyond counts as unknown.
const MAX_BYTES_READ: usize = 256 << 20;

/// The history of each of `secrets`.
pub fn read_histories(
    repository: &Repository,
    env: &EnvName,
    secrets: &BTreeSet<SecretRef>,
    keyring: &Keyring,
) -> Result<Histories, Error> {
    if secrets.is_empty() {
        return Ok(Histories::new());
    }
    let values_modified = repository.values_file(env)?.modified();
    let mut commits =
        CommitReader { repository, env, secrets, keyring, read: BTreeMap::new(), bytes_read: 0 };
    let (has_all_commits, histories) =
        concurrently(|| commits.read_changes(), || read_backups(repository, env, secrets, keyring));
    let (has_all_commits, mut histories) = (has_all_commits?, histories?);
    for secret in secrets {
        let history = histories.entry(secret.clone()).or_default();
        (history.has_all_commits, history.values_modified) = (has_all_commits, values_modified);
        for Snapshot { modified, values } in commits.read.values().flatten() {
            let values = values.get(secret).cloned();
            history
                .commits
                .extend(values.map(|values| CommittedValues { modified: *modified, values }));
        }
    }
    Ok(histories)
}

/// Fills in `all_committed` for `secrets`, for which every commit is read.
pub fn read_all_committed(
    repository: &Repository,
    env: &EnvName,
    secrets: &BTreeSet<SecretRef>,
    keyring: &Keyring,
    histories: &mut Histories,
) -> Result<(), Error> {
    let git = Git::at(repository.root.path());
    if secrets.is_empty() || git.work_tree().is_none() || git.is_shallow()? {
        return Ok(());
    }
    let names = BTreeSet::from_iter(secrets.iter().map(|secret| secret.name.clone()));
    let query = LogQuery {
        env,
        is_wanted: &|entry| secrets.contains(&entry.secret),
        names: Some(&names),
        progress: &|| {},
    };
    // A commit whose files are broken cannot have been applied.
    let mut versions = Vec::from_iter(
        read_log(repository, query, keyring)?.into_iter().filter_map(|(_, secrets)| secrets),
    );
    versions.dedup_by(|a, b| Arc::ptr_eq(a, b));
    for secret in secrets {
        let values = versions
            .iter()
            .filter_map(|version| version.get(secret))
            .flat_map(|version| &version.values);
        let values = values
            .map(|(key, value)| Some((key.clone(), Base64Value::from_text(value.plain.clone()?))));
        histories.entry(secret.clone()).or_default().all_committed = values.collect();
    }
    Ok(())
}

/// Histories with only the backups in them.
pub fn read_backups(
    repository: &Repository,
    env: &EnvName,
    secrets: &BTreeSet<SecretRef>,
    keyring: &Keyring,
) -> Result<Histories, Error> {
    let (mut histories, mut bytes_read) = (Histories::new(), 0);
    let mut files = backup_files(&repository.root)?;
    files.retain(|file| file.environment == env.as_str());
    for file in files.into_iter().rev() {
        // A backup that is damaged, or for other recipients, is just no evidence.
        let Ok((_, Some(text))) = repository.root.read(&file.path) else { continue };
        bytes_read += text.len();
        let Ok(encrypted) = EncryptedFile::parse(text) else { continue };
        if !Backup::names(&encrypted).is_disjoint(secrets)
            && let Ok(decrypted) = encrypted.decrypt(keyring)
            && let Ok(backup) = Backup::read(&decrypted, |secret| secrets.contains(secret))
        {
            let mut live = backup.secrets.into_owned();
            let edits = backup.edits.into_owned().into_iter();
            let mut edits = BTreeMap::from_iter(edits.map(|edit| (edit.secret.clone(), edit)));
            for secret in BTreeSet::from_iter(live.keys().chain(edits.keys()).cloned()) {
                let (edit, live) = (edits.remove(&secret), live.remove(&secret));
                let part =
                    BackedUp { time: file.created, command: file.command.clone(), edit, live };
                histories.entry(secret).or_default().backups.push(part);
            }
        }
        if bytes_read > MAX_BYTES_READ {
            break;
        }
    }
    Ok(histories)
}

/// The wanted Secrets' values at one commit.
struct Snapshot {
    modified: Timestamp,
    values: BTreeMap<SecretRef, SecretData>,
}

struct CommitReader<'a> {
    repository: &'a Repository,
    env: &'a EnvName,
    secrets: &'a BTreeSet<SecretRef>,
    keyring: &'a Keyring,
    /// By the commit's number, from the oldest. `None` for a version that cannot be read.
    read: BTreeMap<usize, Option<Snapshot>>,
    bytes_read: usize,
}

impl CommitReader<'_> {
    /// Finds the commits that changed the Secrets by bisecting, since a long history has far too
    /// many versions to decrypt. `false` if some may have been missed.
    fn read_changes(&mut self) -> Result<bool, Error> {
        let git = Git::at(self.repository.root.path());
        if git.work_tree().is_none() {
            return Ok(false);
        }
        let commits = git.commits_of(&self.repository.layout().values(self.env))?;
        let mut ranges = Vec::from_iter(commits.len().checked_sub(1).map(|last| (0, last)));
        while let Some((first, last)) = ranges.pop() {
            if self.bytes_read > MAX_BYTES_READ {
                return Ok(false);
            }
            for number in [last, first] {
                if !self.read.contains_key(&number) {
                    let snapshot = self.snapshot(&commits[number])?;
                    self.read.insert(number, snapshot);
                }
            }
            let values = |number| self.read[&number].as_ref().map(|snapshot| &snapshot.values);
            if last - first > 1 && values(first) != values(last) {
                let middle = first.midpoint(last);
                ranges.extend([(first, middle), (middle, last)]);
            }
        }
        Ok(self.read.values().all(Option::is_some) && !git.is_shallow()?)
    }

    fn snapshot(&mut self, commit: &str) -> Result<Option<Snapshot>, Error> {
        let (root, layout) = (&self.repository.root, self.repository.layout());
        let read = || {
            let file = ValuesFile::at_commit(root, layout, &layout.values(self.env), commit)?;
            let (size, modified) = (file.size(), file.modified());
            let values = file.decrypt(self.keyring)?;
            // A Secret's resource key may have been another then.
            let entries = Inventory::at_commit(root, layout, commit)?.entries(self.env)?;
            let mut found = BTreeMap::new();
            for entry in self.secrets.iter().filter_map(|secret| entries.of(secret)) {
                // A copy, since the values would otherwise keep the whole file in memory.
                let data = values.of(self.env, entry.key().as_str())?.map(|data| detached(&data));
                found.extend(data.map(|data| (entry.secret.clone(), data)));
            }
            Ok((size, modified.map(|modified| Snapshot { modified, values: found })))
        };
        match read() {
            Ok((size, snapshot)) => {
                self.bytes_read += size;
                Ok(snapshot)
            }
            Err(error @ Error::Git(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }
}

fn detached(data: &SecretData) -> SecretData {
    let copy = |value: &Base64Value| Base64Value::from_text(value.text().expose().to_vec().into());
    data.iter().map(|(key, value)| (key.clone(), copy(value))).collect()
}
