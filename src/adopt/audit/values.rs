//! The values that an audit looks at: the stored ones, and the live ones that differ from those.

use std::collections::{BTreeSet, HashMap};

use super::finding::Place;
use crate::adopt::{credentials_in, listed};
use crate::model::{
    AdoptPolicy, Base64Value, Owner, SecretBytes, SecretKeyName, SecretRef, Secrets,
    StoredEnvironment, owner_of,
};
use crate::threads::map_all;

/// Where a value was found, which decides how it is changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Stored,
    /// In the cluster, where the repository has another value or computes it.
    Declared,
    /// In a live Secret with no entry.
    Undeclared,
    /// In a live Secret with no entry, which something else looks after.
    Owned(Owner),
}

#[derive(Debug)]
pub struct AuditedValue {
    pub place: Place,
    pub origin: Origin,
    pub bytes: SecretBytes,
    pub credentials: Vec<SecretBytes>,
}

/// The stored values come first.
pub fn audited_values(stored: &StoredEnvironment, live: &Secrets) -> Vec<AuditedValue> {
    let mut found: Vec<(&SecretRef, &SecretKeyName, &Base64Value, Origin)> = Vec::new();
    for entry in stored.entries.iter() {
        let values = stored.values_of(entry).into_iter().flatten();
        found.extend(values.map(|(key, value)| (&entry.secret, key, value, Origin::Stored)));
    }
    for (name, secret) in live {
        let entry = stored.entries.of(name);
        let origin = match (entry, owner_of(secret)) {
            (Some(_), _) => Origin::Declared,
            (None, Some(owner)) if owner.policy == AdoptPolicy::Never => continue,
            (None, Some(owner)) if owner.policy == AdoptPolicy::Skip => Origin::Owned(owner),
            (None, _) => Origin::Undeclared,
        };
        let values = entry.and_then(|entry| stored.values_of(entry));
        let others = secret
            .data
            .iter()
            .filter(|&(key, value)| values.and_then(|values| values.get(key)) != Some(value));
        found.extend(others.map(|(key, value)| (name, key, value, origin.clone())));
    }
    let values = map_all(found, |(secret, key, value, origin)| {
        let bytes = value.decode().ok()?;
        let credentials = credentials_in(key, &bytes);
        Some(AuditedValue { place: Place::new(secret, Some(key)), origin, bytes, credentials })
    });
    values.into_iter().flatten().collect()
}

/// Each credential, with the values that hold it.
pub fn by_credential(values: &[AuditedValue]) -> HashMap<&[u8], Vec<&AuditedValue>> {
    let mut holders: HashMap<_, Vec<_>> = HashMap::new();
    for value in values {
        for credential in &value.credentials {
            holders.entry(credential.expose()).or_default().push(value);
        }
    }
    holders
}

pub fn places_of(values: &[&AuditedValue]) -> BTreeSet<Place> {
    values.iter().map(|value| value.place.clone()).collect()
}

/// How to replace what `values` have in common. `set_options` go to `sadopt set`.
pub fn how_to_replace(values: &[&AuditedValue], set_options: &str) -> String {
    let can_be_set =
        |value: &AuditedValue| matches!(value.origin, Origin::Stored | Origin::Undeclared);
    // The shortest value is the credential itself, which is easier to give than a URL with it.
    let best =
        values.iter().min_by_key(|value| (!can_be_set(value), value.bytes.len(), &value.place));
    let Some(AuditedValue { place, origin, .. }) = best else {
        return String::new();
    };
    match origin {
        Origin::Declared => format!(
            "only the cluster has it, so run `sadopt apply`, or change what {} is computed from",
            place.secret
        ),
        Origin::Owned(owner) => format!("have {} replace it", owner.name),
        Origin::Stored | Origin::Undeclared => {
            let undeclared = values.iter().filter(|value| value.origin == Origin::Undeclared);
            let undeclared = BTreeSet::from_iter(undeclared.map(|value| &value.place.secret));
            let capture = if undeclared.is_empty() {
                String::new()
            } else {
                format!("capture {}, then ", listed(undeclared))
            };
            let everywhere = if places_of(values).len() > 1 { " --everywhere" } else { "" };
            let is_certificate = place.key.as_ref().is_some_and(|key| key.as_str() == "tls.crt");
            let its_key =
                if is_certificate { ", likewise for `tls.key` if that is new," } else { "" };
            format!(
                "{capture}`sadopt set {place}{set_options}{everywhere}`{its_key} and `sadopt apply --restart`"
            )
        }
    }
}
