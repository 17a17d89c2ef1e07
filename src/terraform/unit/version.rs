//! Terraform, OpenTofu and their versions, as far as they decide which blocks sadopt may write.

use std::fmt;
use std::path::Path;

use serde::Deserialize;

/// The program that plans and applies, alone or beneath Terragrunt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Terraform,
    OpenTofu,
}

impl Engine {
    pub fn of_program(program: &Path) -> Self {
        let is_tofu =
            program.file_name().is_some_and(|name| name.to_string_lossy().contains("tofu"));
        if is_tofu { Self::OpenTofu } else { Self::Terraform }
    }

    /// The host in the addresses of its providers.
    pub(crate) fn registry(self) -> &'static str {
        match self {
            Self::Terraform => "registry.terraform.io",
            Self::OpenTofu => "registry.opentofu.org",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "tofu",
        }
    }
}

/// A release of Terraform, OpenTofu or a provider, to the minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// The first release whose `removed` blocks take `lifecycle`.
    pub(crate) fn with_removed(engine: Engine) -> Self {
        match engine {
            Engine::Terraform => Self { major: 1, minor: 7 },
            Engine::OpenTofu => Self { major: 1, minor: 10 },
        }
    }

    /// The first release of either engine with write-only arguments.
    pub const WITH_WRITE_ONLY: Self = Self { major: 1, minor: 11 };
    /// The first release of OpenTofu that encrypts.
    pub const WITH_ENCRYPTION: Self = Self { major: 1, minor: 7 };

    /// The first release of the Kubernetes provider that sadopt's module accepts.
    pub const OLDEST_PROVIDER: Self = Self { major: 2, minor: 38 };

    /// Reads the output of `version -json`.
    pub fn of_output(json: &[u8]) -> Option<Self> {
        Self::parse(
            serde_json::from_slice::<serde_json::Value>(json).ok()?["terraform_version"]
                .as_str()?,
        )
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().trim_start_matches('v').split('.');
        Some(Self {
            major: numbers.next()?.parse().ok()?,
            minor: numbers.next().unwrap_or("0").parse().ok()?,
        })
    }

    /// The oldest release that a `required_version` constraint admits, if it sets a floor.
    pub(crate) fn floor(constraint: &str) -> Option<Self> {
        constraint
            .split(',')
            .filter_map(|bound| Self::parse(bound.trim_start_matches([' ', '>', '~', '='])))
            .max()
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a version like \"1.5.7\""))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lower_bounds_set_a_floor() {
        let floor = |constraint| Version::floor(constraint).map(|v| (v.major, v.minor));
        assert_eq!(floor(">= 1.10.0, < 2.0"), Some((1, 10)));
        assert_eq!(floor("~> 1.5"), Some((1, 5)));
        assert_eq!(floor("1.7.2"), Some((1, 7)));
        assert_eq!(floor("<= 1.9, != 1.8.0"), None);
    }
}
