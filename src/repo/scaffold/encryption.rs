//! Plans the encrypted part of a new repository: a key, the rule for it, and the values file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::model::{EnvName, TerraformKeys};
use crate::repo::{
    Error, Scaffold, SopsRules, ValuesFile, map_at, own_values_edit, stage_merge_attributes,
    terraform_keys_edit,
};
use crate::sops::{
    Content, CreationRule, DecryptedFile, KeyGroups, Keyring, NewKey, OwnKey, Recipient,
    RuleChanges, ValueEdit,
};
use crate::yaml;

impl Scaffold<'_> {
    /// Gives `env` a values file of its own, unless the one that it would share is for `recipients`.
    /// An environment that has values there already stays: `false` says so.
    pub fn separate_values(&mut self, env: &EnvName, recipients: &str) -> Result<bool, Error> {
        let layout = &self.config.layout;
        let file = ValuesFile::read(self.root, layout, &layout.values(env))?;
        if !file.exists() {
            return Ok(true);
        }
        let file = file.parse()?;
        if is_for(&file.key_groups(), recipients) {
            return Ok(true);
        }
        let section = map_at(&layout.values(env), file.document(), &layout.values_keys(env))?;
        if section.is_some() || layout.shared_values() != Some(&layout.values(env)) {
            return Ok(false);
        }
        let path = layout.new_values_file(env);
        self.config.layout.give_own_values(env, &path)?;
        self.settings.push(own_values_edit(env, &path));
        stage_merge_attributes(self.root, &self.config.layout, &mut self.transaction)?;
        Ok(true)
    }

    /// Adds whichever is missing of the values files and their rules in `.sops.yaml`. A new rule is
    /// for `recipients`, else for the user's age key, else for a new key, which is returned.
    /// It stores the `keys` of new units, and puts those that are stored already in their place.
    pub fn add_encryption(
        &mut self,
        environments: &[EnvName],
        recipients: Option<&str>,
        keys: &mut BTreeMap<EnvName, TerraformKeys>,
        keyring: &Keyring,
    ) -> Result<Option<NewKey>, Error> {
        let layout = self.config.layout.clone();
        let (mut new_key, mut all_rules) = (None, BTreeMap::new());
        for (path, environments) in layout.values_files(environments) {
            let found = SopsRules::read(self.root, &path)?;
            let rules = all_rules.entry(found.path().to_owned()).or_insert(found);
            rules.values = self.root.path().join(&path);
            let (model, pattern) = (rules.values.clone(), layout.encrypted_regex());
            let own_rule = |age| RuleChanges { age, encrypted_regex: Some(&pattern) };
            let values = ValuesFile::read(self.root, &layout, &path)?;
            if values.exists() {
                if rules.rule()?.is_none()
                    && let Some(recipients) = age_recipients(&values.parse()?.key_groups())
                {
                    rules.add_own_rule(
                        &model,
                        RuleChanges { age: Some(&recipients), ..own_rule(None) },
                    )?;
                }
                if environments.iter().any(|env| keys.contains_key(env)) {
                    self.add_keys(&path, &environments, keys, keyring)?;
                }
                continue;
            }
            let sections = Vec::from_iter(environments.iter().map(|env| layout.values_keys(env)));
            let needs_own_rule = self.needs_own_rule;
            let suits = |rule: &CreationRule| {
                !needs_own_rule
                    && sections
                        .iter()
                        .all(|keys| rule.rule.encrypts(keys.iter().map(String::as_str)))
            };
            let rule = match (rules.rule()?, recipients) {
                (Some(rule), None) if suits(&rule) => rule,
                (None, None) => {
                    let own = self.own_recipient(keyring, &mut new_key)?;
                    rules.add_own_rule(&model, RuleChanges { age: Some(&own), ..own_rule(None) })?
                }
                (Some(rule), Some(recipients))
                    if suits(&rule)
                        && layout.shared_values() == Some(&path)
                        && is_for(&rule.key_groups, recipients) =>
                {
                    rule
                }
                (_, recipients) => rules.add_own_rule(&model, own_rule(recipients))?,
            };
            let empty =
                environments.iter().zip(&sections).map(|(env, section)| match keys.get(env) {
                    Some(keys) => terraform_keys_edit(&yaml::Path::keys(section), keys),
                    None => ValueEdit::Set(yaml::Path::keys(section), Content::Map(Vec::new())),
                });
            let text = DecryptedFile::create(&rule, keyring)
                .and_then(|file| file.apply(&Vec::from_iter(empty)));
            if let Some(text) = text.map_err(Error::sops(&path))? {
                self.add(&self.root.observe(&path)?, text, "the encrypted values");
            }
        }
        for rules in all_rules.values() {
            if rules.stage(&mut self.transaction) {
                self.note(rules.path(), "who may read the values");
            }
        }
        Ok(new_key)
    }

    fn add_keys(
        &mut self,
        path: &Path,
        environments: &[EnvName],
        keys: &mut BTreeMap<EnvName, TerraformKeys>,
        keyring: &Keyring,
    ) -> Result<(), Error> {
        let layout = self.config.layout.clone();
        let values = ValuesFile::read(self.root, &layout, path)?.decrypt(keyring)?;
        let mut edits = Vec::new();
        for (env, keys) in keys.iter_mut().filter(|(env, _)| environments.contains(env)) {
            // A state may have outlived its unit's folder, and would be lost with its passphrase.
            keys.prefer(TerraformKeys::of(&values.stored(env)?));
            edits.push(terraform_keys_edit(&yaml::Path::keys(layout.values_keys(env)), keys));
        }
        if let Some(text) = values.sops.apply(&edits).map_err(Error::sops(path))? {
            self.add(&values.file, text, "gets the keys that protect the state");
        }
        Ok(())
    }

    fn own_recipient(
        &mut self,
        keyring: &Keyring,
        new_key: &mut Option<NewKey>,
    ) -> Result<String, Error> {
        if let Some(key) = new_key {
            return Ok(key.recipient.clone());
        }
        match keyring.own_key().map_err(Error::NoOwnKey)? {
            OwnKey::Found(recipient) => Ok(recipient),
            OwnKey::New(key) => {
                self.transaction.write_private(&self.root.observe(&key.path)?, key.file_text());
                self.note(&key.path, "a new age key");
                Ok(new_key.insert(key).recipient.clone())
            }
        }
    }
}

/// A file's recipients as a rule's `age` field, if that can say all of them.
fn age_recipients(key_groups: &KeyGroups) -> Option<String> {
    let [group] = key_groups.groups.as_slice() else {
        return None;
    };
    let age = group.iter().map(|recipient| match recipient {
        Recipient::Age(..) => Some(recipient.to_string()),
        _ => None,
    });
    Some(age.collect::<Option<Vec<_>>>()?.join(","))
}

/// Whether these are exactly the age `recipients`, which commas separate.
fn is_for(key_groups: &KeyGroups, recipients: &str) -> bool {
    let set = |list: &str| {
        BTreeSet::from_iter(list.split(',').map(|recipient| recipient.parse::<Recipient>().ok()))
    };
    age_recipients(key_groups).is_some_and(|known| set(&known) == set(recipients))
}
