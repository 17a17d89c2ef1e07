//! Why a live Secret should not be adopted.

use std::fmt;

use crate::adopt::phrase::{joined, listed};
use crate::model::{
    AdoptPolicy, Base64Value, Entry, Owner, Secret, SecretKeyName, is_text, owner_of,
};
use crate::repo::{Config, Feature};

/// A reason to leave a Secret alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// Something else looks after it.
    Owned(Owner),
    /// It has been deleted, and waits for these finalizers.
    Terminating(Vec<String>),
    /// Terraform makes it already.
    Declared,
    /// The values file's rule, given second, would not encrypt this key.
    WouldBeClear(SecretKeyName, String),
    /// The module would harm it, for each of these reasons.
    Unsupported(Vec<(Feature, String)>),
}

/// What stands in the way of adopting `secret`, whose entry, if it has one, is `declared`.
pub fn skip_reason(
    secret: &Secret,
    declared: Option<&Entry>,
    config: &Config,
    include_owned: bool,
) -> Option<SkipReason> {
    let owner = owner_of(secret).filter(|owner| match owner.policy {
        AdoptPolicy::Never => true,
        AdoptPolicy::Skip => !include_owned && !declared.is_some_and(|entry| entry.adopt),
        AdoptPolicy::Warn => false,
    });
    if let Some(owner) = owner {
        return Some(SkipReason::Owned(owner));
    }
    if secret.metadata.terminating {
        return Some(SkipReason::Terminating(secret.metadata.finalizers.clone()));
    }
    let is_binary =
        |value: &Base64Value| value.decode().is_ok_and(|bytes| !is_text(bytes.expose()));
    let values = secret.data.iter().filter(|_| !config.has(Feature::Binary));
    let binary: Vec<_> = values.filter(|(_, value)| is_binary(value)).map(|(key, _)| key).collect();

    let implied_type = declared.map(Entry::implied_type).unwrap_or_default();
    let mut needs = Vec::new();
    if secret.secret_type != implied_type {
        needs.push((Feature::K8sType, format!("its type is `{}`", secret.secret_type)));
    }
    if secret.immutable {
        needs.push((Feature::Immutable, "it is immutable".to_owned()));
    }
    if !binary.is_empty() {
        needs.push((
            Feature::Binary,
            format!("{} is not NFC-normalised UTF-8 text", listed(binary)),
        ));
    }
    if secret.metadata.generate_name.is_some() {
        needs.push((Feature::GenerateName, "it has a generateName".to_owned()));
    }
    needs.retain(|(feature, _)| !config.has(*feature));
    (!needs.is_empty()).then_some(SkipReason::Unsupported(needs))
}

impl SkipReason {
    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Owned(owner) if owner.policy == AdoptPolicy::Never => None,
            Self::Owned(_) => Some(
                "--include-owned adopts it all the same; its owner and Terraform may then \
                 overwrite each other"
                    .to_owned(),
            ),
            Self::Declared => {
                Some("name it to replace its computed data with the live values".to_owned())
            }
            Self::Terminating(_) => None,
            Self::WouldBeClear(..) => Some(
                "encrypt the values file anew under `encrypted_regex: ^secret_values$`".to_owned(),
            ),
            Self::Unsupported(needs) => {
                let features: Vec<_> = needs.iter().map(|(feature, _)| feature.name()).collect();
                Some(format!(
                    "use sadopt's module (`sadopt init --module`) or, if yours handles this, \
                     declare it in sadopt.yaml with `supports: [{}]`",
                    features.join(", ")
                ))
            }
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Owned(Owner { name, policy: AdoptPolicy::Never, .. }) => {
                write!(f, "never adopted: {name}")
            }
            Self::Owned(Owner { name, evidence, .. }) => write!(f, "owned by {name} ({evidence})"),
            Self::Terminating(finalizers) => {
                write!(f, "it is being deleted, and waits for {}", listed(finalizers))
            }
            Self::WouldBeClear(key, rule) => {
                write!(f, "the values file's rule ({rule}) would leave `{key}` in clear")
            }
            Self::Declared => f.write_str("Terraform makes it already"),
            Self::Unsupported(needs) => {
                let reasons = joined(needs.iter().map(|(_, reason)| reason));
                write!(f, "the module would replace or corrupt it: {reasons}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_custom_module_is_trusted_only_with_what_it_declares() {
        let secret = Secret::example(json!({"type": "kubernetes.io/tls", "immutable": true,
            "metadata": {"generateName": "d"}, "data": {"nfd": "ZcyB", "text": "eA=="}}));
        let needs = |supports: &[Feature]| {
            let config =
                Config { supports: supports.iter().copied().collect(), ..Config::default() };
            match skip_reason(&secret, None, &config, false) {
                Some(SkipReason::Unsupported(needs)) => {
                    needs.iter().map(|(need, _)| *need).collect()
                }
                _ => Vec::new(),
            }
        };
        let all = [Feature::K8sType, Feature::Immutable, Feature::Binary, Feature::GenerateName];
        assert_eq!(needs(&[]), all);
        assert_eq!(needs(&all[1..]), [Feature::K8sType]);
        assert_eq!(needs(&all), []);
    }

    #[test]
    fn an_owner_is_overruled_by_the_flag_or_an_earlier_adoption() {
        let secret = Secret::example(
            json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "r"}}}),
        );
        let (config, adopted) = (Config::default(), Entry::example("adopt: true"));
        assert!(matches!(skip_reason(&secret, None, &config, false), Some(SkipReason::Owned(_))));
        assert_eq!(skip_reason(&secret, None, &config, true), None);
        assert_eq!(skip_reason(&secret, Some(&adopted), &config, false), None);
    }
}
