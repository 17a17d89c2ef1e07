//! Who could once read an environment's values and no longer may, and what they could read.
//!
//! A long history has far too many versions of the values file to read. But sops wraps the data
//! key with fresh randomness, so two versions with the same wrapped keys have had the same readers
//! in between. The commits at which those change are found by bisecting, and only the last version
//! before each change is decrypted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde_json::Value as Json;

use crate::model::{EnvName, StoredValues};
use crate::repo::{
    DecryptedValues, Error, Git, Repository, SopsRules, ValuesFile, map_at, read_from_git,
};
use crate::sops::{EncryptedFile, Keyring, METADATA_KEY, Recipient, SopsConfig};
use crate::threads::concurrently;

/// A recipient that the environment's values file no longer has.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct RemovedReader {
    pub recipient: String,
    /// What `.sops.yaml` called it.
    pub name: Option<String>,
}

impl RemovedReader {
    pub fn label(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.recipient)
    }
}

/// One version of the values that removed readers could decrypt.
#[derive(Debug)]
pub struct Exposure {
    pub readers: Vec<RemovedReader>,
    /// `None` if the user's own keys do not open that version.
    pub values: Option<StoredValues>,
    /// Whether the data key has stayed the same, so that they can read today's values too.
    pub is_ongoing: bool,
}

/// What removed readers could read of `env`, whose values file is `present`.
pub fn read_exposures(
    repository: &Repository,
    env: &EnvName,
    present: &DecryptedValues<'_>,
    keyring: &Keyring,
) -> Result<Vec<Exposure>, Error> {
    let layout = repository.layout();
    let own = layout.values(env);
    // Before `migrate values`, the readers of the shared file could read this environment too.
    let mut versions = Vec::new();
    for path in BTreeSet::from_iter(layout.shared_values().into_iter().chain([&*own])) {
        let history = FileHistory::new(repository, env, path)?;
        versions.extend(history.on_open_branches()?);
        versions.extend(history.last_of_each_key()?);
    }

    let (readers, mut removed) = (present.sops.encrypted().recipients(), BTreeMap::new());
    for Version { commit, file } in &versions {
        for recipient in file.recipients() {
            if !readers.iter().any(|reader| reader.is_named_like(&recipient)) {
                removed.insert(recipient, commit);
            }
        }
    }
    if removed.is_empty() {
        return Ok(Vec::new());
    }
    let removed = BTreeMap::from_iter(removed.into_iter().map(|(recipient, commit)| {
        let name = name_at(repository, &own, commit, &recipient);
        let reader = RemovedReader { recipient: recipient.to_string(), name };
        (recipient, reader)
    }));

    let opened = Vec::from_iter(versions.into_iter().map(|Version { file, .. }| {
        let recipients = file.recipients();
        let sops = file.decrypt(keyring).ok();
        (recipients, sops.map(|sops| DecryptedValues { file: present.file.clone(), sops, layout }))
    }));
    // Whoever has unwrapped a data key can read every version under it.
    let readers_of = |values: &DecryptedValues<'_>| {
        let same_key = opened.iter().filter(|(_, other)| {
            other.as_ref().is_some_and(|other| other.sops.shares_data_key(&values.sops))
        });
        Vec::from_iter(same_key.flat_map(|(recipients, _)| recipients.clone()))
    };
    let exposure = |values: Option<&DecryptedValues<'_>>, recipients: &[Recipient], is_ongoing| {
        let recipients = values.map_or(recipients.to_vec(), readers_of);
        let readers = removed.iter().filter(|(recipient, _)| recipients.contains(recipient));
        let readers = Vec::from_iter(readers.map(|(_, reader)| reader.clone()));
        let values = || values?.stored(env).ok();
        (!readers.is_empty()).then(|| Exposure { readers, values: values(), is_ongoing })
    };
    let past =
        opened.iter().map(|(recipients, values)| exposure(values.as_ref(), recipients, false));
    Ok(past.chain([exposure(Some(present), &[], true)]).flatten().collect())
}

