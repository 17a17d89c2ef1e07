//! Decides which of the selected Secrets a capture takes, and under which resource keys.

use std::collections::{HashMap, HashSet};

use miette::Diagnostic;

use crate::adopt::{
    CaptureWarning, ExpectsPlainText, KeyError, Selector, SkipReason, check_secret, declare,
    require_decoding, require_free_key,
};
use crate::model::{
    Entries, Entry, ResourceKey, Secret, SecretEdit, SecretKeyName, SecretName, SecretRef, Secrets,
    StoredEnvironment, StoredSecret,
};
use crate::sops::Rule;
use crate::terraform::{Blocks, Decoding, Instance};
use crate::threads::map_all;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum CaptureError {
    #[error("{reasons}")]
    Refused {
        reasons: String,
        #[help]
        hints: Option<String>,
    },
    #[error("--key names one Secret's key, and {0} Secrets are selected")]
    KeyForMany(usize),
    #[error("{secret} has the key `{key}` already")]
    #[diagnostic(help("`sadopt mv` changes it"))]
    HasKey { secret: SecretRef, key: ResourceKey },
    #[error(transparent)]
    #[diagnostic(transparent)]
    PlainText(#[from] ExpectsPlainText),
}

#[derive(Debug, Default)]
pub struct CapturePlan {
    /// One for each Secret that is taken, changed or not.
    pub edits: Vec<SecretEdit>,
    pub skipped: Vec<(SecretRef, SkipReason)>,
    pub warnings: Vec<(SecretRef, CaptureWarning)>,
}

/// A request to capture, and the repository that it meets.
pub struct Capture<'a> {
    /// A named Secret that cannot be taken stops the capture. Others are skipped.
    pub selector: &'a Selector,
    /// The resource key that the user asked for.
    pub key: Option<&'a ResourceKey>,
    /// Whether to take Secrets that a controller owns.
    pub include_owned: bool,
    pub stored: &'a StoredEnvironment,
    /// The values file's rule for what is encrypted.
    pub rule: &'a Rule,
    /// The keys that lead to the environment's values in that file.
    pub values_keys: &'a [String],
    /// The generated blocks, which reserve former keys.
    pub blocks: &'a Blocks,
    pub decoding: Decoding,
}

impl Capture<'_> {
    /// For each of `secrets`, the key that it would be stored under, or why it cannot be taken.
    /// `scan` shows the same answers.
    pub fn decide<'s>(
        &self,
        secrets: &'s Secrets,
    ) -> Vec<(&'s Secret, Result<ResourceKey, SkipReason>)> {
        let decodes = require_decoding(self.stored, self.decoding).map_err(SkipReason::PlainText);
        let checked = map_all(secrets.values(), |secret| (secret, self.check(secret)));
        let candidates = checked.iter().filter(|(_, checked)| checked.is_ok());
        let keys = KeyChooser::new(self, candidates.map(|(secret, _)| &secret.reference));
        let decide = |secret: &Secret, checked: Result<(), SkipReason>| {
            checked.and(decodes.clone())?;
            let key = keys.key_of(&secret.reference).map_err(SkipReason::Key)?;
            self.require_encrypted(secret, &key).map(|()| key)
        };
        checked.iter().map(|(secret, checked)| (*secret, decide(secret, checked.clone()))).collect()
    }

    pub fn plan(&self, secrets: &Secrets) -> Result<CapturePlan, CaptureError> {
        require_decoding(self.stored, self.decoding)?;
        if self.key.is_some() && secrets.len() > 1 {
            return Err(CaptureError::KeyForMany(secrets.len()));
        }
        let released: HashSet<_> = self.blocks.guards().map(|(secret, _)| secret).collect();
        let (mut plan, mut refused) = (CapturePlan::default(), Vec::new());
        for (secret, decision) in self.decide(secrets) {
            let name = secret.reference.clone();
            match decision {
                Ok(key) if self.key.is_some_and(|asked| *asked != key) => {
                    return Err(CaptureError::HasKey { secret: name, key });
                }
                Ok(key) => self.take(secret, key, released.contains(&name), &mut plan),
                Err(why) if self.stops_capture(&name, &why) => refused.push((name, why)),
                Err(why) => plan.skipped.push((name, why)),
            }
        }
        if refused.is_empty() {
            return Ok(plan);
        }
        let reasons = refused.iter().map(|(secret, why)| format!("cannot capture {secret}: {why}"));
        let hints = refused.iter().filter_map(|(_, why)| Some(format!("{}\n", why.help()?)));
        Err(CaptureError::Refused {
            reasons: Vec::from_iter(reasons).join("\n"),
            hints: Some(hints.collect()),
        })
    }

    /// A Secret is only skipped if the user did not ask for it, and others may still be taken.
    fn stops_capture(&self, secret: &SecretRef, why: &SkipReason) -> bool {
        let all_would_be_clear = matches!(why, SkipReason::WouldBeClear { .. })
            && !self.rule.encrypts(self.values_keys.iter().map(String::as_str));
        self.key.is_some() || self.selector.names(secret) || all_would_be_clear
    }

    fn check(&self, secret: &Secret) -> Result<(), SkipReason> {
        let declared = self.stored.entries.of(&secret.reference);
        if declared.is_some_and(|entry| !entry.adopt) && !self.selector.names(&secret.reference) {
            return Err(SkipReason::Declared);
        }
        check_secret(secret, declared, &self.stored.module, self.include_owned)
    }

    fn require_encrypted(
        &self,
        secret: &Secret,
        resource_key: &ResourceKey,
    ) -> Result<(), SkipReason> {
        let above = self.values_keys.iter().map(String::as_str).chain([resource_key.as_str()]);
        let is_clear =
            |key: &&SecretKeyName| !self.rule.encrypts(above.clone().chain([key.as_str()]));
        // Under a rule that goes by comments, only writing the file shows what is encrypted.
        match secret.data.keys().find(is_clear) {
            Some(key) if !self.rule.reads_comments() => {
                Err(SkipReason::WouldBeClear { key: key.clone(), rule: self.rule.to_string() })
            }
            _ => Ok(()),
        }
    }

    fn take(&self, secret: &Secret, key: ResourceKey, was_released: bool, plan: &mut CapturePlan) {
        let name = &secret.reference;
        let (before, mut entry) = match self.stored.entries.of(name) {
            Some(entry) => (self.stored.declared(entry), entry.clone()),
            None => (self.stored.undeclared(key.clone()), Entry::new(name.clone(), key.clone())),
        };
        let may_be_in_state = before.entry.is_some() || was_released;
        let mut warnings = declare(&mut entry, secret, &self.stored.module);
        // If the Secret may be in our own state, Terraform as its field manager is us, so do not
        // warn of another owner.
        if may_be_in_state {
            warnings.retain(
                |warning| !matches!(warning, CaptureWarning::Owner(owner) if owner.is_terraform()),
            );
        }
        if before.entry.as_ref() != Some(&entry) {
            plan.warnings.extend(warnings.into_iter().map(|warning| (name.clone(), warning)));
        }
        let after = StoredSecret { key, entry: Some(entry), values: Some(secret.data.clone()) };
        plan.edits.push(SecretEdit { secret: name.clone(), before, after, may_be_in_state });
    }
}

