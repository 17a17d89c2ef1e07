//! Tells on which side a value was changed, without Terraform's state.
//!
//! There are three sources of evidence: who last wrote each live key and when, the values that git
//! had stored earlier, and the backups in this clone. Where they do not settle it, the answer is
//! [`Side::Unknown`].

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::Serialize;

use crate::adopt::Operation;
use crate::model::{
    BackedUp, Base64Value, FieldManager, Secret, SecretEdit, SecretHistory, SecretKeyName,
};

/// Where the change was made that a difference comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// A stored change is not applied yet.
    Repository,
    /// Someone changed the live Secret.
    Cluster,
    Both,
    Unknown,
}

/// The side on which `key` changed, given that its `stored` value is not the live one. `None` is a
/// key that is not there.
pub fn side_of_key(
    key: &SecretKeyName,
    stored: Option<&Base64Value>,
    live: &Secret,
    history: &SecretHistory,
) -> Side {
    let was_applied = live.data.contains_key(key)
        && live.metadata.writer_of(key).is_some_and(FieldManager::is_terraform);
    if was_applied { Side::Repository } else { side_by_history(key, stored, live, history) }
}

/// Likewise, without assuming that what Terraform wrote came from this repository.
pub fn side_by_history(
    key: &SecretKeyName,
    stored: Option<&Base64Value>,
    live: &Secret,
    history: &SecretHistory,
) -> Side {
    let (live_value, writer) = (live.data.get(key), live.metadata.writer_of(key));

    let past = KeyHistory::of(key, stored, history);
    let Some(since) = past.stored_since else {
        return Side::Unknown;
    };
    // The API server gives times to the second.
    let compared = |time: Option<Timestamp>| Some(time?.as_second().cmp(&since.as_second()));
    let written = compared(writer.and_then(|writer| writer.time));
    // An apply writes all of a Secret's data, so one after `since` wrote the stored value too.
    let applied = compared(live.metadata.terraform_manager().and_then(|terraform| terraform.time));
    let mut backups = history.backups.iter().filter(|backup| backup.time >= since);
    if applied.is_some_and(Ordering::is_gt)
        || backups.any(|backup| shows_live(backup, key, stored, live))
    {
        return Side::Cluster;
    }
    if past.earlier_values.contains(&live_value) {
        // If it was written later, someone may have put it back after an apply.
        let is_left_over = live_value.is_none() || written.is_some_and(Ordering::is_le);
        return if is_left_over { Side::Repository } else { Side::Unknown };
    }

    // From here on, the live value was never stored, as far as the history shows.
    let is_original = writer.is_some_and(|writer| live.metadata.is_creation(writer));
    let was_never_applied =
        !past.is_committed || [written, applied].contains(&Some(Ordering::Less));
    match written {
        Some(Ordering::Less) if is_original => Side::Repository,
        _ if !past.is_complete => Side::Unknown,
        _ if !past.earlier_values.is_empty() && was_never_applied => Side::Both,
        _ if !past.earlier_values.is_empty() => Side::Unknown,
        // The stored value is the first, which `capture` took from the cluster.
        Some(Ordering::Greater) => Side::Cluster,
        Some(Ordering::Equal) if !is_original => Side::Cluster,
        _ => Side::Unknown,
    }
}

/// Whether `backup` shows that the cluster has had the `stored` value.
fn shows_live(
    backup: &BackedUp,
    key: &SecretKeyName,
    stored: Option<&Base64Value>,
    live: &Secret,
) -> bool {
    let Some(then) = &backup.live else {
        return false;
    };
    // An apply is backed up before it runs, and may have failed. It did run if the key, which was
    // not yet as stored, has been written since.
    let was_to_write = backup.command == Operation::Apply.command()
        && backup
            .edit
            .as_ref()
            .and_then(|edit| edit.after.values.as_ref())
            .is_some_and(|values| values.get(key) == stored);
    let was_written = match live.metadata.writer_of(key) {
        Some(writer) => Some(writer) != then.metadata.writer_of(key),
        None => live.metadata.resource_version != then.metadata.resource_version,
    };
    then.data.get(key) == stored || (was_to_write && was_written)
}

/// How one key came to have its stored value.
struct KeyHistory<'a> {
    stored_since: Option<Timestamp>,
    /// The values that it had before.
    earlier_values: Vec<Option<&'a Base64Value>>,
    /// Whether no earlier value can be missing.
    is_complete: bool,
    /// Whether the stored value is in a commit, from where a pipeline may have applied it.
    is_committed: bool,
}

