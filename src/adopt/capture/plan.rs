//! Decides which of the selected Secrets a capture takes, and under which resource keys.

use std::collections::{BTreeSet, HashSet};

use miette::Diagnostic;

use super::skip_reason::{check_module, check_owner};
use crate::adopt::{
    CaptureWarning, ExpectsPlainText, KeyChooser, Operation, Selector, SkipReason,
    annotations_to_encrypt, declare, pending_changes, require_decoding, take_keys,
};
use crate::model::{
    DOCKER_CONFIG_TYPE, Entry, Feature, Histories, ResourceKey, Secret, SecretEdit, SecretHistory,
    SecretKeyName, SecretRef, Secrets, StoredEnvironment, StoredSecret,
};
use crate::sops::Rule;
use crate::terraform::{Blocks, Decoding, IgnoresInventory, Unit};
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
    #[error("--only needs a Secret that is adopted already, and {0} is not")]
    NotAdopted(SecretRef),
    #[error("{secret} has no key `{key}`, stored or live")]
    NoSuchKey { secret: SecretRef, key: SecretKeyName },
    #[error(transparent)]
    #[diagnostic(transparent)]
    PlainText(#[from] ExpectsPlainText),
    #[error(transparent)]
    #[diagnostic(transparent)]
    IgnoresInventory(#[from] IgnoresInventory),
}

#[derive(Debug, Default)]
pub struct CapturePlan {
    /// One for each Secret that is taken, changed or not.
    pub edits: Vec<SecretEdit>,
    /// A Secret of which only some keys are taken is here too, for the others.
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
    /// Whether the user has agreed to annotations with free text in the inventory.
    pub copies_annotations: bool,

    /// Whether the user chose every Secret, as in the picker, even if the selector names none.
    pub is_chosen: bool,
    /// If not empty, only these keys are taken from the cluster.
    pub only_keys: &'a [SecretKeyName],
    pub stored: &'a StoredEnvironment,
    pub histories: &'a Histories,
    /// The values file's rule for what is encrypted.
    pub rule: &'a Rule,
    /// The keys that lead to the environment's values in that file.
    pub values_keys: &'a [String],
    /// The generated blocks, which reserve former keys.
    pub blocks: &'a Blocks,
    /// `None` if the environment has no unit yet.
    pub unit: Option<&'a Unit>,
}

impl Capture<'_> {
    /// For each of `secrets`, the key that it would be stored under, or why it cannot be taken.
    /// `scan` shows the same answers.
    pub fn decide<'s>(
        &self,
        secrets: &'s Secrets,
    ) -> Vec<(&'s Secret, Result<ResourceKey, SkipReason>)> {
        let suits_unit = (self.require_inventory().map_err(SkipReason::IgnoresInventory))
            .and(self.require_decoding().map_err(SkipReason::PlainText));
        let (released, guarded) = (self.blocks.released_secrets(), self.guarded());
        let checked =
            map_all(secrets.values(), |secret| (secret, self.check(secret, &released, &guarded)));
        let candidates = checked.iter().filter(|(_, checked)| checked.is_ok());
        let keys = KeyChooser::new(
            &self.stored.entries,
            self.blocks,
            self.key,
            candidates.map(|(secret, _)| &secret.reference),
        );
        let decide = |secret: &Secret, checked: Result<(), SkipReason>| {
            checked.and(suits_unit.clone())?;
            let key = keys.key_of(&secret.reference).map_err(SkipReason::Key)?;
            self.require_encrypted(secret, &key).map(|()| key)
        };
        checked.iter().map(|(secret, checked)| (*secret, decide(secret, checked.clone()))).collect()
    }

    pub fn plan(&self, secrets: &Secrets) -> Result<CapturePlan, CaptureError> {
        self.require_inventory()?;
        self.require_decoding()?;
        if self.key.is_some() && secrets.len() > 1 {
            return Err(CaptureError::KeyForMany(secrets.len()));
        }
        let guarded = self.guarded();
        let (mut plan, mut refused) = (CapturePlan::default(), Vec::new());
        for (secret, decision) in self.decide(secrets) {
            let name = secret.reference.clone();
            match decision {
                Ok(key) if self.key.is_some_and(|asked| *asked != key) => {
                    return Err(CaptureError::HasKey { secret: name, key });
                }
                Ok(key) => self.take(secret, key, guarded.contains(&name), &mut plan)?,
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

    fn require_inventory(&self) -> Result<(), IgnoresInventory> {
        self.unit.map_or(Ok(()), Unit::require_inventory)
    }

    fn require_decoding(&self) -> Result<(), ExpectsPlainText> {
        require_decoding(self.stored, self.unit.map_or(Decoding::Unknown, Unit::decoding))
    }

    /// The Secrets that have no entry any more, and that the state may still hold.
    fn guarded(&self) -> HashSet<SecretRef> {
        self.blocks.guards().map(|(secret, _)| secret).collect()
    }

    /// Whether a new entry for `secret` gets `type: dockerconfigjson`. A module of the user's may
    /// have no other way to give a registry Secret its Kubernetes type.
    fn needs_registry_type(&self, secret: &Secret) -> bool {
        let module = &self.stored.module;
        secret.secret_type.as_str() == DOCKER_CONFIG_TYPE
            && !module.is_sadopt()
            && (module.supports(Feature::Dockerconfigjson)
                || self.unit.is_some_and(Unit::sets_registry_type))
    }

    fn new_entry(&self, secret: &Secret, key: ResourceKey) -> Entry {
        let mut entry = Entry::new(secret.reference.clone(), key);
        if self.needs_registry_type(secret) {
            entry.source = Some("dockerconfigjson".to_owned());
        }
        entry
    }

    /// A Secret is only skipped if the user did not ask for it, and others may still be taken.
    fn stops_capture(&self, secret: &SecretRef, why: &SkipReason) -> bool {
        let all_would_be_clear = matches!(why, SkipReason::WouldBeClear { .. })
            && !self.rule.encrypts(self.values_keys.iter().map(String::as_str));
        self.key.is_some() || self.selector.names(secret) || all_would_be_clear
    }

    fn is_named(&self, secret: &SecretRef) -> bool {
        self.is_chosen || self.selector.names(secret)
    }

    /// Whether the Secret was given up on purpose. Rolling a capture back leaves a guard too, but
    /// only returns to the time before it.
    fn is_released(&self, secret: &SecretRef, released: &BTreeSet<SecretRef>) -> bool {
        let mut backups =
            self.histories.get(secret).into_iter().flat_map(|history| &history.backups);
        let last_edit =
            backups.find(|backup| backup.edit.as_ref().is_some_and(SecretEdit::is_change));
        let rollback =
            Operation::Rollback { writes_to_cluster: false, skips_later_work: false }.command();
        released.contains(secret) && last_edit.is_none_or(|backup| backup.command != rollback)
    }

    fn check(
        &self,
        secret: &Secret,
        released: &BTreeSet<SecretRef>,
        guarded: &HashSet<SecretRef>,
    ) -> Result<(), SkipReason> {
        let declared = self.stored.entries.of(&secret.reference);
        if declared.is_some_and(|entry| !entry.adopt) && !self.selector.names(&secret.reference) {
            return Err(SkipReason::Declared);
        }
        if declared.is_none()
            && !self.is_named(&secret.reference)
            && self.is_released(&secret.reference, released)
        {
            return Err(SkipReason::Released);
        }
        let name = &secret.reference;
        let may_be_in_state = declared.is_some() || guarded.contains(name);
        if let Some(unit) = self.unit.filter(|_| declared.is_none()) {
            if let Some(address) = unit.other_resource_of(name) {
                return Err(SkipReason::InUnit(address));
            }
            let is_insisted_on = self.include_owned && self.selector.names(name);
            if unit.has_unnamed_secrets()
                && !(may_be_in_state || is_insisted_on)
                && secret.metadata.terraform_manager().is_some_and(|manager| manager.wrote_data)
            {
                return Err(SkipReason::MayBeInUnit);
            }
        }
        let overrules_owner = self.include_owned || declared.is_some_and(|entry| entry.adopt);
        check_owner(secret, overrules_owner, may_be_in_state)?;
        let new = self.needs_registry_type(secret).then(|| self.new_entry(secret, name.into()));
        check_module(secret, declared.or(new.as_ref()), &self.stored.module)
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

    /// The edit for a Secret of which only some keys are taken. `None` if it is taken whole.
    fn take_in_part(
        &self,
        secret: &Secret,
        plan: &mut CapturePlan,
    ) -> Result<Option<SecretEdit>, CaptureError> {
        let name = &secret.reference;
        let adopted = self.stored.entries.of(name).filter(|entry| entry.adopt);
        let Some((entry, old)) =
            adopted.and_then(|entry| Some((entry, self.stored.values_of(entry)?)))
        else {
            return if self.only_keys.is_empty() {
                Ok(None)
            } else {
                Err(CaptureError::NotAdopted(name.clone()))
            };
        };
        let is_absent =
            |key: &&SecretKeyName| !old.contains_key(*key) && !secret.data.contains_key(*key);
        if let Some(key) = self.only_keys.iter().find(is_absent) {
            return Err(CaptureError::NoSuchKey { secret: name.clone(), key: key.clone() });
        }
        let mut pending = Vec::new();
        if !self.is_named(name) {
            pending = pending_changes(
                self.stored,
                entry,
                secret,
                self.histories.get(name).unwrap_or(&SecretHistory::default()),
            );
        }
        if pending.is_empty() && self.only_keys.is_empty() {
            return Ok(None);
        }
        let takes = |key: &SecretKeyName| {
            (self.only_keys.is_empty() || self.only_keys.contains(key))
                && pending.iter().all(|drift| drift.difference.key() != Some(key))
        };
        let mut edit = self.stored.start_edit(entry);
        edit.after.values = Some(take_keys(old, &secret.data, takes));
        if !pending.is_empty() {
            plan.skipped.push((name.clone(), SkipReason::Pending(pending)));
        }
        Ok(Some(edit))
    }

    fn take(
        &self,
        secret: &Secret,
        key: ResourceKey,
        was_released: bool,
        plan: &mut CapturePlan,
    ) -> Result<(), CaptureError> {
        if let Some(edit) = self.take_in_part(secret, plan)? {
            plan.edits.push(edit);
            return Ok(());
        }
        let name = &secret.reference;
        let (before, mut entry) = match self.stored.entries.of(name) {
            Some(entry) => (self.stored.declared(entry), entry.clone()),
            None => (self.stored.undeclared(key.clone()), self.new_entry(secret, key.clone())),
        };
        let may_be_in_state = before.entry.is_some() || was_released;
        let mut warnings =
            declare(&mut entry, secret, &self.stored.module, self.copies_annotations);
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
        let annotations =
            annotations_to_encrypt(secret, &entry).filter(|_| self.stored.module.is_sadopt());
        let after = StoredSecret {
            key,
            entry: Some(entry),
            values: Some(secret.data.clone()),
            annotations,
        };
        plan.edits.push(SecretEdit { secret: name.clone(), before, after, may_be_in_state });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;
    use crate::terraform::Instance;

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
            copies_annotations: false,
            is_chosen: false,
            only_keys: &[],
            histories: &Histories::new(),
            stored: &environment(declared, Module::default()),
            rule: &Rule::default(),
            values_keys: &[],
            blocks,
            unit: None,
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
        assert_eq!(decided(&["a/old", "b/db"], "", &[], &blocks), ["it was released", "b/db"]);
    }

    #[test]
    fn a_value_that_sops_would_leave_in_clear_is_not_taken() {
        let decided = decided(&["a/db"], "dsn_unencrypted=v", &[], &Blocks::default());
        assert!(decided[0].ends_with("would leave `dsn_unencrypted` in clear"), "{decided:?}");
    }
}
