//! The resources that hold the values of `random_keys`.

use std::fmt;

use serde_json::{Value as Json, json};

use crate::model::{Entry, RandomOptions, SecretRef, quote};
use crate::terraform::Resource;

const RANDOM_TYPES: [&str; 2] = ["random_password", "random_string"];

/// A random value's place in the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RandomAddress {
    /// Each module call, followed by a dot.
    pub(super) modules: String,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) key: String,
}

impl RandomAddress {
    /// `None` unless `kind` draws random text.
    pub(super) fn new(modules: &str, kind: &str, name: &str, key: &str) -> Option<Self> {
        RANDOM_TYPES.contains(&kind).then(|| Self {
            modules: modules.into(),
            kind: kind.into(),
            name: name.into(),
            key: key.into(),
        })
    }

    /// Reads an address as Terraform prints it.
    pub fn parse(address: &str) -> Option<Self> {
        let start = RANDOM_TYPES.iter().find_map(|kind| address.find(&format!("{kind}.")))?;
        let (modules, rest) = address.split_at(start);
        let (resource, key) = rest.strip_suffix(']')?.split_once('[')?;
        let (kind, name) = resource.split_once('.')?;
        Self::new(modules, kind, name, &serde_json::from_str::<String>(key).ok()?)
    }

    /// Where sadopt's module, which has `resource`, keeps `key` of `secret`, and with which settings.
    /// `options` are those in the entry.
    pub fn in_own_module(
        resource: &Resource,
        secret: &SecretRef,
        key: &str,
        options: &Json,
    ) -> (Self, Json) {
        let RandomOptions { length, special } = RandomOptions::read(options);
        let address = Self {
            modules: resource.modules().into(),
            kind: RANDOM_TYPES[0].into(),
            name: "this".into(),
            key: format!("{secret}/{key}"),
        };
        let settings = json!({
            "length": length, "special": special, "lower": true, "upper": true, "number": true, "numeric": true,
            "min_lower": 0, "min_upper": 0, "min_numeric": 0, "min_special": 0,
        });
        (address, settings)
    }

    /// Whether its `for_each` key names `key` of the Secret of `entry`, as `db:password` or
    /// `shop/db/password` do.
    pub fn is_for(&self, entry: &Entry, key: &str) -> bool {
        let owner = self
            .key
            .strip_suffix(key)
            .and_then(|rest| rest.strip_suffix(|c: char| c.is_ascii_punctuation()));
        owner
            .is_some_and(|owner| owner == entry.key().as_str() || owner == entry.secret.to_string())
    }
}

impl fmt::Display for RandomAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{}[{}]", self.modules, self.kind, self.name, quote(&self.key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_secret_by_resource_key_or_in_full() {
        let entry = Entry::new("shop/db".parse().unwrap(), "pg".parse().unwrap());
        let is_for = |key| {
            RandomAddress::parse(&format!("module.a.random_password.this[\"{key}\"]"))
                .unwrap()
                .is_for(&entry, "token")
        };
        assert_eq!(
            ["pg:token", "shop/db/token", "db:token", "pg:api-token", "token"].map(is_for),
            [true, true, false, false, false]
        );
    }
}
