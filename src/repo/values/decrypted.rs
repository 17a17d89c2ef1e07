//! Reads Secrets' values out of the decrypted values file, and writes edits into it.

use std::fmt::Display;
use std::str::FromStr;

use crate::model::{
    ANNOTATIONS_KEY, Base64Value, Bindings, EnvName, ResourceKey, SecretBytes, SecretData,
    SecretEdit, StoredValues, TERRAFORM_KEYS, TerraformKeys, annotations_name,
};
use crate::repo::{Error, Layout, RepoFile, map_at};
use crate::sops::{Content, DecryptedFile, ValueEdit};
use crate::yaml::{Node, Path};

/// The values file, decrypted and with its MAC verified.
pub struct DecryptedValues<'a> {
    pub file: RepoFile,
    pub sops: DecryptedFile,
    pub(in crate::repo) layout: &'a Layout,
}

/// What becomes of the values under a resource key that an edit gives up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldValues {
    /// They stay, so that the file suits the inventory both before and after the edit.
    Keep,
    Remove,
}

impl DecryptedValues<'_> {
    /// An environment's values. As in Terraform, a null counts as absent.
    pub fn stored(&self, env: &EnvName) -> Result<StoredValues, Error> {
        let secrets = self.section(env)?.into_iter().flat_map(|map| map.entries());
        (secrets.filter(|(_, data)| !data.is_null()))
            .map(|(key, data)| Ok((self.parse_key(key)?, self.data(data)?)))
            .collect()
    }

    /// The values under one resource key, without reading those of any other.
    pub fn of(&self, env: &EnvName, key: &str) -> Result<Option<SecretData>, Error> {
        let data = self.section(env)?.and_then(|map| map.get(key)).filter(|data| !data.is_null());
        data.map(|data| self.data(data)).transpose()
    }

    /// The file in clear, without the parts of other environments than `env`.
    pub fn clear_yaml_for(&self, env: &EnvName, environments: &Bindings) -> SecretBytes {
        self.sops.to_clear_yaml_without(&self.other_environments(env, environments))
    }

    /// The keys beside that of `env` under which other environments have their parts.
    pub(super) fn other_environments(&self, env: &EnvName, known: &Bindings) -> Vec<Node<'_>> {
        let path = self.layout.values_path();
        let Some(level) = path.iter().position(|key| key.contains("{env}")) else {
            return Vec::new();
        };
        let [above, below] = [&path[..level], &path[level + 1..]]
            .map(|keys| Vec::from_iter(keys.iter().map(String::as_str)));
        let is_environment = |name: &str, part: Node<'_>| {
            above == ["environments"]
                || part.at(&below).is_some()
                || known.keys().any(|other| other.fill(&path[level]) == name)
        };
        let parts = self.sops.document().root().and_then(|root| root.at(&above));
        let others = parts.into_iter().flat_map(Node::entries).filter(|(key, part)| {
            key.text().is_some_and(|name| {
                name != env.fill(&path[level]) && name != "sops" && is_environment(name, *part)
            })
        });
        others.map(|(key, _)| key).collect()
    }

    fn section(&self, env: &EnvName) -> Result<Option<Node<'_>>, Error> {
        map_at(&self.file.path, self.sops.document(), &self.layout.values_keys(env))
    }

    fn data(&self, map: Node<'_>) -> Result<SecretData, Error> {
        let path = &self.file.path;
        if !map.is_map() {
            return Err(Error::at(path, map, "a Secret's values must be a map of keys to base64"));
        }
        let mut data = SecretData::new();
        for (key, node) in map.entries().filter(|(_, node)| !node.is_null()) {
            let Some(plain) = self.sops.plaintext(node) else {
                return Err(Error::at(path, node, "a value must be base64 text"));
            };
            data.insert(self.parse_key(key)?, Base64Value::from_text(plain.bytes));
        }
        Ok(data)
    }

    fn parse_key<T: FromStr<Err: Display>>(&self, key: Node<'_>) -> Result<T, Error> {
        let name = key.text().unwrap_or_default().parse();
        name.map_err(|error| Error::at(&self.file.path, key, error))
    }

    /// The text of a new sops file with `content`, which this file's recipients can read.
    pub fn encrypt_alike(&self, content: &Content) -> Result<String, Error> {
        self.sops.new_file_with_same_key(content).map_err(Error::sops(&self.file.path))
    }

    /// The text after `edits`, or `None` if they change no value.
    pub(in crate::repo) fn text_after(
        &self,
        env: &EnvName,
        edits: &[SecretEdit],
        keys: Option<&TerraformKeys>,
        old_values: OldValues,
    ) -> Result<Option<String>, Error> {
        let section = Path::keys(self.layout.values_keys(env));
        let at = |key: &ResourceKey| section.key(key.as_str());
        let mut value_edits = Vec::from_iter(keys.map(|keys| terraform_keys_edit(&section, keys)));
        for SecretEdit { before, after, secret, .. } in edits {
            let annotations = section.key(ANNOTATIONS_KEY).key(annotations_name(secret));
            match &after.annotations {
                _ if before.annotations == after.annotations => {}
                Some(json) => value_edits
                    .push(ValueEdit::Set(annotations, Content::Text(json.text().clone()))),
                None if old_values == OldValues::Remove => {
                    value_edits.push(ValueEdit::Remove(annotations))
                }
                None => {}
            }

            let (same_key, same_values) = (before.key == after.key, before.values == after.values);
            let gives_up_key = before.values.is_some() && (!same_key || after.values.is_none());
            if gives_up_key && old_values == OldValues::Remove {
                if same_values {
                    value_edits.push(ValueEdit::Rename(at(&before.key), after.key.to_string()));
                    continue;
                }
                value_edits.push(ValueEdit::Remove(at(&before.key)));
            }
            if !(same_key && same_values)
                && let Some(data) = &after.values
            {
                value_edits.push(ValueEdit::Set(at(&after.key), content_of(data)));
            }
        }
        if value_edits.is_empty() {
            return Ok(None);
        }
        self.sops.apply(&value_edits).map_err(Error::sops(&self.file.path))
    }
}

/// The edit that stores `keys` in an environment's `section` of the file.
pub fn terraform_keys_edit(section: &Path, keys: &TerraformKeys) -> ValueEdit {
    let path = section.key(TERRAFORM_KEYS);
    if keys.0.is_empty() {
        ValueEdit::Remove(path)
    } else {
        ValueEdit::Set(path, content_of(&keys.0))
    }
}

fn content_of(data: &SecretData) -> Content {
    Content::Map(
        data.iter()
            .map(|(key, value)| (key.to_string(), Content::Text(value.text().clone())))
            .collect(),
    )
}
