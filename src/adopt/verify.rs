//! Judges what a plan would do to each Secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::{Hazard, joined, listed};
use crate::cluster::{Data, DataKey, Secret, SecretRef};
use crate::repo::{Entry, Holdings};
use crate::terraform::{
    Action, Plan, PlannedSecret, PlannedValue, SecretChange, is_hidden_metadata,
};

/// What an apply writes to a Secret, by key.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Writes {
    /// Data keys that are new.
    pub added: Vec<DataKey>,
    /// Those that get another value, or may.
    pub changed: Vec<DataKey>,
    /// Those that go.
    pub removed: Vec<DataKey>,
    /// Whether the keys themselves are known only after the apply.
    pub unknown: bool,
    /// Labels and annotations that are set.
    pub metadata: Vec<String>,
    /// Whether it becomes immutable.
    pub locks: bool,
}

impl Writes {
    fn data_keys(&self) -> impl Iterator<Item = &DataKey> {
        self.added.iter().chain(&self.changed).chain(&self.removed)
    }

    /// The writes as a sentence, which is empty if there are none.
    pub fn describe(&self) -> String {
        let data = [
            ("adds", &self.added),
            ("changes", &self.changed),
            ("removes", &self.removed),
        ];
        let data =
            data.map(|(verb, keys)| (!keys.is_empty()).then(|| format!("{verb} {}", listed(keys))));
        let rest = [
            self.unknown.then(|| "sets computed data".to_owned()),
            (!self.metadata.is_empty())
                .then(|| format!("sets the labels or annotations {}", listed(&self.metadata))),
            self.locks.then(|| "makes it immutable".to_owned()),
        ];
        joined(data.into_iter().chain(rest).flatten())
    }
}

/// The judgement of one Secret's change.
#[derive(Debug)]
pub struct Verdict<'a> {
    /// The change.
    pub plan: &'a SecretChange,
    /// The Secret, unless its name is computed.
    pub secret: Option<&'a SecretRef>,
    /// What is written.
    pub writes: Writes,
    /// Why not to apply.
    pub hazards: Vec<Hazard>,
    /// Whether the plan alone cannot settle it, and the live Secret would.
    pub needs_live: bool,
}

/// Judges each Secret in `plan`. `live` holds those that an earlier verdict needed.
pub fn verify<'a>(
    plan: &'a Plan,
    holdings: &Holdings,
    live: &BTreeMap<SecretRef, Secret>,
) -> Vec<Verdict<'a>> {
    let mut verdicts: Vec<_> = plan
        .secrets
        .iter()
        .map(|change| judge(change, holdings, live))
        .collect();
    let mut addresses: HashMap<_, Vec<_>> = HashMap::new();
    for change in &plan.secrets {
        if let Some(secret) = change
            .after
            .as_ref()
            .and_then(|after| after.secret.as_ref())
        {
            addresses
                .entry(secret)
                .or_default()
                .push(&change.change.address);
        }
    }
    for verdict in &mut verdicts {
        if let Some(all) = verdict
            .secret
            .and_then(|secret| addresses.get(secret))
            .filter(|all| all.len() > 1)
        {
            let addresses = all.iter().copied().cloned().collect();
            verdict.hazards.push(Hazard::TwoAddresses { addresses });
        }
    }
    verdicts
}

fn judge<'a>(
    plan: &'a SecretChange,
    holdings: &Holdings,
    live: &BTreeMap<SecretRef, Secret>,
) -> Verdict<'a> {
    let named = |side: &'a Option<PlannedSecret>| side.as_ref()?.secret.as_ref();
    let secret = named(&plan.before).or(named(&plan.after));
    let entry = named(&plan.after).and_then(|secret| holdings.entries.of(secret));
    let mut verdict = Verdict {
        plan,
        secret,
        writes: Writes::default(),
        hazards: Vec::new(),
        needs_live: false,
    };
    match (plan.change.action, &plan.before, &plan.after) {
        (Action::Delete, ..) => verdict.hazards.push(Hazard::Deletes),
        (Action::Replace, ..) => verdict.hazards.push(Hazard::Replaces {
            attributes: plan.replaced_for.clone(),
        }),
        (Action::Create, ..) if entry.is_some_and(|entry| entry.adopt) => {
            verdict.hazards.push(Hazard::CreatesAdopted)
        }
        (Action::Update, Some(before), Some(after)) => {
            verdict.update(before, after, secret.and_then(|secret| live.get(secret)))
        }
        _ => {}
    }
    let Some(after) = &plan.after else {
        return verdict;
    };
    let creates = matches!(plan.change.action, Action::Create | Action::Replace);
    if creates {
        verdict.writes.added = after.values.keys().cloned().collect();
        verdict.writes.unknown = after.has_unknown_keys;
    }
    let writes_data =
        creates || verdict.writes.unknown || verdict.writes.data_keys().next().is_some();
    if let Some(entry) = entry.filter(|entry| writes_data && (entry.adopt || !entry.ignores_data()))
    {
        verdict.hazards.extend(against_stored(
            after,
            entry,
            holdings.values.get(&entry.key()),
            creates,
        ));
    }
    if verdict.writes.unknown
        && plan.change.importing
        && !verdict.hazards.contains(&Hazard::UnknownData)
    {
        verdict.hazards.push(Hazard::UnknownData);
    }
    verdict
}

