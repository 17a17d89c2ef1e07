//! Credentials that someone who has been shut out could read, and that are still in use.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::finding::{Finding, Place};
use super::values::{AuditedValue, by_credential};
use crate::adopt::{counted, credentials_in};
use crate::model::FindingKind;
use crate::repo::{Exposure, RemovedReader};
use crate::threads::map_all;

/// One finding for each removed reader. It goes by the values, so `mv` and copies hide nothing.
pub fn known_to_removed_readers(values: &[AuditedValue], exposures: &[Exposure]) -> Vec<Finding> {
    let (holders, mut seen) = (by_credential(values), HashSet::new());
    let mut known: BTreeMap<&RemovedReader, BTreeSet<&Place>> = BTreeMap::new();
    for Exposure { readers, values: past, .. } in exposures {
        let past = past.iter().flat_map(|past| past.values()).flatten();
        // Most values are the same in every version.
        let past = past.filter(|(key, value)| seen.insert((readers, *key, value.text().expose())));
        let credentials =
            map_all(past, |(key, value)| Some(credentials_in(key, &value.decode().ok()?)));
        let in_use =
            credentials.iter().flatten().flatten().filter_map(|old| holders.get(old.expose()));
        let places = Vec::from_iter(in_use.flatten().map(|value| &value.place));
        for reader in readers {
            known.entry(reader).or_default().extend(&places);
        }
    }
    known.retain(|_, places| !places.is_empty());
    let findings = known.into_iter().map(|(reader, places)| {
        let has_data_key = exposures.iter().any(|exposure| exposure.is_ongoing && exposure.readers.contains(reader));
        let name = reader.label();
        let keys = counted(places.len(), "key");
        let replace = "replace each credential at its source, and store it with `sadopt set --everywhere`";
        let (message, fix) = if has_data_key {
            (
                format!("`{name}` was removed without a new data key, and can still read {keys} with credentials"),
                format!("run `sadopt keys rotate`; then {replace}"),
            )
        } else {
            (format!("`{name}` was removed, and could read the present credentials in {keys}"), replace.to_owned())
        };
        let finding = Finding::new(FindingKind::KnownToRemovedReader, places.into_iter().cloned(), message, fix);
        Finding { reader: Some(reader.clone()), ..finding }
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adopt::{audited_values, listed};
    use crate::model::{Module, Secrets};
    use crate::repo::examples::*;

    #[test]
    fn a_credential_stays_known_wherever_it_moves_and_until_it_changes() {
        let now = stored(entry(""), "url=pg://u:hunter2@new token=changed port=1234");
        let values = audited_values(&environment(&[now], Module::Sadopt), &Secrets::new());
        let exposure = |pairs| Exposure {
            readers: vec![RemovedReader { recipient: "age1".into(), name: None }],
            values: Some([("former".parse().unwrap(), data(pairs))].into()),
            is_ongoing: false,
        };
        let findings = known_to_removed_readers(
            &values,
            &[exposure("password=hunter2 token=first port=1234")],
        );
        assert_eq!(listed(&findings[0].places), "`app/db url`");
        assert!(known_to_removed_readers(&values, &[exposure("token=first port=1234")]).is_empty());
    }
}
