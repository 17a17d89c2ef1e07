//! What `sadopt.yaml` says under `audit`.

use jiff::civil::Date;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::{EnvName, SecretKeyName};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    /// The production environments, where their names do not show it.
    pub production: Option<Vec<EnvName>>,
    pub accept: Vec<Acceptance>,
}

/// What an audit can find, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Expired,
    /// Something refers to a Secret or a key that does not exist.
    BrokenReference,
    Expiring,
    /// Production and another environment have the same credential.
    SharedWithProduction,
    /// A removed reader could read a credential that is still in use.
    KnownToRemovedReader,
    /// One of two environments lacks a Secret or a key of the other.
    OnlyInOneEnvironment,
    /// Several Secrets of one environment have the same credential.
    SharedWithinEnvironment,
}

/// A finding that the team has chosen to live with. Each field that is given narrows it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub finding: FindingKind,
    /// A selector: `namespace/name`, in which either part may be a glob.
    pub secret: String,
    pub key: Option<SecretKeyName>,
    pub environment: Option<EnvName>,
    /// The removed reader's public key or name.
    pub reader: Option<String>,
    /// The last day on which it holds.
    #[serde(default, deserialize_with = "date")]
    pub until: Option<Date>,
    pub reason: String,
}

fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    Option::deserialize(deserializer)
        .map_err(|_| de::Error::custom("`until` must be a date as YYYY-MM-DD"))
}

impl AuditSettings {
    pub fn is_production(&self, env: &EnvName) -> bool {
        if let Some(production) = &self.production {
            return production.contains(env);
        }
        let name = env.as_str().to_lowercase();
        let has = |words: &[&str]| name.split(['-', '_', '.']).any(|word| words.contains(&word));
        has(&["prod", "production", "prd"]) && !has(&["pre", "non"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn production_is_told_by_its_name_unless_it_is_configured() {
        let names = ["prod", "eu-Production", "pre-prod", "preprod", "products", "live"];
        let production = |settings: AuditSettings| {
            Vec::from_iter(
                names.into_iter().filter(|name| settings.is_production(&name.parse().unwrap())),
            )
        };
        assert_eq!(production(AuditSettings::default()), ["prod", "eu-Production"]);
        let configured = Some(vec!["live".parse().unwrap()]);
        assert_eq!(production(AuditSettings { production: configured, accept: vec![] }), ["live"]);
    }
}