impl Verdict<'_> {
    fn update(&mut self, before: &PlannedSecret, after: &PlannedSecret, live: Option<&Secret>) {
        self.writes.unknown = after.has_unknown_keys;
        self.writes.locks = after.immutable && !before.immutable;
        for key in before.keys_with(after) {
            match (before.values.get(key), after.values.get(key)) {
                (None, _) => self.writes.added.push(key.clone()),
                (_, None) if after.has_unknown_keys => {}
                (_, None) => self.writes.removed.push(key.clone()),
                (Some(old), Some(new)) if self.is_rewritten(key, old, new, live) => {
                    self.writes.changed.push(key.clone())
                }
                _ => {}
            }
        }
        let mut dropped = Vec::new();
        let live_metadata = live.map(|live| [&live.metadata.labels, &live.metadata.annotations]);
        for (kind, (old, new)) in [
            (&before.labels, &after.labels),
            (&before.annotations, &after.annotations),
        ]
        .into_iter()
        .enumerate()
        {
            dropped.extend(old.keys().filter(|key| !new.contains_key(*key)).cloned());
            self.writes.metadata.extend(
                new.iter()
                    .filter(|(key, text)| old.get(*key) != Some(text))
                    .map(|(key, _)| key.clone()),
            );
            // With no key of its own there, the provider sets the whole map, over those that it hides.
            if old.is_empty() && !new.is_empty() {
                self.needs_live |= live.is_none();
                let hidden = live_metadata.iter().flat_map(|maps| maps[kind].keys());
                dropped.extend(
                    hidden
                        .filter(|key| is_hidden_metadata(key) && !new.contains_key(*key))
                        .cloned(),
                );
            }
        }

        let keys: Vec<_> = self.writes.data_keys().cloned().collect();
        if self.plan.change.importing && !keys.is_empty() {
            self.hazards.push(Hazard::ChangesOnImport { keys });
        }
        let undone = self.undone(before);
        self.hazards
            .extend((!undone.is_empty()).then_some(Hazard::UndoesLiveChange { keys: undone }));
        self.hazards
            .extend((!dropped.is_empty()).then_some(Hazard::DropsMetadata { keys: dropped }));
    }

    fn is_rewritten(
        &mut self,
        key: &DataKey,
        old: &PlannedValue,
        new: &PlannedValue,
        live: Option<&Secret>,
    ) -> bool {
        let Some(bytes) = new.bytes() else {
            return true;
        };
        if !old.may_have_been(bytes) {
            return old.bytes() != Some(bytes);
        }
        self.needs_live |= live.is_none();
        live.is_some_and(|live| {
            live.data
                .get(key)
                .and_then(|value| value.decode().ok())
                .as_ref()
                != Some(bytes)
        })
    }

    /// The keys that the apply writes and that were changed in the cluster since the last one.
    fn undone(&self, live: &PlannedSecret) -> Vec<String> {
        let overwrites =
            |key: &&String| live.labels.contains_key(*key) || live.annotations.contains_key(*key);
        let Some(applied) = &self.plan.last_applied else {
            // An import has no earlier state, so any label that it overwrites was set in the cluster.
            let metadata = self
                .writes
                .metadata
                .iter()
                .filter(|_| self.plan.change.importing);
            return metadata.filter(overwrites).cloned().collect();
        };
        let written: BTreeSet<_> = if self.writes.unknown {
            applied.keys_with(live)
        } else {
            self.writes.data_keys().collect()
        };
        let bytes = |side: &'_ PlannedSecret, key| {
            side.values.get(key).and_then(PlannedValue::bytes).cloned()
        };
        let data = written
            .into_iter()
            .filter(|key| bytes(applied, *key) != bytes(live, *key));
        let metadata = self.writes.metadata.iter().filter(|key| {
            applied.labels.get(*key) != live.labels.get(*key)
                || applied.annotations.get(*key) != live.annotations.get(*key)
        });
        data.map(ToString::to_string)
            .chain(metadata.cloned())
            .collect()
    }
}

/// How the data that the apply sets departs from the `stored` values of `entry`.
fn against_stored(
    after: &PlannedSecret,
    entry: &Entry,
    stored: Option<&Data>,
    creates: bool,
) -> Option<Hazard> {
    let Some(stored) = stored else {
        return entry.adopt.then_some(Hazard::NoStoredValues);
    };
    let is_unknown = |key: &DataKey| matches!(after.values.get(key), Some(PlannedValue::Unknown));
    // For a new Secret with no text values, the provider shows `data` as computed.
    let is_whole = creates && stored.keys().all(|key| after.values.contains_key(key));
    if (after.has_unknown_keys && !is_whole && !entry.merge) || stored.keys().any(is_unknown) {
        return Some(Hazard::UnknownData);
    }
    let differing = stored
        .iter()
        .filter(|(key, value)| match after.values.get(*key) {
            Some(planned) => planned.bytes() != value.decode().ok().as_ref(),
            None => !after.has_unknown_keys,
        });
    let extra = after
        .values
        .keys()
        .filter(|key| !entry.merge && !stored.contains_key(*key));
    let keys: Vec<_> = differing
        .map(|(key, _)| key)
        .chain(extra)
        .cloned()
        .collect();
    (!keys.is_empty()).then_some(Hazard::DiffersFromStored { keys })
}