/// Chooses the resource keys of the Secrets that one capture takes.
struct KeyChooser<'a> {
    entries: &'a Entries,
    asked: Option<&'a ResourceKey>,
    /// The last address of each released Secret.
    released: HashMap<SecretRef, &'a Instance>,
    /// Keys under which the state may still hold a Secret that was moved or released.
    former_keys: HashSet<&'a ResourceKey>,
    secrets_by_name: HashMap<&'a SecretName, usize>,
}

impl<'a> KeyChooser<'a> {
    fn new(capture: &Capture<'a>, secrets: impl Iterator<Item = &'a SecretRef>) -> Self {
        let mut secrets_by_name = HashMap::new();
        secrets.for_each(|secret| *secrets_by_name.entry(&secret.name).or_default() += 1);
        Self {
            entries: &capture.stored.entries,
            asked: capture.key,
            released: capture.blocks.guards().collect(),
            former_keys: capture.blocks.former_keys().collect(),
            secrets_by_name,
        }
    }

    /// The first that applies: the declared key, the one asked for, the one from before a release,
    /// the Secret's name if no other Secret has a claim to it, and `namespace/name`.
    fn key_of(&self, secret: &SecretRef) -> Result<ResourceKey, KeyError> {
        if let Some(entry) = self.entries.of(secret) {
            return Ok(entry.key());
        }
        let is_free = |key: &ResourceKey| require_free_key(self.entries, secret, key).is_ok();
        let name = ResourceKey::from(&secret.name);
        let key = if let Some(asked) = self.asked {
            asked.clone()
        } else if let Some(address) = self.released.get(secret)
            && is_free(&address.key)
        {
            address.key.clone()
        } else if self.secrets_by_name[&secret.name] == 1
            && !self.former_keys.contains(&name)
            && is_free(&name)
        {
            name
        } else {
            secret.into()
        };
        require_free_key(self.entries, secret, &key).map(|()| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;

    /// The key or the reason for each of `secrets`, which all have the data `values`.
    fn decided(
        secrets: &[&str],
        values: &str,
        declared: &[StoredSecret],
        blocks: &Blocks,
    ) -> Vec<String> {
        let secrets = secrets.iter().map(|name| {
            let mut secret = live(values);
            secret.reference = name.parse().unwrap();
            secret
        });
        let capture = Capture {
            selector: &Selector::default(),
            key: None,
            include_owned: false,
            stored: &environment(declared, Module::default()),
            rule: &Rule::default(),
            values_keys: &[],
            blocks,
            decoding: Decoding::Decodes,
        };
        let secrets = crate::model::by_reference(secrets.collect());
        let decisions = capture.decide(&secrets).into_iter();
        decisions
            .map(|(_, key)| key.map_or_else(|why| why.to_string(), |key| key.to_string()))
            .collect()
    }

    #[test]
    fn a_shared_name_gets_its_namespace_and_a_declared_key_stays() {
        let (declared, blocks) = ([stored(entry("adopt: true"), "k=v")], Blocks::default());
        assert_eq!(decided(&["a/db", "a/web", "b/db"], "", &[], &blocks), ["a/db", "web", "b/db"]);
        assert_eq!(decided(&["app/db", "b/db"], "", &declared, &blocks), ["db", "b/db"]);
        assert_eq!(decided(&["b/db"], "", &declared, &blocks), ["b/db"]);
    }

    #[test]
    fn a_released_secret_keeps_its_key_from_others() {
        let mut blocks = Blocks::default();
        let address = Instance::parse(r#"kubernetes_secret.this["db"]"#).unwrap();
        blocks.guard(&"a/old".parse().unwrap(), &address).unwrap();
        assert_eq!(decided(&["a/old", "b/db"], "", &[], &blocks), ["db", "b/db"]);
    }

    #[test]
    fn a_value_that_sops_would_leave_in_clear_is_not_taken() {
        let decided = decided(&["a/db"], "dsn_unencrypted=v", &[], &Blocks::default());
        assert!(decided[0].ends_with("would leave `dsn_unencrypted` in clear"), "{decided:?}");
    }
}
