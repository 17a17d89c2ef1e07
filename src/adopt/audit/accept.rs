//! Sets aside the findings that `sadopt.yaml` accepts.

use std::collections::BTreeSet;

use jiff::civil::Date;
use miette::Diagnostic;
use serde::Serialize;

use super::finding::{Finding, Place};
use crate::adopt::Pattern;
use crate::model::{Acceptance, EnvName};

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("cannot use sadopt.yaml: item {number} of `audit.accept` {problem}")]
pub struct AcceptanceError {
    pub number: usize,
    pub problem: String,
}

#[derive(Debug, Serialize)]
pub struct Accepted {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

/// The acceptances of `sadopt.yaml`, each with its selector.
pub struct Acceptances<'a>(Vec<(&'a Acceptance, Pattern)>);

impl<'a> Acceptances<'a> {
    pub fn new(all: &'a [Acceptance]) -> Result<Self, AcceptanceError> {
        let checked = (1..).zip(all).map(|(number, acceptance)| {
            let problem = match acceptance.secret.parse() {
                _ if acceptance.reason.trim().is_empty() => "needs a `reason`".to_owned(),
                Err(error) => format!("has a `secret` that is no selector: {error}"),
                Ok(pattern) => return Ok((acceptance, pattern)),
            };
            Err(AcceptanceError { number, problem })
        });
        checked.collect::<Result<_, _>>().map(Self)
    }

    /// Takes the accepted places out of `findings`, so a new copy of an accepted credential shows.
    pub fn take_from(
        &self,
        findings: &mut Vec<Finding>,
        env: &EnvName,
        today: Date,
    ) -> Vec<Accepted> {
        let mut accepted = Vec::new();
        for finding in findings.iter_mut() {
            for (acceptance, pattern) in &self.0 {
                if !applies(acceptance, finding, env, today) {
                    continue;
                }
                let is_named = |place: &Place| {
                    pattern.matches(&place.secret)
                        && (acceptance.key.is_none() || acceptance.key == place.key)
                };
                let places = BTreeSet::from_iter(finding.places.extract_if(.., is_named));
                if !places.is_empty() {
                    let reason = acceptance.reason.trim().to_owned();
                    accepted
                        .push(Accepted { finding: Finding { places, ..finding.clone() }, reason });
                }
            }
        }
        findings.retain(|finding| !finding.places.is_empty());
        accepted
    }
}

fn applies(acceptance: &Acceptance, finding: &Finding, env: &EnvName, today: Date) -> bool {
    let is_reader = |name: &String| {
        finding
            .reader
            .as_ref()
            .is_some_and(|reader| reader.recipient == *name || reader.name.as_ref() == Some(name))
    };
    acceptance.finding == finding.kind
        && acceptance.environment.as_ref().is_none_or(|only| only == env)
        && acceptance.reader.as_ref().is_none_or(is_reader)
        && acceptance.until.is_none_or(|last_day| today <= last_day)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adopt::listed;
    use crate::model::FindingKind;

    /// The places of one finding that are left in prod on 2030-01-02.
    fn left(fields: &str) -> String {
        let acceptance = [serde_saphyr::from_str(&format!("{{reason: r, {fields}}}")).unwrap()];
        let places = ["app/db", "web/db"]
            .map(|secret| Place::new(&secret.parse().unwrap(), "k".parse().ok().as_ref()));
        let mut findings =
            vec![Finding::new(FindingKind::Expiring, places, String::new(), String::new())];
        let (env, today) = ("prod".parse().unwrap(), "2030-01-02".parse().unwrap());
        Acceptances::new(&acceptance).unwrap().take_from(&mut findings, &env, today);
        listed(findings.iter().flat_map(|finding| &finding.places))
    }

    #[test]
    fn every_field_narrows_what_is_accepted() {
        assert_eq!(
            left("finding: expiring, secret: '*/db', key: k, environment: prod, until: 2030-01-02"),
            ""
        );
        assert_eq!(left("finding: expiring, secret: app/db"), "`web/db k`");
        for field in ["key: other", "environment: stage", "until: 2030-01-01", "reader: ci"] {
            assert_eq!(
                left(&format!("finding: expiring, secret: '*', {field}")),
                "`app/db k`, `web/db k`"
            );
        }
        assert_eq!(left("finding: expired, secret: '*'"), "`app/db k`, `web/db k`");
    }
}