impl<'a> KeyHistory<'a> {
    fn of(
        key: &SecretKeyName,
        stored: Option<&'a Base64Value>,
        history: &'a SecretHistory,
    ) -> Self {
        let last_other =
            history.commits.iter().rposition(|commit| commit.values.get(key) != stored);
        let (before, since) = history.commits.split_at(last_other.map_or(0, |last| last + 1));
        let stored_since = since.first().map(|commit| commit.modified).or(history.values_modified);
        let mut past = Self {
            // `git revert` brings back an old `lastmodified` too.
            stored_since: stored_since.max(before.last().map(|commit| commit.modified)),
            earlier_values: before.iter().map(|commit| commit.values.get(key)).collect(),
            is_complete: history.has_all_commits,
            is_committed: !since.is_empty(),
        };

        // Backups have the edits between commits, and their exact times. All branches share them,
        // so only those count that lead, one after the other, to the stored value.
        let (mut value, mut is_latest) = (stored, true);
        for BackedUp { time, edit, .. } in &history.backups {
            let Some(SecretEdit { before, after, .. }) = edit else { continue };
            let [before, after] =
                [before, after].map(|side| side.values.as_ref().map(|values| values.get(key)));
            if after != Some(value) || before == after {
                continue;
            }
            if std::mem::take(&mut is_latest) {
                past.stored_since = Some(*time);
            }
            let Some(earlier) = before else {
                past.is_complete = true;
                break;
            };
            past.earlier_values.push(earlier);
            value = earlier;
        }
        past
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CommittedValues;
    use crate::repo::examples::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The side of `k`. The Secret was created at second 0, and `writer` wrote `k` at `written`.
    fn side(
        stored: &str,
        now: &str,
        (writer, written): (&str, i64),
        history: &SecretHistory,
    ) -> Side {
        let (key, mut live): (SecretKeyName, _) = ("k".parse().unwrap(), live(now));
        live.metadata.created = Some(at(0));
        live.metadata.managers = vec![FieldManager {
            name: writer.into(),
            time: Some(at(written)),
            is_creator: written == 0,
            wrote_data: true,
            keys: live.data.keys().cloned().collect(),
        }];
        side_of_key(&key, data(stored).get(&key), &live, history)
    }

    /// A fresh clone, with a commit at the seconds 10, 20 and so on.
    fn clone_of(commits: &[&str]) -> SecretHistory {
        let commits = commits.iter().zip(1..);
        let commits = commits.map(|(values, number)| CommittedValues {
            modified: at(10 * number),
            values: data(values),
        });
        let commits = Vec::from_iter(commits);
        let values_modified = commits.last().map(|commit| commit.modified);
        SecretHistory {
            commits,
            has_all_commits: true,
            values_modified,
            ..SecretHistory::default()
        }
    }

    fn backup(
        second: i64,
        command: &str,
        before: &str,
        after: &str,
        now: Option<&str>,
    ) -> BackedUp {
        let [before, after] = [before, after].map(|values| stored(entry("adopt: true"), values));
        BackedUp {
            time: at(second),
            command: command.into(),
            edit: Some(edit(before, after)),
            live: now.map(live),
        }
    }

    #[test]
    fn a_fresh_clone_tells_what_git_and_the_writers_show_and_no_more() {
        for (commits, now, writer, expected) in [
            (&["k=a"][..], "k=x", ("kubectl", 15), Side::Cluster),
            (&["k=a"], "k=x", ("kubectl", 5), Side::Unknown),
            (&["k=a"], "k=x", ("kubectl", 0), Side::Repository),
            (&["k=a"], "other=x", ("kubectl", 0), Side::Unknown),
            (&["other=a"], "k=x", ("kubectl", 15), Side::Cluster),
            (&["k=a", "k=b"], "k=a", ("kubectl", 5), Side::Repository),
            (&["k=a", "k=b"], "k=x", ("HashiCorp", 25), Side::Repository),
            (&["k=a", "k=b"], "k=a", ("kubectl", 25), Side::Unknown),
            (&["k=a", "k=b"], "k=x", ("kubectl", 15), Side::Both),
            (&["k=a", "k=b"], "k=x", ("kubectl", 25), Side::Unknown),
            (&["other=a", "k=b"], "other=a", ("kubectl", 0), Side::Repository),
            (&["other=a", "k=b"], "other=a", ("HashiCorp", 25), Side::Cluster),
            (&["k=a", "other=b"], "k=a", ("kubectl", 0), Side::Repository),
        ] {
            let found = side(commits.last().unwrap(), now, writer, &clone_of(commits));
            assert_eq!(found, expected, "{commits:?} against {now} by {writer:?}");
        }
        let shallow = SecretHistory { has_all_commits: false, ..clone_of(&["k=a"]) };
        assert_eq!(side("k=a", "k=x", ("kubectl", 15), &shallow), Side::Unknown);
    }

    #[test]
    fn backups_tell_what_happened_between_commits() {
        let with = |backups| SecretHistory { backups, ..SecretHistory::default() };
        let captured = || backup(10, "capture", "", "k=a", Some("k=a"));
        let set = || backup(20, "set", "k=a", "k=b", None);
        let applied = backup(21, "apply", "k=b", "k=b", Some("k=a"));
        assert_eq!(side("k=a", "other=x", ("kubectl", 0), &with(vec![captured()])), Side::Cluster);
        assert_eq!(
            side("k=b", "k=a", ("kubectl", 0), &with(vec![set(), captured()])),
            Side::Repository
        );
        assert_eq!(side("k=b", "k=x", ("kubectl", 25), &with(vec![set(), captured()])), Side::Both);
        assert_eq!(
            side("k=b", "k=a", ("kubectl", 25), &with(vec![applied, set(), captured()])),
            Side::Cluster
        );

        let on_another_branch = backup(30, "capture", "k=a", "k=x", Some("k=x"));
        assert_eq!(
            side("k=b", "k=x", ("kubectl", 25), &with(vec![on_another_branch, set(), captured()])),
            Side::Both
        );
    }
}
