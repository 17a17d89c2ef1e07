//! What each commit did to each Secret, by name and never by value.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::adopt::listed;
use crate::model::{
    Commit, CommittedSecret, CommittedSecrets, Entry, ResourceKey, SecretKeyName, SecretRef,
};
use crate::repo::CommitLog;

/// One thing that a commit did to a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LoggedChange {
    Declared,
    Undeclared,
    /// It got another resource key.
    Moved {
        from: ResourceKey,
        to: ResourceKey,
    },
    EntryChanged {
        fields: Vec<String>,
    },
    Added {
        key: SecretKeyName,
    },
    Changed {
        key: SecretKeyName,
    },
    /// It was encrypted anew, and the user holds no key with which to compare the two.
    MaybeChanged {
        key: SecretKeyName,
    },
    Renamed {
        from: SecretKeyName,
        to: SecretKeyName,
    },
    Removed {
        key: SecretKeyName,
    },
}

impl fmt::Display for LoggedChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared => f.write_str("entry added"),
            Self::Undeclared => f.write_str("entry removed"),
            Self::Moved { from, to } => write!(f, "resource key `{from}` became `{to}`"),
            Self::EntryChanged { fields } => write!(f, "entry changed in {}", listed(fields)),
            Self::Added { key } => write!(f, "`{key}` added"),
            Self::Changed { key } => write!(f, "`{key}` changed"),
            Self::MaybeChanged { key } => write!(f, "`{key}` may have changed"),
            Self::Renamed { from, to } => write!(f, "`{from}` renamed to `{to}`"),
            Self::Removed { key } => write!(f, "`{key}` removed"),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct LogRecord<'a> {
    #[serde(flatten)]
    pub commit: &'a Commit,
    pub changes: Vec<LoggedChange>,
}

/// Each Secret's commits, newest first. A commit that cannot be read counts as its parent, and the
/// oldest commits of a shallow clone are left out, since they seem to add everything.
pub fn changes_by_secret(
    log: &CommitLog,
    is_shallow: bool,
) -> BTreeMap<&SecretRef, Vec<LogRecord<'_>>> {
    let (mut records, mut versions) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    for (commit, version) in log.iter().rev() {
        let parents: Vec<&Arc<CommittedSecrets>> =
            commit.parents.iter().filter_map(|parent| versions.get(parent).copied()).collect();
        let Some(version) = version.as_ref().or(parents.first().copied()) else { continue };
        versions.insert(&commit.id, version);
        let all = parents.iter().flat_map(|parent| parent.keys()).chain(version.keys());
        for secret in BTreeSet::from_iter(all) {
            let since = |parent: Option<&&Arc<CommittedSecrets>>| {
                changes_between(parent.and_then(|parent| parent.get(secret)), version.get(secret))
            };
            // A merge has itself made only those changes that it did not take from a branch.
            let mut changes = since(parents.first());
            for other in parents.iter().skip(1) {
                let since_other = since(Some(other));
                changes.retain(|change| since_other.contains(change));
            }
            let secret_records = records.entry(secret).or_default();
            if !(changes.is_empty() || is_shallow && commit.parents.is_empty()) {
                secret_records.push(LogRecord { commit, changes });
            }
        }
    }
    records.values_mut().for_each(|records| records.reverse());
    records
}

fn changes_between(
    old: Option<&Arc<CommittedSecret>>,
    new: Option<&Arc<CommittedSecret>>,
) -> Vec<LoggedChange> {
    let keys = |secret: &CommittedSecret| Vec::from_iter(secret.values.keys().cloned()).into_iter();
    match (old, new) {
        (None, None) => Vec::new(),
        (Some(old), Some(new)) if old == new => Vec::new(),
        (Some(old), Some(new)) => {
            [entry_changes(&old.entry, &new.entry), key_changes(old, new)].concat()
        }
        (None, Some(new)) => [LoggedChange::Declared]
            .into_iter()
            .chain(keys(new).map(|key| LoggedChange::Added { key }))
            .collect(),
        (Some(old), None) => [LoggedChange::Undeclared]
            .into_iter()
            .chain(keys(old).map(|key| LoggedChange::Removed { key }))
            .collect(),
    }
}

