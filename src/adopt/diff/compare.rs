//! Compares what the repository says of a Secret with the live one.

use std::fmt;

use serde::Serialize;

use crate::adopt::{DataSource, DesiredData, MismatchCause};
use crate::model::{
    Entry, FieldManager, Module, ResourceKey, Secret, SecretData, SecretKeyName, SecretRef,
    SecretType,
};

/// One way in which the repository and the cluster disagree. It holds no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Difference {
    Missing,
    NoValues,
    Type {
        declared: SecretType,
        live: SecretType,
    },
    Immutable {
        declared: bool,
        live: bool,
    },
    /// The entry has a field that the module does not know.
    IgnoredField {
        field: &'static str,
    },
    Changed {
        key: SecretKeyName,
        #[serde(rename = "slip")]
        cause: Option<MismatchCause>,
    },
    /// Terraform computes the value, and something else wrote the live one.
    Edited {
        key: SecretKeyName,
    },
    OnlyStored {
        key: SecretKeyName,
    },
    OnlyLive {
        key: SecretKeyName,
    },
}

impl Difference {
    pub fn key(&self) -> Option<&SecretKeyName> {
        match self {
            Self::Changed { key, .. }
            | Self::Edited { key }
            | Self::OnlyStored { key }
            | Self::OnlyLive { key } => Some(key),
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
            Self::IgnoredField { field } => write!(f, "the module ignores the entry's `{field}`"),
            Self::Changed { key, cause: None } => write!(f, "`{key}` changed"),
            Self::Changed { key, cause: Some(cause) } => write!(f, "`{key}` changed: {cause}"),
            Self::Edited { key } => write!(f, "`{key}` is computed, and was edited"),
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

impl DesiredData {
    /// How `live` differs from this, by key.
    pub fn differences(&self, live: &SecretData) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (key, desired) in &self.keys {
            match (desired, live.get(key)) {
                (_, None) => differences.push(Difference::OnlyStored { key: key.clone() }),
                (Some(desired), Some(live)) if desired != live => {
                    let cause = MismatchCause::between(desired, live);
                    differences.push(Difference::Changed { key: key.clone(), cause });
                }
                _ => {}
            }
        }
        if !self.may_have_other_keys {
            let extra = live.keys().filter(|key| !self.keys.contains_key(*key));
            differences.extend(extra.map(|key| Difference::OnlyLive { key: key.clone() }));
        }
        differences
    }
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub secret: SecretRef,
    pub key: ResourceKey,
    /// How much could be compared.
    pub basis: Basis,
    /// Empty if they agree.
    #[serde(skip)]
    pub differences: Vec<Difference>,
}

/// Compares `entry` and its stored `values` with the `live` Secret.
pub fn compare(
    entry: &Entry,
    values: Option<&SecretData>,
    module: &Module,
    live: Option<&Secret>,
) -> Comparison {
    let source = DataSource::of(entry, values, module);
    let ignored = module.ignored_fields(entry).into_iter();
    let mut differences =
        Vec::from_iter(ignored.map(|(field, _)| Difference::IgnoredField { field }));
    if source == DataSource::Missing {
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
                let (declared, live) = (entry.immutable, live.immutable);
                differences.push(Difference::Immutable { declared, live });
            }
            let desired = DesiredData::of(entry, source);
            differences.extend(desired.differences(&live.data));
            if matches!(source, DataSource::Computed | DataSource::Overlay(_)) {
                differences.extend(edited_keys(&desired, live));
            }
        }
    }
    let basis = match source {
        DataSource::Stored(_) | DataSource::Missing => Basis::Stored,
        DataSource::Computed | DataSource::Overlay(_) => Basis::Computed,
        DataSource::External => Basis::Ignored,
    };
    Comparison { secret: entry.secret.clone(), key: entry.key(), basis, differences }
}

/// The computed keys that were written by another program after Terraform created the Secret.
fn edited_keys(desired: &DesiredData, live: &Secret) -> Vec<Difference> {
    if !live.metadata.managers.iter().any(|manager| manager.is_terraform() && manager.is_creator) {
        return Vec::new();
    }
    let is_computed =
        |key| desired.keys.get(key).map_or(desired.may_have_other_keys, Option::is_none);
    let edited = live.data.keys().filter(|key| {
        is_computed(*key) && live.metadata.writer_of(key).is_some_and(FieldManager::is_foreign)
    });
    edited.map(|key| Difference::Edited { key: key.clone() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    fn differences(fields: &str, values: &str, module: Module, now: &str) -> String {
        let values = stored(entry(fields), values).values;
        let comparison = compare(&entry(fields), values.as_ref(), &module, Some(&live(now)));
        crate::adopt::joined(comparison.differences)
    }

    #[test]
    fn stored_values_replace_all_computed_ones() {
        assert_eq!(
            differences("type: s3", "a=1 b=2 c=3", Module::Sadopt, "a=1 b=x d=4"),
            "`b` changed; `c` only stored; `d` only live"
        );
    }

    #[test]
    fn computed_secrets_are_compared_by_key_names_and_literals() {
        let fields = "type: kafka, credential_keys: {USER: username}, random_keys: {SALT: {}}, \
                      constant_keys: {CA: kafka_ca}, custom_keys: {PORT: 9091, TLS: true, X: 2.0}";
        assert_eq!(
            differences(fields, "", Module::Sadopt, "USER=u SALT=s PORT=9092 TLS=true X=2 host=h"),
            "`CA` only stored; `PORT` changed; `host` only live"
        );
    }

    #[test]
    fn stored_values_are_laid_over_computed_ones_only_by_a_module_that_can_merge() {
        let merged =
            |module| differences("merge: true, custom_keys: {a: 1}", "b=2", module, "a=1 b=2");
        assert_eq!(merged(Module::Sadopt), "");
        assert_eq!(
            merged(Module::default()),
            "the module ignores the entry's `merge`; `a` only live"
        );
    }

    #[test]
    fn ignored_data_and_unknown_sources_raise_no_false_alarm() {
        assert_eq!(
            differences("lifecycle: {ignore_changes: all}", "a=1", Module::Sadopt, "b=2"),
            ""
        );
        assert_eq!(differences("type: redis", "", Module::Sadopt, "b=2"), "");
    }

    #[test]
    fn the_declaration_itself_is_compared() {
        assert_eq!(
            differences("adopt: true, k8s_type: a/b, immutable: true", "", Module::Sadopt, "b=2"),
            "it is marked `adopt` and has no stored values; type is `Opaque`, declared `a/b`; it \
             is mutable, declared immutable"
        );
    }
}