fn name_at(
    repository: &Repository,
    values: &Path,
    commit: &str,
    recipient: &Recipient,
) -> Option<String> {
    let rules = SopsRules::read(&repository.root, values).ok()?;
    let (_, text) = read_from_git(&repository.root, commit, rules.path()).ok()?;
    SopsConfig::parse(text?, rules.path()).ok()?.name_of(recipient).map(str::to_owned)
}

/// A committed values file that holds the environment.
struct Version {
    commit: String,
    file: EncryptedFile,
}

impl Version {
    /// The sops metadata, less what changes with every edit.
    fn wrapped_keys(&self) -> Option<Json> {
        let mut metadata = self.file.document().root()?.get(METADATA_KEY)?.to_json();
        let fields = metadata.as_object_mut()?;
        fields.retain(|name, _| !["lastmodified", "mac", "version"].contains(&name.as_str()));
        Some(metadata)
    }
}

struct FileHistory<'a> {
    repository: &'a Repository,
    env: &'a EnvName,
    path: &'a Path,
    /// The commits that changed the file, oldest first.
    commits: Vec<String>,
    /// Those that changed `.sops.yaml`.
    rule_commits: Vec<String>,
}

impl<'a> FileHistory<'a> {
    fn new(repository: &'a Repository, env: &'a EnvName, path: &'a Path) -> Result<Self, Error> {
        let (git, rules) =
            (Git::at(repository.root.path()), SopsRules::read(&repository.root, path)?);
        let (commits, rule_commits) =
            concurrently(|| git.commits_of(path), || git.commits_of(rules.path()));
        Ok(Self { repository, env, path, commits: commits?, rule_commits: rule_commits? })
    }

    /// The versions on branches that were open when `.sops.yaml` changed, and so kept its former readers.
    fn on_open_branches(&self) -> Result<Vec<Version>, Error> {
        let (git, mut beside) = (Git::at(self.repository.root.path()), BTreeSet::new());
        for commit in &self.rule_commits {
            beside.extend(git.commits_beside(commit)?);
        }
        let numbers =
            (0..self.commits.len()).filter(|number| beside.contains(&self.commits[*number]));
        numbers.filter_map(|number| self.version(number).transpose()).collect()
    }

    /// The last version under each set of wrapped keys.
    fn last_of_each_key(&self) -> Result<Vec<Version>, Error> {
        let Some(last) = self.commits.len().checked_sub(1) else {
            return Ok(Vec::new());
        };
        // Readers mostly change together with `.sops.yaml`, so start from those commits. That also
        // finds a reader whose addition `git revert` took back, which leaves both ends alike.
        let mut starts = BTreeSet::from([0, last]);
        for (number, commit) in self.commits.iter().enumerate() {
            if self.rule_commits.contains(commit) {
                starts.extend([number.saturating_sub(1), number]);
            }
        }
        let (mut pending, mut found) = (Vec::new(), Vec::new());
        let read = |number| self.version(number).map(|version| (number, version));
        let keys = |version: &Option<Version>| version.as_ref().map(Version::wrapped_keys);
        let mut earlier = read(0)?;
        for start in starts.into_iter().skip(1) {
            pending.push(read(start)?);
            while let Some(later) = pending.pop() {
                let is_same = keys(&earlier.1) == keys(&later.1);
                if is_same || later.0 == earlier.0 + 1 {
                    let (_, passed) = std::mem::replace(&mut earlier, later);
                    found.extend(passed.filter(|_| !is_same));
                } else {
                    let middle = read(earlier.0.midpoint(later.0))?;
                    pending.extend([later, middle]);
                }
            }
        }
        found.extend(earlier.1);
        Ok(found)
    }

    /// `None` if the file was absent or broken, or did not hold the environment.
    fn version(&self, number: usize) -> Result<Option<Version>, Error> {
        let (commit, layout) = (self.commits[number].clone(), self.repository.layout());
        let file = ValuesFile::at_commit(&self.repository.root, layout, self.path, &commit);
        match file.and_then(ValuesFile::parse) {
            Ok(file) => {
                let section = map_at(self.path, file.document(), &layout.values_keys(self.env));
                Ok(matches!(section, Ok(Some(_))).then_some(Version { commit, file }))
            }
            Err(error @ Error::Git(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }
}
