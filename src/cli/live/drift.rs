//! Compares declared Secrets with the live ones, for `diff` and `scan`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::adopt::{Comparison, Drift, NextStep, changes_to_settle, compare};
use crate::cli::{Invocation, Result, Ui};
use crate::model::{Entry, EnvName, Histories, Secret, Secrets, StoredEnvironment};
use crate::repo::{Repository, UnitBlocks, read_histories};
use crate::threads::map_all;

/// One declared Secret against the live one.
#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub comparison: Comparison,
    pub differences: Vec<Drift>,
    #[serde(skip)]
    is_immutable: bool,
}

/// Compares each of `entries`. git and the backups are read only for those that differ, and not at
/// all where `stored` is the state.
pub fn compare_all(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    stored: &StoredEnvironment,
    entries: &[&Entry],
    live: &Secrets,
) -> Result<Vec<Compared>> {
    let comparisons = map_all(entries, |entry| {
        compare(entry, stored.values_of(entry), &stored.module, live.get(&entry.secret))
    });
    let differing = comparisons.iter().filter(|comparison| !comparison.differences.is_empty());
    let differing = differing
        .filter(|_| repository.has_inventory())
        .map(|comparison| comparison.secret.clone())
        .collect();
    let histories = read_histories(repository, env, &differing, &cx.keyring)?;
    let compared = comparisons.into_iter().zip(entries).map(|(comparison, entry)| {
        let live = live.get(&entry.secret);
        let drift = |difference| match histories.get(&entry.secret) {
            Some(history) => Drift::of(difference, stored, entry, live, history),
            None => Drift::since_apply(difference, live),
        };
        Compared {
            differences: comparison.differences.iter().cloned().map(drift).collect(),
            is_immutable: entry.immutable,
            comparison,
        }
    });
    Ok(compared.collect())
}

/// Prints each kind of next step once, for the first Secret that needs it.
pub fn advise_on_drift<'a>(ui: &Ui, secrets: impl IntoIterator<Item = &'a Compared>) {
    const MOST: usize = 6;
    let mut steps = BTreeMap::new();
    for Compared { comparison, differences, is_immutable } in secrets {
        if let Some(step) = NextStep::of(differences, comparison.basis, *is_immutable) {
            steps.entry(step).or_insert(&comparison.secret);
        }
    }
    steps.iter().take(MOST).for_each(|(step, secret)| ui.next(step.advice(secret)));
}

/// The histories that a bulk capture of `secrets` goes by: of those whose stored values differ, and
/// of those that were released.
pub fn histories_for_capture<'a>(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    stored: &StoredEnvironment,
    unit_blocks: Option<&UnitBlocks>,
    secrets: impl Iterator<Item = &'a Secret>,
) -> Result<Histories> {
    let released = unit_blocks.map(|found| found.blocks().released_secrets()).unwrap_or_default();
    let needs_history = |secret: &&Secret| match stored.entries.of(&secret.reference) {
        Some(entry) => entry.adopt && !changes_to_settle(stored, entry, secret).is_empty(),
        None => released.contains(&secret.reference),
    };
    let wanted = secrets.filter(needs_history).map(|secret| secret.reference.clone());
    Ok(read_histories(repository, env, &wanted.collect(), &cx.keyring)?)
}
