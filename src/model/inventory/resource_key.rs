//! The key under which Terraform and the values file know a Secret.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use miette::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::model::{ANNOTATIONS_KEY, SecretName, SecretRef, TERRAFORM_KEYS, is_text, survives_hcl};

/// A key that is empty, holds a control character, or would be normalised by Terraform.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error(
    "{0:?} cannot be a resource key: it must be printable, NFC-normalised text that HCL can quote"
)]
pub struct ResourceKeyError(String);

/// The `for_each` key of a Secret, which is also its key in the values file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ResourceKey(Arc<str>);

impl ResourceKey {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether sadopt or YAML gives this key a meaning of its own: Terraform merges what stands under `<<`
    /// into the map around it, even if the key is quoted.
    pub fn is_reserved(&self) -> bool {
        ["<<", ANNOTATIONS_KEY, TERRAFORM_KEYS].contains(&self.as_str())
    }
}

impl FromStr for ResourceKey {
    type Err = ResourceKeyError;

    fn from_str(text: &str) -> Result<Self, ResourceKeyError> {
        let printable = !text.is_empty() && !text.chars().any(char::is_control);
        if printable && survives_hcl(text) && is_text(text.as_bytes()) {
            Ok(Self(text.into()))
        } else {
            Err(ResourceKeyError(text.to_owned()))
        }
    }
}

impl TryFrom<String> for ResourceKey {
    type Error = ResourceKeyError;

    fn try_from(text: String) -> Result<Self, ResourceKeyError> {
        text.parse()
    }
}

impl From<&SecretName> for ResourceKey {
    fn from(name: &SecretName) -> Self {
        Self(name.as_str().into())
    }
}

impl From<&SecretRef> for ResourceKey {
    fn from(secret: &SecretRef) -> Self {
        Self(secret.to_string().into())
    }
}

impl Borrow<str> for ResourceKey {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
