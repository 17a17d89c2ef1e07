//! Why a live Secret should not be adopted.

use miette::Diagnostic;

use crate::adopt::{Drift, ExpectsPlainText, KeyError, joined, listed};
use crate::model::{
    AdoptPolicy, Base64Value, DOCKER_CONFIG_TYPE, Entry, Feature, Module, Owner, Secret,
    SecretKeyName, is_text, owner_of,
};
use crate::terraform::IgnoresInventory;

/// A reason to leave a live Secret alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum SkipReason {
    #[error("never adopted: {}", .0.name)]
    NeverAdopted(Owner),
    #[error("owned by {} ({})", .0.name, .0.evidence)]
    #[diagnostic(help(
        "--include-owned adopts it all the same; its owner and Terraform may then overwrite each other"
    ))]
    Owned(Owner),
    /// The address of the resource that has it.
    #[error("the unit has it already, as {0}")]
    #[diagnostic(help("take that resource out of the unit and its state first"))]
    InUnit(String),
    #[error("owned by Terraform, perhaps through one of the unit's other resources")]
    #[diagnostic(help("if it is another configuration's, name it and pass --include-owned"))]
    MayBeInUnit,
    #[error("it is being deleted, and waits for {}", listed(.0))]
    Terminating(Vec<String>),
    #[error("Terraform makes it already")]
    #[diagnostic(help("name it to replace its computed data with the live values"))]
    Declared,
    #[error("it was released")]
    #[diagnostic(help("name it to adopt it again"))]
    Released,
    /// These differences are not known to come from the cluster.
    #[error("{}", joined(.0))]
    #[diagnostic(help("name it to replace its stored values, and any change that waits in them"))]
    Pending(Vec<Drift>),
    #[error("the values file's rule ({rule}) would leave `{key}` in clear")]
    #[diagnostic(help("encrypt the values file anew under `encrypted_regex: ^secret_values$`"))]
    WouldBeClear { key: SecretKeyName, rule: String },
    /// Each feature that the module lacks, and what about the Secret needs it.
    #[error("the module would replace or corrupt it: {}", joined(.0.iter().map(|(_, why)| why)))]
    #[diagnostic(help("{}", Module::hint_for(_0.iter().map(|(feature, _)| *feature))))]
    Unsupported(Vec<(Feature, String)>),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Key(KeyError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    PlainText(ExpectsPlainText),
    #[error(transparent)]
    #[diagnostic(transparent)]
    IgnoresInventory(IgnoresInventory),
}

/// What about `secret` itself keeps it from being adopted. `declared` is its entry, if it has one.
pub fn check_secret(
    secret: &Secret,
    declared: Option<&Entry>,
    module: &Module,
    include_owned: bool,
) -> Result<(), SkipReason> {
    let is_adopted = declared.is_some_and(|entry| entry.adopt);
    check_owner(secret, include_owned || is_adopted, declared.is_some())?;
    check_module(secret, declared, module)
}

/// Whether something else looks after `secret`. If it `may_be_in_state`, the Terraform that wrote to
/// it is this repository's.
pub(super) fn check_owner(
    secret: &Secret,
    overrules_owner: bool,
    may_be_in_state: bool,
) -> Result<(), SkipReason> {
    if let Some(owner) = owner_of(secret) {
        let is_overruled = overrules_owner || (may_be_in_state && owner.is_terraform());
        match owner.policy {
            AdoptPolicy::Never => return Err(SkipReason::NeverAdopted(owner)),
            AdoptPolicy::Skip if !is_overruled => return Err(SkipReason::Owned(owner)),
            AdoptPolicy::Skip | AdoptPolicy::Warn => {}
        }
    }
    if secret.metadata.terminating {
        return Err(SkipReason::Terminating(secret.metadata.finalizers.clone()));
    }
    Ok(())
}

/// Whether `module` would keep `secret` as it is, under `entry` or else under a new Opaque one.
pub(super) fn check_module(
    secret: &Secret,
    entry: Option<&Entry>,
    module: &Module,
) -> Result<(), SkipReason> {
    let mut needs = Vec::new();
    if secret.secret_type != entry.map(Entry::implied_type).unwrap_or_default()
        && !module.supports(Feature::K8sType)
    {
        let is_new_registry = entry.is_none() && secret.secret_type.as_str() == DOCKER_CONFIG_TYPE;
        let feature = if is_new_registry { Feature::Dockerconfigjson } else { Feature::K8sType };
        needs.push((feature, format!("its type is `{}`", secret.secret_type)));
    }
    if secret.immutable {
        needs.push((Feature::Immutable, "it is immutable".to_owned()));
    }
    if !module.supports(Feature::Binary) {
        let is_binary =
            |value: &Base64Value| value.decode().is_ok_and(|bytes| !is_text(bytes.expose()));
        let binary = listed(secret.data.keys().filter(|key| is_binary(&secret.data[*key])));
        if !binary.is_empty() {
            needs.push((
                Feature::Binary,
                format!("{binary} is binary, or text that Terraform would normalise"),
            ));
        }
    }
    if secret.metadata.generate_name.is_some() {
        needs.push((Feature::GenerateName, "it has a generateName".to_owned()));
    }
    needs.retain(|(feature, _)| !module.supports(*feature));
    if needs.is_empty() { Ok(()) } else { Err(SkipReason::Unsupported(needs)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn a_custom_module_is_trusted_only_with_what_it_declares() {
        let secret = Secret::example(json!({"type": "kubernetes.io/tls", "immutable": true,
            "metadata": {"generateName": "d"}, "data": {"nfd": "ZcyB", "text": "eA=="}}));
        let needs = |supports| match check_secret(&secret, None, &Module::custom(supports), false) {
            Err(SkipReason::Unsupported(needs)) => needs.iter().map(|(need, _)| *need).collect(),
            _ => Vec::new(),
        };
        let all = [Feature::K8sType, Feature::Immutable, Feature::Binary, Feature::GenerateName];
        assert_eq!(needs(&[]), all);
        assert_eq!(needs(&all[1..]), [Feature::K8sType]);
        assert_eq!(needs(&all), []);
    }

    #[test]
    fn an_owner_is_overruled_by_the_flag_or_an_earlier_adoption() {
        let secret = Secret::example(json!({"metadata": {"annotations": {"helm.sh/hook": "h"}}}));
        let check =
            |entry, include_owned| check_secret(&secret, entry, &Module::Sadopt, include_owned);
        assert!(matches!(check(None, false), Err(SkipReason::Owned(_))));
        assert_eq!(check(None, true), Ok(()));
        assert_eq!(check(Some(&entry("adopt: true")), false), Ok(()));
    }
}
