//! What an update in a plan writes to a Secret, by key.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::adopt::{joined, listed};
use crate::model::{Secret, SecretKeyName};
use crate::terraform::{PlannedSecret, PlannedValue, is_hidden_metadata};

/// What an apply writes to a Secret.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Writes {
    pub added: Vec<SecretKeyName>,
    /// Those that get another value, or may.
    pub changed: Vec<SecretKeyName>,
    pub removed: Vec<SecretKeyName>,
    /// Whether the keys themselves are known only after the apply.
    pub unknown: bool,
    /// Labels and annotations that are set.
    pub metadata: Vec<String>,
    pub dropped_metadata: Vec<String>,
    #[serde(rename = "locks")]
    pub makes_immutable: bool,
}

type Metadata = BTreeMap<String, Option<String>>;

impl Writes {
    pub(crate) fn of_creation(after: &PlannedSecret) -> Self {
        Self {
            added: after.values.keys().cloned().collect(),
            unknown: after.has_unknown_keys,
            ..Self::default()
        }
    }

    /// What the plan does not show is taken from `live`, and without that counts as unchanged.
    pub(crate) fn of_update(
        before: &PlannedSecret,
        after: &PlannedSecret,
        live: Option<&Secret>,
    ) -> Self {
        let mut writes = Self {
            unknown: after.has_unknown_keys,
            makes_immutable: after.immutable && !before.immutable,
            ..Self::default()
        };
        for key in before.keys_with(after) {
            match (before.values.get(key), after.values.get(key)) {
                (None, _) => writes.added.push(key.clone()),
                (_, None) if after.has_unknown_keys => {}
                (_, None) => writes.removed.push(key.clone()),
                (Some(old), Some(new)) if is_rewritten(key, old, new, live) => {
                    writes.changed.push(key.clone())
                }
                _ => {}
            }
        }
        writes.add_metadata(&before.labels, &after.labels, live.map(|live| &live.metadata.labels));
        writes.add_metadata(
            &before.annotations,
            &after.annotations,
            live.map(|live| &live.metadata.annotations),
        );
        writes
    }

    fn add_metadata(
        &mut self,
        old: &Metadata,
        new: &Metadata,
        live: Option<&BTreeMap<String, String>>,
    ) {
        let set = new.iter().filter(|(key, text)| old.get(*key) != Some(text));
        self.metadata.extend(set.map(|(key, _)| key.clone()));
        let mut present: Vec<_> = old.keys().collect();
        if let Some(live) = live
            && sets_whole_map(old, new)
        {
            present.extend(live.keys().filter(|key| is_hidden_metadata(key)));
        }
        self.dropped_metadata
            .extend(present.into_iter().filter(|key| !new.contains_key(*key)).cloned());
    }

    pub(crate) fn data_keys(&self) -> impl Iterator<Item = &SecretKeyName> {
        self.added.iter().chain(&self.changed).chain(&self.removed)
    }

    pub(crate) fn touches_data(&self) -> bool {
        self.unknown || self.data_keys().next().is_some()
    }

    /// The writes as a sentence, which is empty if there are none.
    pub fn describe(&self) -> String {
        let data = [("adds", &self.added), ("changes", &self.changed), ("removes", &self.removed)];
        let data =
            data.map(|(verb, keys)| (!keys.is_empty()).then(|| format!("{verb} {}", listed(keys))));
        let rest = [
            self.unknown.then(|| "sets computed data".to_owned()),
            (!self.metadata.is_empty())
                .then(|| format!("sets the labels or annotations {}", listed(&self.metadata))),
            self.makes_immutable.then(|| "makes it immutable".to_owned()),
        ];
        joined(data.into_iter().chain(rest).flatten())
    }
}

/// Whether only the live Secret can tell all that this update overwrites.
pub(crate) fn needs_live(before: &PlannedSecret, after: &PlannedSecret) -> bool {
    let is_lossy = |(key, old): (&SecretKeyName, &PlannedValue)| {
        after
            .values
            .get(key)
            .and_then(PlannedValue::bytes)
            .is_some_and(|bytes| old.may_have_been(bytes))
    };
    before.values.iter().any(is_lossy)
        || sets_whole_map(&before.labels, &after.labels)
        || sets_whole_map(&before.annotations, &after.annotations)
}

/// When the state has no label yet, the provider sets the whole map of labels instead of patching
/// it, which removes those that it hides from the plan. The same holds for annotations.
fn sets_whole_map(old: &Metadata, new: &Metadata) -> bool {
    old.is_empty() && !new.is_empty()
}

fn is_rewritten(
    key: &SecretKeyName,
    old: &PlannedValue,
    new: &PlannedValue,
    live: Option<&Secret>,
) -> bool {
    match new.bytes() {
        Some(bytes) if old.may_have_been(bytes) => live.is_some_and(|live| {
            live.data.get(key).and_then(|value| value.decode().ok()).as_ref() != Some(bytes)
        }),
        Some(bytes) => old.bytes() != Some(bytes),
        None => true,
    }
}
