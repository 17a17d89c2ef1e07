//! Names, valid by construction under Kubernetes' rules.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use miette::Diagnostic;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A name that Kubernetes would refuse. It states the rule and does not repeat the name, which
/// may be a value typed in the wrong place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error("{0}")]
pub struct NameError(&'static str);

/// Gives a type with `FromStr` and `Display` its serde form: a string.
macro_rules! serde_as_string {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                text.parse().map_err(de::Error::custom)
            }
        }
    };
}

/// Declares a string that is cheap to clone and has passed `$is_valid`.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $rule:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = NameError;

            fn from_str(text: &str) -> Result<Self, NameError> {
                if $is_valid(text) {
                    Ok(Self(text.into()))
                } else {
                    Err(NameError($rule))
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        serde_as_string!($name);
    };
}

checked_string!(
    /// The name of a namespace.
    Namespace,
    |text: &str| text.len() <= 63 && is_dns_label(text),
    "a namespace is 1 to 63 lowercase letters, digits or '-', and starts and ends with a letter \
     or digit"
);

checked_string!(
    /// The name of a Secret within its namespace.
    SecretName,
    is_dns_subdomain,
    "a Secret's name is 1 to 253 lowercase letters, digits, '-' or '.', and each part between \
     dots starts and ends with a letter or digit"
);

checked_string!(
    /// A key of a Secret's data.
    SecretKeyName,
    is_data_key,
    "a data key is 1 to 253 letters, digits, '-', '_' or '.', is not '.', and does not start with \
     '..'"
);

checked_string!(
    /// A Secret's Kubernetes type, such as `kubernetes.io/tls`. Any text is allowed.
    SecretType,
    |text: &str| !text.is_empty(),
    "a Secret's type is not empty; the usual one is Opaque"
);

checked_string!(
    /// What identifies a cluster: the UID of its `kube-system` namespace.
    ClusterId,
    |text: &str| (1..=128).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
    "a cluster's id is the UID of its kube-system namespace: letters, digits and '-'"
);

fn is_dns_label(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(is_allowed)
}

pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

pub(crate) fn is_key_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn is_data_key(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text != "."
        && !text.starts_with("..")
        && text.bytes().all(is_key_character)
}

/// Where a Secret lives, written `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretRef {
    pub namespace: Namespace,
    pub name: SecretName,
}

impl FromStr for SecretRef {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (namespace, name) =
            text.split_once('/').ok_or(NameError("a Secret is written as namespace/name"))?;
        Ok(Self { namespace: namespace.parse()?, name: name.parse()? })
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_some() {
            f.pad(&format!("{}/{}", self.namespace, self.name))
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

serde_as_string!(SecretRef);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_follow_the_rules_of_kubernetes() {
        for good in ["a/b", "0/123", "kube-system/api.example.test"] {
            assert_eq!(good.parse::<SecretRef>().unwrap().to_string(), good);
        }
        let long = format!("{}/b", "a".repeat(64));
        for bad in ["", "a", "a/", "/b", "a.b/c", "a/B", "a/b/c", "a/b..c", "a/-b", "a/..", &long] {
            assert!(bad.parse::<SecretRef>().is_err(), "{bad}");
        }
    }

    #[test]
    fn data_keys_follow_the_rules_of_kubernetes() {
        for good in ["-", "1e3", ".dockerconfigjson", "A_b", &"k".repeat(253)] {
            assert!(good.parse::<SecretKeyName>().is_ok(), "{good}");
        }
        for bad in ["", ".", "..", "..a", "a/b", "a b", "ключ", &"k".repeat(254)] {
            assert!(bad.parse::<SecretKeyName>().is_err(), "{bad}");
        }
    }
}
