//! Compares what the repository says of a Secret with the live one.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value as Json;

use super::mismatch::MismatchCause;
use crate::model::ComputedKeys::{Constant, Credential, Custom, Random};
use crate::model::{
    Base64Value, Entry, ResourceKey, Secret, SecretData, SecretKeyName, SecretRef, SecretType,
    SourceType,
};

/// One way in which the repository and the cluster disagree. It holds no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Difference {
    Missing,
    NoValues,
    Type { declared: SecretType, live: SecretType },
    Immutable { declared: bool, live: bool },
    Changed { key: SecretKeyName, slip: Option<MismatchCause> },
    OnlyStored { key: SecretKeyName },
    OnlyLive { key: SecretKeyName },
}

impl Difference {
    /// The data key that it is about.
    pub fn key(&self) -> Option<&SecretKeyName> {
        match self {
            Self::Changed { key, .. } | Self::OnlyStored { key } | Self::OnlyLive { key } => {
                Some(key)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("the Secret is missing"),
            Self::NoValues => f.write_str("it is marked `adopt` and has no stored values"),
            Self::Type { declared, live } => write!(f, "type is `{live}`, declared `{declared}`"),
            Self::Immutable { live: true, .. } => f.write_str("it is immutable, declared mutable"),
            Self::Immutable { live: false, .. } => f.write_str("it is mutable, declared immutable"),
            Self::Changed { key, slip: None } => write!(f, "`{key}` changed"),
            Self::Changed { key, slip: Some(slip) } => write!(f, "`{key}` changed: {slip}"),
            Self::OnlyStored { key } => write!(f, "`{key}` only stored"),
            Self::OnlyLive { key } => write!(f, "`{key}` only live"),
        }
    }
}

/// How much of a Secret's data the repository knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Every value.
    Stored,
    /// The key names, and the values that are not computed.
    Computed,
    /// Nothing: `lifecycle.ignore_changes` leaves the data to something else.
    Ignored,
}

impl Basis {
    fn of(entry: &Entry, values: Option<&SecretData>) -> Self {
        if entry.ignores_data() {
            Self::Ignored
        } else if !entry.merge && (entry.adopt || values.is_some()) {
            Self::Stored
        } else {
            Self::Computed
        }
    }
}

/// The data that an apply would give a Secret, as far as it can be known without Terraform.
#[derive(Debug, Default)]
pub struct Expected {
    /// Each key, with its value unless that is computed.
    pub keys: BTreeMap<SecretKeyName, Option<Base64Value>>,
    /// Whether there may be other keys.
    pub is_open: bool,
}

impl Expected {
    /// These values and no others.
    pub fn exactly(values: &SecretData) -> Self {
        Self::default().overlaid(values)
    }

    /// What `entry` and its stored `values` lead to.
    pub fn of(entry: &Entry, values: Option<&SecretData>) -> Self {
        let base = match Basis::of(entry, values) {
            Basis::Ignored => {
                return Self { is_open: true, ..Self::default() };
            }
            Basis::Stored => Self { is_open: values.is_none(), ..Self::default() },
            Basis::Computed => Self::computed(entry),
        };
        values.into_iter().fold(base, Self::overlaid)
    }

    fn computed(entry: &Entry) -> Self {
        let names = |field| entry.computed(field).map(|(key, _)| key);
        let source = SourceType::named(entry.source.as_deref().unwrap_or("opaque"));
        let picks_fields = names(Credential).next().is_some();
        let fields =
            source.filter(|_| !picks_fields).map(|source| source.fields).unwrap_or_default();
        let unknown = (fields.iter().copied())
            .chain([Credential, Random, Constant].into_iter().flat_map(names))
            .map(|key| (key, None));
        let literals = entry
            .computed(Custom)
            .filter(|(_, literal)| !literal.is_null())
            .map(|(key, literal)| (key, as_terraform_string(literal)));
        Self {
            keys: (unknown
                .chain(literals)
                .filter_map(|(key, value)| Some((key.parse().ok()?, value))))
            .collect(),
            is_open: source.is_none() && !picks_fields,
        }
    }

