//! What data an apply gives an entry's Secret. Every other rule asks here, and a test holds this
//! file to the real module.

use serde_json::Value as Json;

use crate::model::{
    Base64Value, ComputedKeys, Entry, Feature, InvalidData, Module, PartialData, SecretData,
    SecretType, SourceType,
};

/// Where a Secret's data comes from. Whether Terraform imports or creates the Secret is a separate
/// fact, which `Entry::adopt` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataSource<'a> {
    /// These stored values are all of it.
    Stored(&'a SecretData),
    /// The module computes it from the entry.
    Computed,
    /// The module computes it, and lays these stored values over it.
    Overlay(&'a SecretData),
    /// `lifecycle.ignore_changes` leaves it to something other than Terraform.
    External,
    /// The entry is adopted and nothing is stored. sadopt's module then stops the plan, and another
    /// may overwrite the Secret with computed data.
    Missing,
}

impl<'a> DataSource<'a> {
    /// The source for a Secret that Terraform manages already.
    pub fn of(entry: &Entry, values: Option<&'a SecretData>, module: &Module) -> Self {
        if entry.ignores_data() { Self::External } else { Self::at_creation(entry, values, module) }
    }

    /// The source when Terraform creates the Secret, which is never [`Self::External`].
    pub fn at_creation(entry: &Entry, values: Option<&'a SecretData>, module: &Module) -> Self {
        match values {
            Some(values) if entry.merge && module.supports(Feature::Merge) => Self::Overlay(values),
            Some(values) => Self::Stored(values),
            None if entry.adopt => Self::Missing,
            None => Self::Computed,
        }
    }
}

/// The data that an apply gives a Secret, as far as it can be known without Terraform.
#[derive(Debug, Default)]
pub struct DesiredData {
    /// Each key, with its value unless only Terraform knows that.
    pub keys: PartialData,
    pub may_have_other_keys: bool,
}

impl DesiredData {
    pub fn of(entry: &Entry, source: DataSource<'_>) -> Self {
        match source {
            DataSource::Stored(values) => Self::exactly(values),
            DataSource::Computed => Self::computed(entry),
            DataSource::Overlay(values) => Self::computed(entry).overlaid(values),
            DataSource::External | DataSource::Missing => {
                Self { may_have_other_keys: true, ..Self::default() }
            }
        }
    }

    /// These values and no others.
    pub fn exactly(values: &SecretData) -> Self {
        Self::default().overlaid(values)
    }

    /// Why the API server would refuse this data in a Secret of `secret_type`.
    pub fn problems(&self, secret_type: &SecretType) -> Vec<InvalidData> {
        let mut problems = secret_type.validate(&self.keys);
        if self.may_have_other_keys {
            problems.retain(|problem| !matches!(problem, InvalidData::MissingKey(_)));
        }
        problems
    }

    fn computed(entry: &Entry) -> Self {
        let mut desired = Self::default();
        let mut add = |key: &str, value| desired.keys.extend(key.parse().map(|key| (key, value)));
        let source_type = SourceType::named(entry.source.as_deref().unwrap_or("opaque"));
        let picks_fields = entry.computed(ComputedKeys::Credential).next().is_some();
        if !picks_fields && let Some(source_type) = source_type {
            source_type.fields.iter().for_each(|field| add(field, None));
        }
        for field in [ComputedKeys::Credential, ComputedKeys::Random, ComputedKeys::Constant] {
            entry.computed(field).for_each(|(key, _)| add(key, None));
        }
        for (key, literal) in entry.computed(ComputedKeys::Custom) {
            if !literal.is_null() {
                add(key, as_terraform_string(literal));
            }
        }
        Self { may_have_other_keys: source_type.is_none() && !picks_fields, ..desired }
    }

    fn overlaid(mut self, values: &SecretData) -> Self {
        self.keys.extend(values.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
        self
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
