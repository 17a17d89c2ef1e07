//! Credentials that are in more than one place.

use std::collections::BTreeSet;

use super::finding::Finding;
use super::values::{AuditedValue, by_credential, how_to_replace, places_of};
use crate::adopt::{counted, listed};
use crate::model::{EnvName, FindingKind};

/// The credentials among `values` that the environment `other` has too. One of the two is production.
pub fn shared_with(
    values: &[AuditedValue],
    other: &EnvName,
    others: &[AuditedValue],
) -> Vec<Finding> {
    let (theirs, mut seen) = (by_credential(others), BTreeSet::new());
    let findings = by_credential(values).into_iter().filter_map(|(credential, ours)| {
        let (here, there) = (places_of(&ours), places_of(theirs.get(credential)?));
        let message = format!("`{other}` has the same credential, in {}", listed(&there));
        let fix =
            format!("give one of the two a credential of its own: {}", how_to_replace(&ours, ""));
        let finding = Finding::new(FindingKind::SharedWithProduction, here.clone(), message, fix);
        seen.insert((here, there)).then_some(finding)
    });
    findings.collect()
}

/// The credentials that several Secrets among `values` have.
pub fn shared_within(values: &[AuditedValue]) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let findings = by_credential(values).into_values().filter_map(|holders| {
        let secrets = BTreeSet::from_iter(holders.iter().map(|value| &value.place.secret)).len();
        (secrets > 1 && seen.insert(places_of(&holders))).then(|| {
            let message = format!("{} have the same credential", counted(secrets, "Secret"));
            let fix = format!("to rotate it, {}", how_to_replace(&holders, ""));
            Finding::new(FindingKind::SharedWithinEnvironment, places_of(&holders), message, fix)
        })
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adopt::audited_values;
    use crate::model::{Module, Secrets};
    use crate::repo::examples::*;

    fn values(secrets: &[(&str, &str)]) -> Vec<AuditedValue> {
        let secrets = secrets.iter().map(|(name, pairs)| stored(entry_of(name, ""), pairs));
        audited_values(&environment(&Vec::from_iter(secrets), Module::Sadopt), &Secrets::new())
    }

    #[test]
    fn a_password_is_followed_into_a_url_and_a_port_is_not_followed() {
        let prod = values(&[
            ("app/api", "url=pg://u:hunter2@a port=1234"),
            ("app/db", "password=hunter2 port=1234"),
        ]);
        let stage = values(&[("app/old", "DB_PASS=hunter2 port=1234 token=another")]);
        let [across] = &shared_with(&prod, &"stage".parse().unwrap(), &stage)[..] else { panic!() };
        assert_eq!(across.message, "`stage` has the same credential, in `app/old DB_PASS`");
        let [within] = &shared_within(&prod)[..] else { panic!() };
        assert_eq!(listed(&within.places), "`app/api url`, `app/db password`");
        assert!(within.fix.contains("`sadopt set app/db password --everywhere`"));
        assert!(
            shared_within(&values(&[("app/db", "password=hunter2 url=pg://u:hunter2@a")]))
                .is_empty()
        );
    }
}