    fn overlaid(mut self, values: &SecretData) -> Self {
        self.keys.extend(values.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
        self
    }

    /// How `live` departs from this, by key.
    pub fn differences(&self, live: &SecretData) -> Vec<Difference> {
        let expected = self.keys.iter().filter_map(|(key, value)| match (value, live.get(key)) {
            (_, None) => Some(Difference::OnlyStored { key: key.clone() }),
            (Some(stored), Some(live)) if stored != live => Some(Difference::Changed {
                key: key.clone(),
                slip: MismatchCause::between(stored, live),
            }),
            _ => None,
        });
        let extra = (live.keys().filter(|key| !self.is_open && !self.keys.contains_key(*key)))
            .map(|key| Difference::OnlyLive { key: key.clone() });
        expected.chain(extra).collect()
    }
}

fn as_terraform_string(literal: &Json) -> Option<Base64Value> {
    let text = match literal {
        Json::String(text) => text.clone(),
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Json::Number(number) => number.to_string(),
        _ => return None,
    };
    Some(Base64Value::encode(text.as_bytes()))
}

/// One declared Secret against the live one.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub secret: SecretRef,
    /// Its resource key.
    pub key: ResourceKey,
    /// How much could be compared.
    pub basis: Basis,
    /// Empty if they agree.
    pub differences: Vec<Difference>,
}

/// Compares `entry` and its stored `values` with the `live` Secret.
pub fn compare(entry: &Entry, values: Option<&SecretData>, live: Option<&Secret>) -> Comparison {
    let basis = Basis::of(entry, values);
    let mut differences = Vec::new();
    if entry.adopt && values.is_none() && basis != Basis::Ignored {
        differences.push(Difference::NoValues);
    }
    match live {
        None => differences.push(Difference::Missing),
        Some(live) => {
            let declared = entry.secret_type();
            if declared != live.secret_type {
                differences.push(Difference::Type { declared, live: live.secret_type.clone() });
            }
            if entry.immutable != live.immutable {
                differences.push(Difference::Immutable {
                    declared: entry.immutable,
                    live: live.immutable,
                });
            }
            if basis != Basis::Stored || values != Some(&live.data) {
                differences.extend(Expected::of(entry, values).differences(&live.data));
            }
        }
    }
    Comparison { secret: entry.secret.clone(), key: entry.key(), basis, differences }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn differences(entry: &str, values: Option<Json>, live: Json) -> Vec<String> {
        let values = values.map(|values| Secret::example(json!({"stringData": values})).data);
        let live = Secret::example(json!({"stringData": live}));
        let comparison = compare(&Entry::example(entry), values.as_ref(), Some(&live));
        comparison.differences.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn stored_values_replace_all_computed_ones() {
        assert_eq!(
            differences(
                "type: s3",
                Some(json!({"a": "1", "b": "2", "c": "3"})),
                json!({"a": "1", "b": "x", "d": "4"})
            ),
            ["`b` changed", "`c` only stored", "`d` only live"]
        );
    }

    #[test]
    fn computed_secrets_are_compared_by_key_names_and_literals() {
        let entry = "type: kafka, credential_keys: {USER: username}, random_keys: {SALT: {length: 8}}, \
                     constant_keys: {CA: kafka_ca}, custom_keys: {PORT: 9091, TLS: true, RATIO: 2.0}";
        let live = json!({"USER": "u", "SALT": "s", "PORT": "9092", "TLS": "true", "RATIO": "2", "host": "h"});
        assert_eq!(
            differences(entry, None, live),
            ["`CA` only stored", "`PORT` changed", "`host` only live"]
        );
    }

    #[test]
    fn merge_mode_lays_stored_values_over_computed_keys() {
        let live = json!({"access_key": "a", "secret_key": "s", "bucket": "b", "endpoint": "e"});
        assert_eq!(
            differences("type: s3, merge: true", Some(json!({"bucket": "x"})), live),
            ["`bucket` changed"]
        );
    }

    #[test]
    fn ignored_data_and_unknown_sources_raise_no_false_alarm() {
        let ignoring = "lifecycle: {ignore_changes: true}";
        assert!(differences(ignoring, Some(json!({"a": "1"})), json!({"b": "2"})).is_empty());
        assert!(differences("type: redis", None, json!({"b": "2"})).is_empty());
    }

    #[test]
    fn the_declaration_itself_is_compared() {
        assert_eq!(
            differences("adopt: true, k8s_type: a/b, immutable: true", None, json!({"b": "2"})),
            [
                "it is marked `adopt` and has no stored values",
                "type is `Opaque`, declared `a/b`",
                "it is mutable, declared immutable"
            ]
        );
    }
}
