//! What git and the backups remember of a Secret.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::model::{Secret, SecretData, SecretEdit, SecretRef};

pub type Histories = HashMap<SecretRef, SecretHistory>;

#[derive(Debug, Default)]
pub struct SecretHistory {
    /// Its stored values at those commits that have any, oldest first. Commits in which they did
    /// not change may be left out.
    pub commits: Vec<CommittedValues>,
    /// False in a shallow clone, outside git, and where an old version cannot be decrypted.
    pub has_all_commits: bool,
    /// The backups in this clone that have it, newest first. They may be of other branches.
    pub backups: Vec<BackedUp>,
    /// When the values file in the work tree was last changed.
    pub values_modified: Option<Timestamp>,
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
