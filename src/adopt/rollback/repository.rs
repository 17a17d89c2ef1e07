//! Decides what a rollback undoes in the repository.

use std::fmt;

use crate::adopt::diff::compare::{Difference, Expected, compare};
use crate::adopt::phrase::joined;
use crate::model::{ComputedKeys, Entry, Secret, SecretEdit, StoredEnvironment, StoredSecret};

/// Whether an apply has run since the backup, which only the user can know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// It may have.
    Perhaps,
    /// The user says that none has.
    Never,
}

/// Why a rollback leaves an entry as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepReason {
    LaterWork,
    KeyTaken,
    WouldRecompute,
    WouldReplace,
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LaterWork => {
                "its entry or values were edited after this backup; `sadopt release` takes them out"
            }
            Self::KeyTaken => "its key has since been given to another Secret",
            Self::WouldRecompute => {
                "without stored values an apply would overwrite it with computed ones; pass \
                 --never-applied if no apply has run since the capture"
            }
            Self::WouldReplace => "with its earlier entry an apply would delete and re-create it",
        })
    }
}

/// What becomes of one revision that a backup records.
#[derive(Debug, PartialEq)]
pub enum Undo {
    /// It changed nothing, or has been undone already.
    Nothing,
    /// This takes it back.
    Revise(Box<SecretEdit>),
    /// It stays.
    Keep(KeepReason),
}

/// Decides how to take back `recorded`. `saved` is the Secret as the backup has it.
pub fn undo(
    recorded: &SecretEdit,
    stored_env: &StoredEnvironment,
    saved: Option<&Secret>,
    applied: Applied,
) -> Undo {
    let current = match stored_env.entries.of(&recorded.secret) {
        Some(entry) => stored_env.of(entry),
        None if recorded.before.entry.is_none() => return Undo::Nothing,
        None => stored_env.undeclared(recorded.before.key.clone()),
    };
    // A key changed by `mv` is later work that survives the undoing.
    let under_current_key = |stored_secret: &StoredSecret| {
        let mut stored_secret = StoredSecret { key: current.key.clone(), ..stored_secret.clone() };
        if let (Some(entry), Some(current)) = (&mut stored_secret.entry, &current.entry) {
            entry.resource_key.clone_from(&current.resource_key);
        }
        stored_secret
    };
    let earlier = under_current_key(&recorded.before);
    if !recorded.is_change() || current == earlier {
        Undo::Nothing
    } else if current.entry.is_none() && stored_env.entries.with_key(current.key.as_str()).is_some()
    {
        Undo::Keep(KeepReason::KeyTaken)
    } else if current != under_current_key(&recorded.after) {
        Undo::Keep(KeepReason::LaterWork)
    } else if let Some(harm) = earlier
        .entry
        .as_ref()
        .zip(saved)
        .and_then(|(entry, saved)| harm(entry, &earlier, saved, applied))
    {
        Undo::Keep(harm)
    } else {
        Undo::Revise(Box::new(SecretEdit {
            secret: recorded.secret.clone(),
            before: current,
            after: earlier,
            may_be_in_state: recorded.may_be_in_state || applied == Applied::Perhaps,
        }))
    }
}

/// What an apply with the earlier entry would do to the Secret that is in the state by now.
fn harm(
    entry: &Entry,
    earlier: &StoredSecret,
    saved: &Secret,
    applied: Applied,
) -> Option<KeepReason> {
    let differences = compare(entry, earlier.values.as_ref(), Some(saved)).differences;
    let is_fixed =
        |difference: &Difference| saved.immutable || matches!(difference, Difference::Type { .. });
    // Computed data equals the live data only if Terraform alone wrote it, and random keys
    // are drawn anew.
    let mut writers =
        saved.metadata.managers.iter().filter(|manager| manager.wrote_data).peekable();
    let terraform_wrote_it =
        writers.peek().is_some() && writers.all(|manager| manager.name == "HashiCorp");
    let is_computed =
        !entry.adopt && !entry.ignores_data() && (earlier.values.is_none() || entry.merge);
    let is_reproducible = terraform_wrote_it
        && differences.is_empty()
        && entry.computed(ComputedKeys::Random).next().is_none();
    if applied == Applied::Never && !entry.adopt {
        None
    } else if differences.iter().any(is_fixed) {
        Some(KeepReason::WouldReplace)
    } else {
        (is_computed && !is_reproducible).then_some(KeepReason::WouldRecompute)
    }
}

