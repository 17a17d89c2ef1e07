//! What an update in a plan writes to a Secret, by key.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::adopt::{joined, listed};
use crate::model::SecretKeyName;
use crate::terraform::{PlannedSecret, PlannedValue};

/// What an apply writes to a Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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

    /// The provider writes the whole data map at every update, so `after` is held against the `live`
    /// Secret. Without that, it is held against the plan's account, `before`.
    pub(crate) fn of_update(
        before: &PlannedSecret,
        after: &PlannedSecret,
        live: Option<&PlannedSecret>,
    ) -> Self {
        let present = live.unwrap_or(before);
        let mut writes = Self {
            unknown: after.has_unknown_keys,
            makes_immutable: after.immutable && !before.immutable,
            ..Self::default()
        };
        for key in present.keys_with(after) {
            match (present.values.get(key), after.values.get(key)) {
                (None, _) => writes.added.push(key.clone()),
                (_, None) if after.has_unknown_keys => {}
                (_, None) => writes.removed.push(key.clone()),
                (Some(old), Some(new)) if new.bytes().is_none() || new.bytes() != old.bytes() => {
                    writes.changed.push(key.clone())
                }
                _ => {}
            }
        }
        writes.add_metadata(&before.labels, &after.labels, &present.labels);
        writes.add_metadata(&before.annotations, &after.annotations, &present.annotations);
        writes
    }

    fn add_metadata(&mut self, old: &Metadata, new: &Metadata, live: &Metadata) {
        let set = new.iter().filter(|(key, text)| old.get(*key) != Some(text));
        self.metadata.extend(set.map(|(key, _)| key.clone()));
        let replaced = if sets_whole_map(old, new) { live } else { old };
        self.dropped_metadata
            .extend(replaced.keys().filter(|key| !new.contains_key(*key)).cloned());
    }

    pub(crate) fn data_keys(&self) -> impl Iterator<Item = &SecretKeyName> {
        self.added.iter().chain(&self.changed).chain(&self.removed)
    }

    pub(crate) fn touches_data(&self) -> bool {
        self.unknown || self.data_keys().next().is_some()
    }

    /// A phrase for each single write, by which two plans can be compared.
    pub fn items(&self) -> impl Iterator<Item = String> {
        let data = [("adds", &self.added), ("changes", &self.changed), ("removes", &self.removed)];
        let data = data
            .into_iter()
            .flat_map(|(verb, keys)| keys.iter().map(move |key| format!("{verb} `{key}`")));
        let metadata = [("sets", &self.metadata), ("removes", &self.dropped_metadata)];
        let metadata = metadata.into_iter().flat_map(|(verb, keys)| {
            keys.iter().map(move |key| format!("{verb} the label or annotation `{key}`"))
        });
        let flags = Self {
            unknown: self.unknown,
            makes_immutable: self.makes_immutable,
            ..Self::default()
        };
        data.chain(metadata).chain((flags != Self::default()).then(|| flags.describe()))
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
            (!self.dropped_metadata.is_empty()).then(|| {
                format!("removes the labels or annotations {}", listed(&self.dropped_metadata))
            }),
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn plans_are_compared_key_by_key_however_many_keys_there_are() {
        let items = |keys: &str| {
            let changed = keys.chars().map(|key| key.to_string().parse().unwrap()).collect();
            BTreeSet::from_iter(Writes { changed, ..Writes::default() }.items())
        };
        assert!(items("ab").is_subset(&items("abc")));
        assert!(!items("abcdefghijkx").is_subset(&items("abcdefghijky")));
    }
}
