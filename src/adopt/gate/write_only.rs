//! Works out the write-only data that a plan does not show. Its revision is a keyed hash of it.

use crate::adopt::{DataSource, DesiredData, Difference, Hazard};
use crate::model::{
    Entry, Module, Secret, SecretData, SecretRef, Secrets, StoredEnvironment, TerraformKeys,
};
use crate::terraform::{Plan, PlannedSecret, SecretChange, is_hidden_metadata};

/// All the data that sadopt's module writes for `entry`, if that is write-only and can be known.
pub fn write_only_data(stored: &StoredEnvironment, entry: &Entry) -> Option<SecretData> {
    let source = DataSource::at_creation(entry, stored.values_of(entry), &stored.module);
    let desired = stored.module.hides(entry).then(|| DesiredData::of(entry, source))?;
    let keys = (!desired.may_have_other_keys).then_some(desired.keys)?;
    keys.into_iter().map(|(key, value)| Some((key, value?))).collect()
}

/// Fills in each side of a change whose revision is that of the stored or of the live data.
pub fn reveal_write_only(plan: &mut Plan, stored: &StoredEnvironment, live: &Secrets) {
    let Some(key) = TerraformKeys::of(&stored.values).revision_key() else { return };
    for planned in &mut plan.secrets {
        let Some(entry) = planned.secret().and_then(|secret| stored.entries.of(secret)) else {
            continue;
        };
        let (desired, live) =
            (write_only_data(stored, entry), live.get(&entry.secret).map(|live| &live.data));
        let known = Vec::from_iter(
            live.into_iter().chain(&desired).map(|data| (key.revision(entry, data), data)),
        );
        let data_of = |side: &PlannedSecret| {
            known
                .iter()
                .find(|(revision, _)| side.revision == Some(*revision))
                .map(|(_, data)| *data)
        };
        let keeps_revision = planned
            .before
            .as_ref()
            .zip(planned.after.as_ref())
            .is_some_and(|(before, after)| before.revision == after.revision);
        for side in planned.last_applied.iter_mut().chain(&mut planned.before) {
            data_of(side).into_iter().for_each(|data| side.reveal(data));
        }
        if let Some(after) = planned.after.as_mut().filter(|after| after.is_write_only()) {
            // Under the same revision the provider writes no data, so the live data stays.
            let stays = live.filter(|_| keeps_revision && !planned.change.action.creates());
            let written =
                desired.as_ref().filter(|data| after.revision == Some(key.revision(entry, data)));
            stays.or(written).into_iter().for_each(|data| after.reveal(data));
        }
    }
}

/// What is wrong with a change to a write-only Secret of sadopt's module.
pub fn hazards_of_write_only(
    planned: &SecretChange,
    entry: &Entry,
    stored: &StoredEnvironment,
    live: Option<&Secret>,
) -> Vec<Hazard> {
    let Some(after) =
        planned.after.as_ref().filter(|after| after.is_write_only() && stored.module.hides(entry))
    else {
        return Vec::new();
    };
    let desired = write_only_data(stored, entry).filter(|_| !entry.is_never_updated());
    let differences = desired
        .zip(live)
        .map(|(desired, live)| DesiredData::exactly(&desired).differences(&live.data));
    let keys = Vec::from_iter(differences.iter().flatten().filter_map(Difference::key).cloned());
    let writes_data =
        planned.before.as_ref().is_none_or(|before| before.revision != after.revision);
    let hazards = [
        planned.change.importing.then_some(Hazard::ImportsWriteOnly),
        (writes_data && after.has_unknown_keys).then_some(Hazard::UnknownData),
        (!writes_data && !keys.is_empty()).then_some(Hazard::UnseenDifference { keys }),
    ];
    hazards.into_iter().flatten().collect()
}

/// The declared Secrets of a write-only environment of which the state still holds values: those with
/// computed data, and those with an annotation that repeats their data.
pub fn still_in_state<'a>(stored: &'a StoredEnvironment, live: &Secrets) -> Vec<&'a SecretRef> {
    let has_copy = |entry: &Entry| {
        let mut copies = live
            .get(&entry.secret)
            .into_iter()
            .flat_map(|live| live.metadata.withheld_annotations.keys());
        copies.any(|name| !is_hidden_metadata(name))
    };
    let entries = stored.entries.iter().filter(|_| stored.module == Module::WriteOnly);
    entries
        .filter(|entry| !stored.module.hides(entry) || has_copy(entry))
        .map(|entry| &entry.secret)
        .collect()
}
