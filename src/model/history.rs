//! What git and the backups remember of a Secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{
    Base64Value, Entry, Secret, SecretBytes, SecretData, SecretEdit, SecretKeyName, SecretRef,
};

pub type Histories = HashMap<SecretRef, SecretHistory>;

#[derive(Debug, Default)]
pub struct SecretHistory {
    /// Its stored values at those commits that have any, oldest first. Commits in which they did
    /// not change may be left out.
    pub commits: Vec<CommittedValues>,
    /// False in a shallow clone, outside git, and where an old version cannot be decrypted.
    pub has_all_commits: bool,
    /// Every value that any commit had, which `commits` can miss if it was soon taken back. `None`
    /// if that was not read, or cannot be known.
    pub all_committed: Option<Vec<(SecretKeyName, Base64Value)>>,
    /// The backups in this clone that have it, newest first. They may be of other branches.
    pub backups: Vec<BackedUp>,
    /// When the values file in the work tree was last changed.
    pub values_modified: Option<Timestamp>,
}

impl SecretHistory {
    /// Whether it proves that `key` never had `value` in the repository.
    pub fn never_stored(&self, key: &SecretKeyName, value: &Base64Value) -> bool {
        let edits = self.backups.iter().filter_map(|backup| backup.edit.as_ref());
        let mut versions =
            edits.flat_map(|edit| [&edit.before.values, &edit.after.values]).flatten();
        self.all_committed.as_ref().is_some_and(|all| !all.contains(&(key.clone(), value.clone())))
            && versions.all(|values| values.get(key) != Some(value))
    }
}

#[derive(Debug)]
pub struct CommittedValues {
    /// The file's `lastmodified`. The values were stored then, or earlier.
    pub modified: Timestamp,
    pub values: SecretData,
}

/// One Secret's part of a backup.
#[derive(Debug)]
pub struct BackedUp {
    pub time: Timestamp,
    pub command: String,
    pub edit: Option<SecretEdit>,
    pub live: Option<Secret>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    #[serde(rename = "commit")]
    pub id: String,
    /// The nearest ancestors that changed one of sadopt's files too.
    #[serde(skip)]
    pub parents: Vec<String>,
    pub author: String,
    pub date: Timestamp,
}

/// Some Secrets as one commit has them. Commits in which a Secret is the same share it.
pub type CommittedSecrets = BTreeMap<SecretRef, Arc<CommittedSecret>>;

#[derive(Debug, PartialEq, Eq)]
pub struct CommittedSecret {
    pub entry: Entry,
    pub values: BTreeMap<SecretKeyName, CommittedValue>,
    /// The file's data key, as it is encrypted for each recipient.
    pub wrapped_keys: Arc<BTreeSet<String>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct CommittedValue {
    pub ciphertext: String,
    /// `None` if the user holds no key for that version of the file.
    pub plain: Option<SecretBytes>,
}
