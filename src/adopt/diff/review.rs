//! What changed in the repository between two versions, by name and never by value.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{Entries, Entry, EnvName, SecretRef};
use crate::repo::Layout;
use crate::sops::{Delta, FileComparison, KeyGroups, MaybeDecrypted};

/// The repository at one time.
#[derive(Clone, Copy)]
pub struct RepoVersion<'a> {
    pub entries: &'a BTreeMap<EnvName, Entries>,
    /// The values file, if it exists.
    pub values: Option<&'a MaybeDecrypted>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "change", content = "fields")]
pub enum EntryChange {
    Added,
    Removed,
    /// These fields differ.
    Changed(Vec<String>),
}

/// What happened under one resource key.
#[derive(Debug, Default, Serialize)]
pub struct ReviewedSecret<'a> {
    /// Its declaration, now or else before. Values may have none.
    #[serde(skip)]
    pub declared: Option<&'a Entry>,
    pub secret: Option<&'a SecretRef>,
    pub entry: Option<EntryChange>,
    /// The keys that are not known to be as they were.
    pub keys: BTreeMap<&'a str, Delta>,
}

/// Everything that a reviewer should know.
#[derive(Debug, Default, Serialize)]
pub struct Review<'a> {
    /// By environment and resource key.
    pub secrets: BTreeMap<&'a EnvName, BTreeMap<String, ReviewedSecret<'a>>>,
    /// Values that are no key of a Secret, by their path.
    pub other_values: BTreeMap<String, Delta>,
    /// Recipients that came or went.
    pub recipients: BTreeMap<String, Delta>,
    /// Whether the key groups or their threshold are others.
    pub regrouped: bool,
    /// The rule for what is encrypted, before and now, if it changed.
    pub rule: Option<[String; 2]>,
    /// Whether the data key was replaced.
    pub rotated: bool,
    /// Whether both versions of the values were decrypted and verified.
    pub decrypted: bool,
}

impl<'a> Review<'a> {
    pub fn new(old: RepoVersion<'a>, new: RepoVersion<'a>, layout: &Layout) -> Self {
        let FileComparison { values, is_rotated } = FileComparison::new(old.values, new.values);
        let decrypted = old
            .values
            .iter()
            .chain(&new.values)
            .all(|file| matches!(file, MaybeDecrypted::Open(_)));
        let mut review = Self { rotated: is_rotated, decrypted, ..Self::default() };
        let environments: BTreeSet<_> = old.entries.keys().chain(new.entries.keys()).collect();
        let sections: Vec<_> =
            environments.iter().map(|&env| (env, layout.values_keys(env))).collect();
        for (keys, delta) in values.into_iter().filter(|&(_, delta)| delta != Delta::Same) {
            let is_within = |section: &[String]| section.iter().zip(&keys).all(|(a, b)| a == b);
            let section = sections.iter().find(|(_, section)| is_within(section));
            match section
                .map(|(env, section)| (*env, keys.get(section.len()..).unwrap_or_default()))
            {
                Some((env, &[key, data_key])) => {
                    review.change(env, key.to_owned()).keys.insert(data_key, delta);
                }
                // An empty map above the Secrets comes and goes with them.
                Some((_, [])) if delta != Delta::Changed => {}
                _ => {
                    review.other_values.insert(keys.join("."), delta);
                }
            }
        }
        for env in environments {
            review.add_entries(env, [old, new].map(|state| state.entries.get(env)));
        }
        review.add_readers(old.values, new.values);
        review
    }

    /// Adds the review of the values file of `environments`. `label` follows each name in that file.
    pub fn add(&mut self, mut other: Self, environments: &[&EnvName], label: &str) {
        other.secrets.retain(|env, _| environments.contains(env));
        self.secrets.append(&mut other.secrets);
        let labelled = |(name, delta): (String, Delta)| (name + label, delta);
        self.other_values.extend(other.other_values.into_iter().map(labelled));
        self.recipients.extend(other.recipients.into_iter().map(labelled));
        self.regrouped |= other.regrouped;
        self.rotated |= other.rotated;
        self.decrypted &= other.decrypted;
        self.rule = self.rule.take().or(other.rule);
    }

    pub fn is_empty(&self) -> bool {
        let has_readers =
            !self.recipients.is_empty() || self.regrouped || self.rule.is_some() || self.rotated;
        self.secrets.values().all(BTreeMap::is_empty)
            && self.other_values.is_empty()
            && !has_readers
    }

    fn change(&mut self, env: &'a EnvName, key: String) -> &mut ReviewedSecret<'a> {
        self.secrets.entry(env).or_default().entry(key).or_default()
    }

    fn add_entries(&mut self, env: &'a EnvName, versions: [Option<&'a Entries>; 2]) {
        let find = |key: &str| versions.map(|entries| entries?.with_key(key));
        for key in versions.into_iter().flatten().flat_map(Entries::iter).map(Entry::key) {
            let change = match find(key.as_str()) {
                [Some(old), Some(new)] if old == new => continue,
                [Some(old), Some(new)] => EntryChange::Changed(old.differing_fields(new)),
                [Some(_), None] => EntryChange::Removed,
                [None, _] => EntryChange::Added,
            };
            self.change(env, key.to_string()).entry = Some(change);
        }
        for (key, change) in self.secrets.get_mut(env).into_iter().flatten() {
            let [old, new] = find(key);
            change.declared = new.or(old);
            change.secret = change.declared.map(|entry| &entry.secret);
        }
    }

    fn add_readers(&mut self, old: Option<&MaybeDecrypted>, new: Option<&MaybeDecrypted>) {
        let files = [old, new].map(|file| file.map(MaybeDecrypted::encrypted));
        let key_groups_of_both = files.map(|file| file.map(|file| file.key_groups()));
        let [before, after] = key_groups_of_both.each_ref().map(|key_groups| {
            BTreeSet::from_iter(key_groups.iter().flat_map(KeyGroups::recipients))
        });
        self.recipients
            .extend(before.difference(&after).map(|gone| (gone.to_string(), Delta::Removed)));
        for new in after.difference(&before) {
            // One KMS key with another context or profile has the same name.
            self.recipients
                .entry(new.to_string())
                .and_modify(|delta| *delta = Delta::Changed)
                .or_insert(Delta::Added);
        }
        if let ([Some(old), Some(new)], [Some(was), Some(is)]) = (files, &key_groups_of_both) {
            self.rule =
                (old.rule() != new.rule()).then(|| [old, new].map(|file| file.rule().to_string()));
            let places = |key_groups: &KeyGroups| {
                let groups = before.intersection(&after).map(|recipient| {
                    Vec::from_iter(key_groups.groups.iter().map(|group| group.contains(recipient)))
                });
                (key_groups.threshold, key_groups.groups.len(), Vec::from_iter(groups))
            };
            self.regrouped = places(was) != places(is);
        }
    }
}
