//! The sops-encrypted values file.

use std::collections::HashMap;

use crate::model::{Base64Value, EnvName, ResourceKey, SecretData, SecretEdit};
use crate::repo::Repository;
use crate::repo::config::Config;
use crate::repo::error::Error;
use crate::repo::files::root::RepoFile;
use crate::sops;
use crate::sops::{Content, DecryptedFile, EncryptedFile, Keyring, ValueEdit};
use crate::yaml::{Node, Path};

/// The values file, decrypted and with its MAC verified.
pub struct Values<'a> {
    pub source: RepoFile,
    pub file: DecryptedFile,
    config: &'a Config,
}

impl Repository {
    /// The values file, if it exists.
    pub fn values(&self, keyring: &Keyring) -> Result<Option<Values<'_>>, Error> {
        let (source, text) = self.root.read(&self.config.values)?;
        let file = text.map(|text| EncryptedFile::parse(text)?.decrypt(keyring));
        let file = file.transpose().map_err(Error::sops(&source.path))?;
        let config = &self.config;
        Ok(file.map(|file| Values { source, file, config }))
    }

    /// The values file, or the empty one that `.sops.yaml` describes.
    pub fn values_or_new(&self, keyring: &Keyring) -> Result<Values<'_>, Error> {
        if let Some(values) = self.values(keyring)? {
            return Ok(values);
        }
        let path = self.root.path().join(&self.config.values);
        let create = || {
            let rules = sops::SopsConfig::find(path.parent().unwrap_or(self.root.path()))?;
            DecryptedFile::create(&rules.rule_for(&path)?, keyring)
        };
        Ok(Values {
            file: create().map_err(Error::sops(&self.config.values))?,
            source: RepoFile::absent(self.config.values.clone()),
            config: &self.config,
        })
    }
}

impl Values<'_> {
    /// An environment's values by resource key. Terraform takes a null for an absent entry.
    pub fn stored(&self, env: &EnvName) -> Result<HashMap<ResourceKey, SecretData>, Error> {
        let map = self.source.map_at(self.file.document(), &self.config.values_keys(env))?;
        let secrets = map.into_iter().flat_map(|map| map.entries());
        (secrets.filter(|(_, data)| !data.is_null()))
            .map(|(key, data)| Ok((self.name(key)?, self.data(data)?)))
            .collect()
    }

    /// The values under one resource key, without reading those of any other.
    pub fn of(&self, env: &EnvName, key: &str) -> Result<Option<SecretData>, Error> {
        let map = self.source.map_at(self.file.document(), &self.config.values_keys(env))?;
        let data = map.and_then(|map| map.get(key)).filter(|data| !data.is_null());
        data.map(|data| self.data(data)).transpose()
    }

    fn data(&self, map: Node<'_>) -> Result<SecretData, Error> {
        if !map.is_map() {
            return Err(self
                .source
                .fault(map, "a Secret's values must be a map of keys to base64"));
        }
        let value = |node| {
            let plain = self.file.plaintext(node);
            let plain =
                plain.ok_or_else(|| self.source.fault(node, "a value must be base64 text"))?;
            Ok::<_, Error>(Base64Value::from_text(plain.bytes))
        };
        (map.entries().filter(|(_, node)| !node.is_null()))
            .map(|(key, node)| Ok((self.name(key)?, value(node)?)))
            .collect()
    }

    fn name<T: std::str::FromStr<Err: std::fmt::Display>>(
        &self,
        key: Node<'_>,
    ) -> Result<T, Error> {
        let name = key.text().unwrap_or_default().parse();
        name.map_err(|error| self.source.fault(key, error))
    }

    /// The text after `revisions`, or `None` if they change no value. With `keep_old`, nothing is
    /// taken away, so the text suits the inventory both before and after them.
    pub(crate) fn revised(
        &self,
        env: &EnvName,
        edits: &[SecretEdit],
        keep_old: bool,
    ) -> Result<Option<String>, Error> {
        let secrets = Path::keys(self.config.values_keys(env));
        let at = |key: &ResourceKey| secrets.key(key.as_str());
        let mut changes = Vec::new();
        for SecretEdit { before, after, .. } in edits {
            let same_key = before.key == after.key;
            let is_rename = !same_key && before.values.is_some() && before.values == after.values;
            if is_rename && !keep_old {
                changes.push(ValueEdit::Rename(at(&before.key), after.key.to_string()));
                continue;
            }
            if before.values.is_some() && !(same_key && after.values.is_some()) && !keep_old {
                changes.push(ValueEdit::Remove(at(&before.key)));
            }
            if let Some(data) = &after.values
                && !(same_key && before.values == after.values)
            {
                let values = data
                    .iter()
                    .map(|(key, value)| (key.to_string(), Content::Text(value.text().clone())));
                changes.push(ValueEdit::Set(at(&after.key), Content::Map(values.collect())));
            }
        }
        if changes.is_empty() {
            return Ok(None);
        }
        self.file.apply(&changes).map_err(Error::sops(&self.source.path))
    }
}
