//! Workloads that refer to a Secret or a key that the cluster lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Finding, Place, Severity};
use crate::adopt::{DataSource, DesiredData, listed};
use crate::cluster::{Need, Reference, User};
use crate::model::{FindingKind, Secrets, StoredEnvironment};

/// `live` has every Secret that exists among those that `references` name.
pub fn broken_references(
    references: &[(User, Reference)],
    live: &Secrets,
    stored: &StoredEnvironment,
) -> Vec<Finding> {
    let mut missing: BTreeMap<(Place, Need), BTreeSet<&User>> = BTreeMap::new();
    for (user, Reference { secret, keys, need }) in references {
        let absent = match live.get(secret) {
            _ if *need == Need::Optional => continue,
            None => vec![None],
            Some(live) => {
                keys.iter().filter(|key| !live.data.contains_key(*key)).map(Some).collect()
            }
        };
        for key in absent {
            missing.entry((Place::new(secret, key), *need)).or_default().insert(user);
        }
    }
    let findings = missing.into_iter().map(|((place, need), users)| {
        let what = match (need, &place.key) {
            (Need::ImagePull, _) => "an image pull Secret",
            (_, None) => "a Secret",
            (_, Some(_)) => "a key",
        };
        let verb = if users.len() == 1 { "refers" } else { "refer" };
        let message = format!("{} {verb} to {what} that does not exist", listed(users));
        let fix = how_to_supply(&place, need, stored);
        let finding = Finding::new(FindingKind::BrokenReference, [place], message, fix);
        if need == Need::ImagePull {
            Finding { severity: Severity::Info, ..finding }
        } else {
            finding
        }
    });
    findings.collect()
}

fn how_to_supply(place: &Place, need: Need, stored: &StoredEnvironment) -> String {
    let (secret, set) = (&place.secret, format!("`sadopt set {place}` and `sadopt apply`"));
    let desired = stored.entries.of(secret).map(|entry| {
        DesiredData::of(entry, DataSource::of(entry, stored.values_of(entry), &stored.module))
    });
    match (desired, &place.key) {
        (None, None) if need == Need::ImagePull => format!(
            "`sadopt create {secret} --docker-server HOST --docker-username NAME` and `sadopt apply`"
        ),
        (None, None) => format!("`sadopt create {secret} --from-env-file FILE` and `sadopt apply`"),
        (None, Some(_)) => format!("`sadopt capture {secret}`, then {set}"),
        (Some(desired), Some(key)) if !desired.keys.contains_key(key) => set,
        (Some(_), _) => {
            format!("the repository has it; `sadopt diff {secret}` shows the next step")
        }
    }
}
