//! What Kubernetes asks of each built-in type of Secret.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use crate::model::{Base64Value, MAX_DATA_BYTES, SecretKeyName, SecretType};

const OPAQUE: &str = "Opaque";
pub(crate) const TLS_TYPE: &str = "kubernetes.io/tls";
pub(crate) const DOCKER_CONFIG_TYPE: &str = "kubernetes.io/dockerconfigjson";
pub(crate) const HELM_RELEASE: &str = "helm.sh/release.v1";
pub(crate) const SERVICE_ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";
pub(crate) const BOOTSTRAP_TOKEN: &str = "bootstrap.kubernetes.io/token";

/// A Secret's keys, each with its value where that is known.
pub type PartialData = BTreeMap<SecretKeyName, Option<Base64Value>>;

/// A reason for which the API server refuses a Secret's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidData {
    /// The Secret needs at least one of these keys.
    #[error("needs `{}`", .0.join("` or `"))]
    MissingKey(&'static [&'static str]),
    #[error("needs a `{0}` that is not empty")]
    Empty(&'static str),
    #[error("needs `{0}` to be a JSON object")]
    NotJson(&'static str),
    #[error("holds at most {MAX_DATA_BYTES} bytes")]
    TooLarge,
}

impl SecretType {
    /// Each reason for which the API server would refuse `data` in a Secret of this type.
    pub fn validate(&self, data: &PartialData) -> Vec<InvalidData> {
        let required: &[&'static [&str]] = match self.as_str() {
            TLS_TYPE => &[&["tls.crt"], &["tls.key"]],
            "kubernetes.io/basic-auth" => &[&["password", "username"]],
            "kubernetes.io/ssh-auth" => &[&["ssh-privatekey"]],
            DOCKER_CONFIG_TYPE => &[&[".dockerconfigjson"]],
            "kubernetes.io/dockercfg" => &[&[".dockercfg"]],
            _ => &[],
        };
        let mut problems = Vec::new();
        for &keys in required {
            match keys.iter().find_map(|&key| Some((key, data.get(key)?))) {
                None => problems.push(InvalidData::MissingKey(keys)),
                Some((key @ "ssh-privatekey", Some(value))) if value.text().is_empty() => {
                    problems.push(InvalidData::Empty(key));
                }
                Some((key @ (".dockerconfigjson" | ".dockercfg"), Some(value)))
                    if !is_json_object(value) =>
                {
                    problems.push(InvalidData::NotJson(key));
                }
                Some(_) => {}
            }
        }
        if data.values().flatten().map(Base64Value::decoded_len).sum::<usize>() > MAX_DATA_BYTES {
            problems.push(InvalidData::TooLarge);
        }
        problems
    }
}

/// The API server reads the value into a Go map, which takes `null` too.
fn is_json_object(value: &Base64Value) -> bool {
    type Object = Option<BTreeMap<String, IgnoredAny>>;
    value.decode().is_ok_and(|json| serde_json::from_slice::<Object>(json.expose()).is_ok())
}

impl Default for SecretType {
    fn default() -> Self {
        Self(OPAQUE.into())
    }
}