fn entry_changes(old: &Entry, new: &Entry) -> Vec<LoggedChange> {
    let moved =
        (old.key() != new.key()).then(|| LoggedChange::Moved { from: old.key(), to: new.key() });
    let mut fields = old.differing_fields(new);
    fields.retain(|field| field != "resource_key");
    moved
        .into_iter()
        .chain((!fields.is_empty()).then_some(LoggedChange::EntryChanged { fields }))
        .collect()
}

fn key_changes(old: &CommittedSecret, new: &CommittedSecret) -> Vec<LoggedChange> {
    let was_encrypted_anew =
        old.entry.key() != new.entry.key() || old.wrapped_keys.is_disjoint(&new.wrapped_keys);
    let mut gone =
        Vec::from_iter(old.values.iter().filter(|(key, _)| !new.values.contains_key(*key)));
    let mut changes = Vec::new();
    for (key, value) in &new.values {
        let key = key.clone();
        let Some(was) = old.values.get(&key) else {
            let same =
                gone.iter().position(|(_, was)| was.plain.is_some() && was.plain == value.plain);
            changes.push(match same {
                Some(index) => {
                    LoggedChange::Renamed { from: gone.remove(index).0.clone(), to: key }
                }
                None => LoggedChange::Added { key },
            });
            continue;
        };
        match (&was.plain, &value.plain) {
            _ if was.ciphertext == value.ciphertext => {}
            (Some(was), Some(is)) if was == is => {}
            (None, _) | (_, None)
                if was_encrypted_anew && was.ciphertext.len() == value.ciphertext.len() =>
            {
                changes.push(LoggedChange::MaybeChanged { key })
            }
            _ => changes.push(LoggedChange::Changed { key }),
        }
    }
    changes.extend(gone.into_iter().map(|(key, _)| LoggedChange::Removed { key: key.clone() }));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adopt::joined;
    use crate::model::CommittedValue;
    use crate::repo::examples::*;

    /// `app/db` with these values, under a data key that the user holds unless it is `locked`.
    fn version(pairs: &str, data_key: &str) -> Option<Arc<CommittedSecrets>> {
        let values = data(pairs).into_iter().map(|(key, value)| {
            let ciphertext = format!("{data_key:8}{}", value.text().expose().escape_ascii());
            (
                key,
                CommittedValue {
                    ciphertext,
                    plain: (data_key != "locked").then(|| value.text().clone()),
                },
            )
        });
        let secret = CommittedSecret {
            entry: entry("adopt: true"),
            values: values.collect(),
            wrapped_keys: Arc::new([data_key.to_owned()].into()),
        };
        Some(Arc::new([(secret.entry.secret.clone(), secret.into())].into()))
    }

    /// Commits are given oldest first, each as its name and those of its parents.
    fn lines<const N: usize>(
        commits: [(&str, Option<Arc<CommittedSecrets>>); N],
        is_shallow: bool,
    ) -> Vec<String> {
        let log = CommitLog::from_iter(commits.into_iter().rev().map(|(names, version)| {
            let parents = names[1..].chars().map(String::from).collect();
            (
                Commit {
                    id: names[..1].to_owned(),
                    parents,
                    author: String::new(),
                    date: Default::default(),
                },
                version,
            )
        }));
        let records = changes_by_secret(&log, is_shallow).into_values().flatten();
        records.map(|record| format!("{}: {}", record.commit.id, joined(record.changes))).collect()
    }

    #[test]
    fn a_new_data_key_a_broken_commit_and_a_plain_merge_are_no_change() {
        let commits = [
            ("a", version("k=1 u=2", "one")),
            ("ba", version("k=1 u=2", "two")),
            ("cb", None),
            ("dc", version("k=3 u=2", "two")),
            ("eb", version("k=1 user=2", "two")),
            ("fde", version("k=3 user=2", "two")),
        ];
        assert_eq!(lines(commits.clone(), true), ["e: `u` renamed to `user`", "d: `k` changed"]);
        assert_eq!(lines(commits, false)[2], "a: entry added; `k` added; `u` added");
    }

    #[test]
    fn without_a_key_only_a_rotation_leaves_doubt() {
        let commits = [
            ("a", version("k=1", "locked")),
            ("ba", version("k=2", "locked")),
            ("cb", version("k=2", "new")),
        ];
        assert_eq!(lines(commits, true), ["c: `k` may have changed", "b: `k` changed"]);
    }
}