/// What restoring `wanted` changes in `live`, as a sentence.
pub fn restored_parts(wanted: &Secret, live: &Secret) -> String {
    let data = Expected::exactly(&wanted.data).differences(&live.data).into_iter().filter_map(
        |difference| {
            let verb = match difference {
                Difference::OnlyStored { .. } => "returns",
                Difference::OnlyLive { .. } => "goes",
                _ => "changes back",
            };
            Some(format!("`{}` {verb}", difference.key()?))
        },
    );
    let (saved, now) = (&wanted.metadata, &live.metadata);
    let same_annotations = saved.annotations == now.annotations
        && saved.withheld_annotations == now.withheld_annotations;
    let rest = [
        (wanted.secret_type != live.secret_type, "its type"),
        (wanted.immutable != live.immutable, "its immutability"),
        (saved.labels != now.labels, "its labels"),
        (!same_annotations, "its annotations"),
    ];
    joined(
        data.chain(
            rest.into_iter().filter(|(differs, _)| *differs).map(|(_, part)| part.to_owned()),
        ),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored_secret(entry: Option<&str>, value: Option<&str>) -> StoredSecret {
        let entry = entry.map(Entry::example);
        StoredSecret {
            key: entry.as_ref().map_or("db".parse().unwrap(), Entry::key),
            values: value.map(|value| Secret::example(json!({"stringData": {"k": value}})).data),
            entry,
        }
    }

    /// Undoes a capture of `k: new` over `before`, in a repository that now holds `current`.
    fn undone(
        before: StoredSecret,
        current: StoredSecret,
        immutable: bool,
        applied: Applied,
    ) -> Result<StoredSecret, Option<KeepReason>> {
        let saved = Secret::example(json!({"immutable": immutable, "stringData": {"k": "new"}}));
        let after = stored_secret(Some("adopt: true"), Some("new"));
        let mut stored_env = StoredEnvironment::default();
        stored_env.values.extend(current.values.map(|values| (current.key, values)));
        current.entry.into_iter().for_each(|entry| stored_env.entries.push(entry).unwrap());
        let recorded =
            SecretEdit { secret: saved.reference.clone(), before, after, may_be_in_state: true };
        match undo(&recorded, &stored_env, Some(&saved), applied) {
            Undo::Revise(edit) => Ok(edit.after),
            Undo::Keep(kept) => Err(Some(kept)),
            Undo::Nothing => Err(None),
        }
    }

    fn captured() -> StoredSecret {
        stored_secret(Some("adopt: true"), Some("new"))
    }

    #[test]
    fn an_adoption_is_undone_once() {
        let nothing = || stored_secret(None, None);
        assert_eq!(undone(nothing(), captured(), false, Applied::Perhaps), Ok(nothing()));
        assert_eq!(undone(nothing(), nothing(), false, Applied::Perhaps), Err(None));
    }

    #[test]
    fn later_values_stay_and_a_later_key_is_followed() {
        let earlier = || stored_secret(Some("adopt: true"), Some("old"));
        let edited = stored_secret(Some("adopt: true"), Some("later"));
        assert_eq!(
            undone(earlier(), edited, false, Applied::Perhaps),
            Err(Some(KeepReason::LaterWork))
        );
        let moved = |value| stored_secret(Some("adopt: true, resource_key: x"), Some(value));
        assert_eq!(undone(earlier(), moved("new"), false, Applied::Perhaps), Ok(moved("old")));
    }

    #[test]
    fn an_undo_that_would_make_the_next_apply_harmful_is_left_out() {
        let computed = || stored_secret(Some("type: s3"), None);
        assert_eq!(
            undone(computed(), captured(), false, Applied::Perhaps),
            Err(Some(KeepReason::WouldRecompute))
        );
        assert_eq!(undone(computed(), captured(), false, Applied::Never), Ok(computed()));
        let earlier = stored_secret(Some("adopt: true, immutable: true"), Some("old"));
        assert_eq!(
            undone(earlier, captured(), true, Applied::Perhaps),
            Err(Some(KeepReason::WouldReplace))
        );
    }
}
