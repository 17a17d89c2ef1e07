//! One item of the inventory's `secrets` list.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::model::{ResourceKey, SecretRef, SecretType};

/// The fields of an entry that name keys with computed values.
#[derive(Clone, Copy, Debug)]
pub enum ComputedKeys {
    /// Picked from the source.
    Credential,
    /// Drawn once, and kept in the state.
    Random,
    /// Taken from `constants`.
    Constant,
    /// Written in the entry.
    Custom,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub secret: SecretRef,
    /// The resource key, where it is not the name.
    pub resource_key: Option<ResourceKey>,
    /// `type`: where computed data comes from.
    pub source: Option<String>,
    /// The Secret was made elsewhere, so Terraform imports it instead of creating it.
    pub adopt: bool,
    /// Stored values are laid over computed ones instead of replacing them.
    pub merge: bool,
    /// The Kubernetes type, where `source` does not imply it.
    pub k8s_type: Option<SecretType>,
    /// Kubernetes refuses changes to the data.
    pub immutable: bool,
    /// Terraform never compares the data: it is immutable, and not all text.
    pub frozen: bool,
    /// The prefix from which the server made the name.
    pub generate_name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The fields that sadopt never writes.
    pub rest: BTreeMap<String, Json>,
}

impl Entry {
    /// An entry with no computed data, under `key`.
    pub fn new(secret: SecretRef, key: ResourceKey) -> Self {
        let mut entry = Self {
            secret,
            resource_key: None,
            source: Some("opaque".to_owned()),
            adopt: false,
            merge: false,
            k8s_type: None,
            immutable: false,
            frozen: false,
            generate_name: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            rest: BTreeMap::new(),
        };
        entry.set_key(key);
        entry
    }

    /// The key of its resource instance and of its values.
    pub fn key(&self) -> ResourceKey {
        (self.resource_key.clone()).unwrap_or_else(|| (&self.secret.name).into())
    }

    /// Changes the key, which is spelt out only where it is not the name.
    pub fn set_key(&mut self, key: ResourceKey) {
        self.resource_key = (key.as_str() != self.secret.name.as_str()).then_some(key);
    }

    /// The Kubernetes type that the module gives the Secret.
    pub fn secret_type(&self) -> SecretType {
        self.k8s_type.clone().unwrap_or_else(|| self.implied_type())
    }

    /// The Kubernetes type that it has without `k8s_type`.
    pub fn implied_type(&self) -> SecretType {
        match self.source.as_deref() {
            Some("dockerconfigjson") => {
                "kubernetes.io/dockerconfigjson".parse().unwrap_or_default()
            }
            _ => SecretType::default(),
        }
    }

    /// Whether none of its data comes from another unit's outputs or from a constant.
    pub fn is_self_contained(&self) -> bool {
        let looks_up = [ComputedKeys::Credential, ComputedKeys::Constant]
            .into_iter()
            .any(|field| self.computed(field).next().is_some());
        (self.adopt && !self.merge)
            || (self.source.as_deref().is_none_or(|source| source == "opaque") && !looks_up)
    }

    /// Whether `lifecycle.ignore_changes` leaves the data to something other than Terraform.
    pub fn ignores_data(&self) -> bool {
        let setting = self.rest.get("lifecycle").map(|lifecycle| &lifecycle["ignore_changes"]);
        setting.and_then(Self::read_ignore_changes) == Some(true)
    }

    /// Whether sadopt's module writes its data only when it creates the Secret.
    pub fn is_never_updated(&self) -> bool {
        self.ignores_data() || self.frozen
    }

    /// Reads `lifecycle.ignore_changes` as sadopt's module does: a flag, `all`, or a list.
    pub fn read_ignore_changes(setting: &Json) -> Option<bool> {
        match setting {
            Json::Bool(ignores) => Some(*ignores),
            Json::Array(ignored) => Some(!ignored.is_empty()),
            Json::Object(ignored) => Some(!ignored.is_empty()),
            Json::String(word) if word.eq_ignore_ascii_case("all") => Some(true),
            Json::String(word) => Self::read_flag(word),
            Json::Null | Json::Number(_) => None,
        }
    }

    /// Reads a flag such as `adopt` as sadopt's module does, in any case and with or without quotes.
    pub fn read_flag(text: &str) -> Option<bool> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Some(true),
            "false" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    /// The Secret keys that one field computes, each with its setting.
    pub fn computed(&self, keys: ComputedKeys) -> impl Iterator<Item = (&str, &Json)> {
        let field = match keys {
            ComputedKeys::Credential => "credential_keys",
            ComputedKeys::Random => "random_keys",
            ComputedKeys::Constant => "constant_keys",
            ComputedKeys::Custom => "custom_keys",
        };
        let map = self.rest.get(field).and_then(Json::as_object);
        map.into_iter().flatten().map(|(key, setting)| (key.as_str(), setting))
    }
}

/// The settings of one of an entry's `random_keys`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomOptions {
    pub length: usize,
    pub special: bool,
}

impl RandomOptions {
    /// Like Terraform, it takes a number or a flag in quotes too.
    pub fn read(options: &Json) -> Self {
        let text = |name: &str| {
            options[name].as_str().map_or_else(|| options[name].to_string(), str::to_owned)
        };
        Self {
            length: text("length").parse().unwrap_or(32),
            special: Entry::read_flag(&text("special")).unwrap_or_default(),
        }
    }
}
