//! The Secrets and keys that one of two environments declares and the other lacks.

use std::collections::BTreeSet;

use super::finding::{Finding, Place};
use crate::adopt::{DataSource, DesiredData};
use crate::model::{Entry, EnvName, FindingKind, Namespace, Secrets, StoredEnvironment};

/// One of the two environments. Only the names in `stored` are looked at.
pub struct ComparedEnvironment<'a> {
    env: &'a EnvName,
    stored: &'a StoredEnvironment,
    /// The live Secrets, as far as they were read.
    live: &'a Secrets,
    namespaces: BTreeSet<&'a Namespace>,
}

impl<'a> ComparedEnvironment<'a> {
    pub fn new(env: &'a EnvName, stored: &'a StoredEnvironment, live: &'a Secrets) -> Self {
        let namespaces = stored.entries.iter().map(|entry| &entry.secret.namespace).collect();
        Self { env, stored, live, namespaces }
    }

    /// What `other` has, and this environment lacks.
    pub fn lacks_of(&self, other: &Self) -> Vec<Finding> {
        let (env, other_env, mut findings) = (self.env, other.env, Vec::new());
        let mut report = |place, message, fix| {
            findings.push(Finding::new(FindingKind::OnlyInOneEnvironment, [place], message, fix));
        };
        for theirs in other.stored.entries.iter() {
            let Some(ours) = self.counterpart(theirs, other) else {
                let secret = &theirs.secret;
                let (lacks, fix) = if self.live.contains_key(secret) {
                    ("has not adopted it", format!("`sadopt capture -e {env} {secret}`"))
                } else {
                    (
                        "does not declare it",
                        format!("`sadopt create -e {env} {secret} --like {other_env}`"),
                    )
                };
                report(
                    Place::new(secret, None),
                    format!("`{other_env}` has this Secret, and `{env}` {lacks}"),
                    fix,
                );
                continue;
            };
            let data = self.data_of(ours);
            for key in other.data_of(theirs).keys.keys() {
                if !data.keys.contains_key(key) && !data.may_have_other_keys {
                    let place = Place::new(&ours.secret, Some(key));
                    let fix = match self.stored.values_of(ours) {
                        Some(_) => format!("`sadopt set -e {env} {place}`"),
                        None => format!("add it to the entry in `{env}`"),
                    };
                    report(place, format!("`{other_env}` has this key, and `{env}` lacks it"), fix);
                }
            }
        }
        findings
    }

    /// Where each environment has namespaces of its own, such as `shop-stage` and `shop-prod`, the
    /// resource key tells which Secrets are the same.
    fn counterpart(&self, theirs: &Entry, other: &Self) -> Option<&'a Entry> {
        let by_key = || {
            self.stored.entries.with_key(theirs.key().as_str()).filter(|ours| {
                !self.namespaces.contains(&theirs.secret.namespace)
                    && !other.namespaces.contains(&ours.secret.namespace)
            })
        };
        self.stored.entries.of(&theirs.secret).or_else(by_key)
    }

    fn data_of(&self, entry: &Entry) -> DesiredData {
        DesiredData::of(
            entry,
            DataSource::of(entry, self.stored.values_of(entry), &self.stored.module),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adopt::listed;
    use crate::model::Module;
    use crate::repo::examples::*;

    #[test]
    fn secrets_are_paired_by_name_or_else_across_each_environments_own_namespaces() {
        let stage = [
            stored(entry("custom_keys: {a: 1, b: 2}"), ""),
            stored(entry_of("app/bot", ""), "token=t"),
            stored(entry_of("app/helm", ""), "a=1"),
            stored(entry_of("shop-stage/cart", ""), "a=1 b=2"),
        ];
        let prod = [
            stored(entry(""), "a=1"),
            stored(entry_of("shop-prod/bot", ""), "token=t"),
            stored(entry_of("app/helm", "lifecycle: {ignore_changes: all}"), ""),
            stored(entry_of("shop-prod/cart", ""), "a=1"),
        ];
        let [stage, prod] = [stage, prod].map(|secrets| environment(&secrets, Module::Sadopt));
        let (name, live) = ("any".parse().unwrap(), Secrets::new());
        let [stage, prod] =
            [&stage, &prod].map(|stored| ComparedEnvironment::new(&name, stored, &live));
        let places =
            |findings: Vec<Finding>| listed(findings.iter().flat_map(|finding| &finding.places));
        assert_eq!(places(prod.lacks_of(&stage)), "`app/bot`, `app/db b`, `shop-prod/cart b`");
        assert_eq!(places(stage.lacks_of(&prod)), "`shop-prod/bot`");
    }
}
