//! Plans the encrypted part of a new repository: a key, the rule for it, and the values file.

use crate::model::EnvName;
use crate::repo::{Error, Scaffold, SopsRules, ValuesFile, YamlFile};
use crate::sops::{
    Content, CreationRule, DecryptedFile, EncryptedFile, Keyring, NewKey, OwnKey, Recipient,
    ValueEdit,
};
use crate::yaml::{Edit, Value};
use crate::{sops, yaml};

const NEW_RULES: &str = "creation_rules: []\nstores:\n  yaml:\n    indent: 2\n";

impl Scaffold<'_> {
    /// Adds whichever is missing of the rule in `.sops.yaml` and the values file. A new rule is
    /// for `recipient`, else for the user's age key, else for a new key, which is returned.
    pub fn add_encryption(
        &mut self,
        environments: &[EnvName],
        recipient: Option<&str>,
        keyring: &Keyring,
    ) -> Result<Option<NewKey>, Error> {
        let layout = self.config.layout.clone();
        let (file, values) =
            (self.root.observe(layout.values())?, ValuesFile::read(self.root, &layout)?);
        let rule = match values.creation_rule() {
            Err(sops::Error::NoConfig { .. } | sops::Error::NoCreationRule { .. }) => None,
            rule => Some(rule.map_err(Error::sops(&file.path))?),
        };
        if values.exists() {
            if rule.is_none()
                && let Some(recipients) = age_recipients(&values.parse()?)
            {
                self.add_rule(&recipients)?;
            }
            return Ok(None);
        }

        let mut new_key = None;
        let rule = match (rule, recipient) {
            (Some(rule), _) => rule,
            (None, Some(recipient)) => self.add_rule(recipient)?,
            (None, None) => match keyring.own_key().map_err(Error::NoOwnKey)? {
                OwnKey::Found(recipient) => self.add_rule(&recipient)?,
                OwnKey::New(key) => {
                    let key = new_key.insert(key);
                    self.transaction.write_private(&self.root.observe(&key.path)?, key.file_text());
                    self.note(&key.path, "a new age key");
                    self.add_rule(&key.recipient)?
                }
            },
        };
        let paths =
            Vec::from_iter(environments.iter().map(|env| self.config.layout.values_keys(env)));
        if !paths.iter().all(|keys| rule.rule.encrypts(keys.iter().map(String::as_str))) {
            return Err(Error::RuleLeavesClear(file.path));
        }
        let empty = paths
            .iter()
            .map(|keys| ValueEdit::Set(yaml::Path::keys(keys), Content::Map(Vec::new())));
        let text = DecryptedFile::create(&rule, keyring)
            .and_then(|file| file.apply(&Vec::from_iter(empty)));
        if let Some(text) = text.map_err(Error::sops(&file.path))? {
            self.add(&file, text, "the encrypted values");
        }
        Ok(new_key)
    }

    fn add_rule(&mut self, recipients: &str) -> Result<CreationRule, Error> {
        let (root, values) = (self.root.path(), self.config.layout.values());
        // A new .sops.yaml would hide the rules of one further up, so that one gets the rule.
        let path = SopsRules::locate(self.root, &self.config.layout)
            .unwrap_or_else(|| root.join(sops::CONFIG_FILE));
        let rules_file = YamlFile::read(self.root, self.root.relative(&path), NEW_RULES)?;
        let file = root.join(values);
        let seen_as =
            path.parent().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(values);
        let mut rule =
            vec![("path_regex", format!("(^|/){}$", regex::escape(&seen_as.to_string_lossy())))];
        // Without a rule of its own, sops leaves keys that end in `_unencrypted` in clear.
        let section = self.config.layout.values_section();
        rule.push((
            "encrypted_regex",
            section.map_or(".*".to_owned(), |key| format!("^{}$", regex::escape(key))),
        ));
        rule.push(("age", recipients.to_owned()));
        let rule = Value::map(rule.into_iter().map(|(field, text)| (field, Value::Str(text))));

        let append = Edit::Append(yaml::Path::keys(["creation_rules"]), rule);
        let text = rules_file.edited(&[append])?.unwrap_or_default();
        let rules = sops::SopsConfig::parse(text.clone(), &path);
        let rule = rules.and_then(|rules| rules.rule_for(&file));
        self.add(&rules_file.file, text, "who may read the values");
        rule.map_err(Error::sops(sops::CONFIG_FILE))
    }
}

/// A file's recipients as a rule's `age` field, if that can say all of them.
fn age_recipients(file: &EncryptedFile) -> Option<String> {
    let key_groups = file.key_groups();
    let [group] = key_groups.groups.as_slice() else {
        return None;
    };
    let age = group.iter().map(|recipient| match recipient {
        Recipient::Age(recipient) => Some(recipient.as_str()),
        _ => None,
    });
    Some(age.collect::<Option<Vec<_>>>()?.join(","))
}
