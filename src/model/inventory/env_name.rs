//! The name of an environment.

use std::fmt;
use std::str::FromStr;

use miette::Diagnostic;
use serde::{Deserialize, Serialize};

/// A name that cannot be a folder's.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error(
    "{0:?} cannot name an environment: a name has letters, digits, '-', '_' and '.', and starts \
     with a letter or digit"
)]
pub struct EnvNameError(String);

/// A key of `environments`, which is also a folder under `live/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct EnvName(String);

impl EnvName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A configured path or key, with this name in place of `{env}`.
    pub fn fill(&self, template: &str) -> String {
        template.replace("{env}", &self.0)
    }
}

impl TryFrom<String> for EnvName {
    type Error = EnvNameError;

    fn try_from(text: String) -> Result<Self, EnvNameError> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed) {
            Ok(Self(text))
        } else {
            Err(EnvNameError(text))
        }
    }
}

impl FromStr for EnvName {
    type Err = EnvNameError;

    fn from_str(text: &str) -> Result<Self, EnvNameError> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for EnvName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
