//! Keeps the values of `random_keys` as they are, wherever they have to go.

use crate::adopt::{DataSource, UnitVersions};
use crate::model::{
    Base64Value, ComputedKeys, Entry, RandomOptions, SecretBytes, SecretEdit, SecretKeyName,
    Secrets, StoredEnvironment,
};
use crate::terraform::{Plan, RandomAddress, StateEdit, UnitError};

impl UnitVersions<'_> {
    /// Puts the live values into the state where `plan` would draw them anew, because the state has
    /// lost them along with their Secret.
    pub fn recover_random_values(&self, plan: &Plan, edits: &[StateEdit]) -> Vec<StateEdit> {
        let added = edits.iter().filter_map(|edit| {
            if let StateEdit::Add { secret, .. } = edit { Some(secret) } else { None }
        });
        let unread = self.state.secrets.iter().filter(|applied| applied.attributes.uid.is_none());
        let mut recovered = Vec::new();
        for entry in added
            .chain(unread.map(|applied| &applied.secret))
            .filter_map(|secret| self.stored.entries.of(secret))
        {
            for (key, _) in entry.computed(ComputedKeys::Random) {
                let planned =
                    plan.new_random_values.iter().find(|(address, _)| address.is_for(entry, key));
                if let Some(((address, settings), value)) =
                    planned.cloned().zip(live_value(self.live, entry, key))
                {
                    recovered.push(StateEdit::AddRandom { address, settings, value });
                }
            }
        }
        recovered
    }

    /// Moves each random value to its address in sadopt's module. That of a write-only Secret only
    /// leaves the state.
    pub(super) fn move_random_values(&self) -> Result<Vec<StateEdit>, UnitError> {
        let (mut forgotten, mut added) = (Vec::new(), Vec::new());
        for entry in self.stored.entries.iter() {
            for (key, options) in entry.computed(ComputedKeys::Random) {
                let (address, settings) = RandomAddress::in_own_module(
                    &self.unit.address(entry)?.resource,
                    &entry.secret,
                    key,
                    options,
                );
                let (drawn, live) = (&self.state.random_values, live_value(self.live, entry, key));
                let old = drawn.iter().find(|(old, _)| old.is_for(entry, key));
                let old =
                    old.or_else(|| drawn.iter().find(|(_, value)| Some(value) == live.as_ref()));
                let is_hidden = self.stored.module.hides(entry);
                if is_hidden || old.is_none_or(|(old, _)| *old != address) {
                    forgotten.extend(old.map(|(old, _)| StateEdit::ForgetRandom(old.clone())));
                    let value = old.map(|(_, value)| value.clone()).or(live).filter(|_| !is_hidden);
                    added.extend(value.map(|value| StateEdit::AddRandom {
                        address,
                        settings,
                        value,
                    }));
                }
            }
        }
        Ok([forgotten, added].concat())
    }
}

fn live_value(live: &Secrets, entry: &Entry, key: &str) -> Option<SecretBytes> {
    live.get(&entry.secret)?.data.get(key)?.decode().ok()
}

/// The random keys of `entry` that are to be stored, since a write-only state cannot hold them.
pub fn undrawn_keys(
    stored: &StoredEnvironment,
    entry: &Entry,
) -> Vec<(SecretKeyName, RandomOptions)> {
    let values = stored.values_of(entry);
    let is_computed = matches!(
        DataSource::at_creation(entry, values, &stored.module),
        DataSource::Computed | DataSource::Overlay(_)
    );
    let keys =
        entry.computed(ComputedKeys::Random).filter(|_| is_computed && stored.module.hides(entry));
    // A custom key wins over a random one of the same name.
    let is_given = |key: &str| {
        values.is_some_and(|values| values.contains_key(key))
            || entry.computed(ComputedKeys::Custom).any(|(custom, _)| custom == key)
    };
    keys.filter(|(key, _)| !is_given(key))
        .filter_map(|(key, options)| Some((key.parse().ok()?, RandomOptions::read(options))))
        .collect()
}

/// Stores the undrawn keys. One that is live already keeps its value, so that an earlier
/// draw which was applied and never committed changes nothing.
pub fn store_random_keys<E>(
    stored: &StoredEnvironment,
    live: &Secrets,
    draw: impl Fn(RandomOptions) -> Result<SecretBytes, E>,
) -> Result<Vec<SecretEdit>, E> {
    let mut edits = Vec::new();
    for entry in stored.entries.iter() {
        let undrawn = undrawn_keys(stored, entry);
        if undrawn.is_empty() {
            continue;
        }
        let mut edit = stored.start_edit(entry);
        for (key, options) in undrawn {
            let value = live_value(live, entry, key.as_str()).map_or_else(|| draw(options), Ok)?;
            edit.after
                .values
                .get_or_insert_default()
                .insert(key, Base64Value::encode(value.expose()));
        }
        edit.after.entry = Some(Entry { merge: true, ..entry.clone() });
        edits.push(edit);
    }
    Ok(edits)
}
