//! Plans a capture.

use std::collections::{HashMap, HashSet};

use miette::Diagnostic;

use super::entry::{CaptureWarning, declare};
use super::skip_reason::{SkipReason, skip_reason};
use crate::adopt::diff::compare::{Difference, Expected};
use crate::adopt::selector::Selector;
use crate::model::{
    Entry, ResourceKey, Secret, SecretEdit, SecretKeyName, SecretName, SecretRef, Secrets,
    StoredEnvironment, StoredSecret,
};
use crate::repo::Config;
use crate::sops::Rule;
use crate::terraform::{Blocks, Instance};
use crate::threads::map_all;

/// Why a capture cannot go ahead.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum CaptureError {
    #[error("{}", refusals(.0))]
    Refused(Vec<(SecretRef, SkipReason)>),
    #[error("--key names one Secret's key, and {0} Secrets are selected")]
    KeyForMany(usize),
    #[error("{secret} has the key `{key}` already; `sadopt mv` changes it")]
    HasKey { secret: SecretRef, key: ResourceKey },
    #[error("the key `{key}` belongs to another Secret; choose one for {secret} with --key")]
    KeyTaken { secret: SecretRef, key: ResourceKey },
}

fn refusals(refused: &[(SecretRef, SkipReason)]) -> String {
    let lines = refused.iter().map(|(secret, why)| format!("cannot capture {secret}: {why}"));
    Vec::from_iter(lines).join("\n")
}

/// What a capture does to one Secret's holding.
#[derive(Debug, PartialEq, Eq)]
pub enum CaptureEffect {
    /// Nothing.
    Unchanged,
    /// It is declared and stored for the first time.
    Adopts,
    /// Its entry changes, and its values do not.
    Redeclares,
    /// Its stored values are replaced. The differences are between those and the live ones.
    Overwrites(Vec<Difference>),
    /// Its computed data gives way to stored values.
    OverridesComputed,
}

impl CaptureEffect {
    /// Reads the effect off a revision.
    pub fn of(SecretEdit { before, after, .. }: &SecretEdit) -> Self {
        match (&before.values, &after.values) {
            (Some(old), Some(new)) if old != new => {
                Self::Overwrites(Expected::exactly(old).differences(new))
            }
            (None, _) if before.entry.as_ref().is_some_and(|entry| !entry.adopt) => {
                Self::OverridesComputed
            }
            _ if before == after => Self::Unchanged,
            (Some(_), _) if before.entry.is_some() => Self::Redeclares,
            _ => Self::Adopts,
        }
    }

    /// Whether it takes the place of something that people put there.
    pub fn replaces_data(&self) -> bool {
        matches!(self, Self::Overwrites(_) | Self::OverridesComputed)
    }
}

/// The outcome for every selected Secret.
#[derive(Debug, Default)]
pub struct CapturePlan {
    /// One for each Secret that is taken, changed or not.
    pub edits: Vec<SecretEdit>,
    /// Those left alone.
    pub skipped: Vec<(SecretRef, SkipReason)>,
    /// What to know about those that change.
    pub warnings: Vec<(SecretRef, CaptureWarning)>,
}

/// A request to capture, and the repository that it meets.
pub struct Capture<'a> {
    /// A named Secret that cannot be taken stops the capture. Others are skipped.
    pub selector: &'a Selector,
    /// The resource key to use.
    pub key: Option<&'a ResourceKey>,
    /// Whether to take Secrets that a controller owns.
    pub include_owned: bool,
    pub config: &'a Config,
    /// The entries and values.
    pub stored_env: &'a StoredEnvironment,
    /// The values file's rule for what is encrypted.
    pub rule: &'a Rule,
    /// The generated blocks, which reserve former keys.
    pub blocks: &'a Blocks,
}

impl Capture<'_> {
    /// Decides what becomes of each of `secrets`.
    pub fn plan(&self, secrets: &Secrets) -> Result<CapturePlan, CaptureError> {
        if self.key.is_some() && secrets.len() > 1 {
            return Err(CaptureError::KeyForMany(secrets.len()));
        }
        let (mut taken, mut obstacles) = (Vec::new(), Vec::new());
        for (secret, obstacle) in
            map_all(secrets.values(), |secret| (secret, self.obstacle(secret)))
        {
            match obstacle {
                None => taken.push(secret),
                Some(obstacle) => obstacles.push((secret.reference.clone(), obstacle)),
            }
        }
        let (refused, skipped): (Vec<_>, _) =
            obstacles.into_iter().partition(|(secret, _)| self.selector.names(secret));
        if !refused.is_empty() {
            return Err(CaptureError::Refused(refused));
        }

        let mut plan =
            CapturePlan { edits: Vec::with_capacity(taken.len()), skipped, warnings: Vec::new() };
        let released = self.blocks.guards().collect();
        for (secret, key) in taken.iter().zip(self.keys(&taken, &released)?) {
            let reference = &secret.reference;
            let before = match self.stored_env.entries.of(reference) {
                Some(entry) => self.stored_env.of(entry),
                None => self.stored_env.undeclared(key.clone()),
            };
            let mut entry = (before.entry.clone())
                .unwrap_or_else(|| Entry::new(reference.clone(), key.clone()));
            let may_be_in_state = before.entry.is_some() || released.contains_key(reference);
            let mut warnings = declare(&mut entry, secret, self.config);
            // The Terraform that wrote such a Secret is this repository's.
            warnings.retain(|warning| {
                !(may_be_in_state
                    && matches!(warning, CaptureWarning::Owner(owner) if owner.is_terraform()))
            });
            let after = StoredSecret { key, entry: Some(entry), values: Some(secret.data.clone()) };
            if before.entry != after.entry {
                plan.warnings
                    .extend(warnings.into_iter().map(|warning| (reference.clone(), warning)));
            }
            plan.edits.push(SecretEdit {
                secret: reference.clone(),
                before,
                after,
                may_be_in_state,
            });
        }
        Ok(plan)
    }

    fn obstacle(&self, secret: &Secret) -> Option<SkipReason> {
        let declared = self.stored_env.entries.of(&secret.reference);
        if declared.is_some_and(|entry| !entry.adopt) && !self.selector.names(&secret.reference) {
            return Some(SkipReason::Declared);
        }
        // A rule that depends on the path above the keys is met when the file is written.
        let is_exempt =
            |key: &&SecretKeyName| self.rule.encrypts([]) && !self.rule.encrypts([key.as_str()]);
        let in_clear = || {
            Some(SkipReason::WouldBeClear(
                secret.data.keys().find(is_exempt)?.clone(),
                self.rule.to_string(),
            ))
        };
        skip_reason(secret, declared, self.config, self.include_owned).or_else(in_clear)
    }

    /// The key of each Secret: the declared one, the one asked for, the one that it had before
    /// it was released, its name, or `namespace/name` where the name is not its alone.
    fn keys(
        &self,
        secrets: &[&Secret],
        released: &HashMap<SecretRef, &Instance>,
    ) -> Result<Vec<ResourceKey>, CaptureError> {
        let entries = &self.stored_env.entries;

        let former: HashSet<_> = self.blocks.former_keys().collect();
        let mut bearers: HashMap<&SecretName, usize> = HashMap::new();
        for secret in secrets {
            *bearers.entry(&secret.reference.name).or_default() += 1;
        }

        let key_of = |secret: &SecretRef| {
            if let Some(key) = entries.of(secret).map(Entry::key) {
                return match self.key {
                    Some(asked) if *asked != key => {
                        Err(CaptureError::HasKey { secret: secret.clone(), key })
                    }
                    _ => Ok(key),
                };
            }
            let is_unused = |key: &ResourceKey| entries.with_key(key.as_str()).is_none();
            let name = ResourceKey::from(&secret.name);
            let owns_name =
                bearers[&secret.name] == 1 && is_unused(&name) && !former.contains(&name);
            let key = (self.key.cloned())
                .or_else(|| {
                    released.get(secret).map(|address| address.key.clone()).filter(is_unused)
                })
                .unwrap_or_else(|| if owns_name { name } else { secret.into() });
            if is_unused(&key) {
                Ok(key)
            } else {
                Err(CaptureError::KeyTaken { secret: secret.clone(), key })
            }
        };
        secrets.iter().map(|secret| key_of(&secret.reference)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn keys(secrets: &[&str], stored_env: &StoredEnvironment, blocks: &Blocks) -> Vec<String> {
        let secrets = secrets.iter().map(|reference| {
            let mut secret = Secret::example(json!({}));
            secret.reference = reference.parse().unwrap();
            (secret.reference.clone(), secret)
        });
        let (selector, config) = (&Selector::default(), &Config::default());
        let capture = Capture {
            selector,
            key: None,
            include_owned: false,
            rule: &Rule::default(),
            config,
            stored_env,
            blocks,
        };
        let plan = capture.plan(&secrets.collect()).unwrap();
        plan.edits.iter().map(|edit| edit.after.key.to_string()).collect()
    }

    #[test]
    fn a_shared_name_gets_its_namespace_and_a_declared_key_stays() {
        let (mut stored_env, blocks) = (StoredEnvironment::default(), Blocks::default());
        assert_eq!(keys(&["a/db", "a/web", "b/db"], &stored_env, &blocks), ["a/db", "web", "b/db"]);
        stored_env.entries.push(Entry::example("adopt: true")).unwrap();
        assert_eq!(keys(&["app/db", "b/db"], &stored_env, &blocks), ["db", "b/db"]);
        assert_eq!(keys(&["b/db"], &stored_env, &blocks), ["b/db"]);
    }

    #[test]
    fn a_released_secret_keeps_its_key_from_others() {
        let (stored_env, mut blocks) = (StoredEnvironment::default(), Blocks::default());
        let address = Instance::parse(r#"kubernetes_secret.this["db"]"#).unwrap();
        blocks.guard(&"a/old".parse().unwrap(), &address).unwrap();
        assert_eq!(keys(&["a/old", "b/db"], &stored_env, &blocks), ["db", "b/db"]);
    }
}
