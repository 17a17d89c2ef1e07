//! A new file for the readers of an existing one.

use std::thread;

use super::cipher::{Kind, Sealer};
use super::mac::Mac;
use super::metadata::Metadata;
use super::rule::Scope;
use super::{Content, Error, METADATA_KEY, OpenFile, Rule};
use crate::yaml::{Path, Value};

impl OpenFile {
    /// The text of a new file that holds `content`, a map, under this file's data key and wrapped
    /// keys, so that making it needs no key service. Whatever this file's rule is, every value is
    /// encrypted, except below the top-level key `clear_key`. The MAC covers those too.
    pub fn sibling(&self, content: &Content, clear_key: Option<&str>) -> Result<String, Error> {
        let reserved = || Error::Reserved {
            path: Path::keys([METADATA_KEY]),
        };
        let Content::Map(entries) = content else {
            return Err(reserved());
        };
        let names = entries.iter().map(|(name, _)| name.as_str());
        if names.clone().any(|name| name == METADATA_KEY) {
            return Err(reserved());
        }
        let encrypted_keys =
            clear_key.map(|clear_key| names.filter(move |&name| name != clear_key));
        let rule = Rule::encrypting(encrypted_keys).ok_or(crate::yaml::Error::TooManyNodes)?;

        let mut mac = Mac::new(false);
        let mut fields = thread::scope(|threads| {
            threads.spawn(|| hash(content, &mut mac));
            seal_entries(entries, &mut Vec::new(), rule.top(), &mut self.key.sealer())
        })?;
        let wrapping = self.encrypted.metadata.wrapping.clone();
        fields.push(
            Metadata {
                wrapping,
                rule,
                mac_only_encrypted: false,
                stamp: mac.stamp(&self.key)?,
            }
            .into_entry(),
        );
        Ok(Value::Map(fields).to_yaml())
    }
}

fn hash(content: &Content, mac: &mut Mac) {
    match content {
        Content::Text(text) => mac.update(text.expose()),
        Content::Map(entries) => entries.iter().for_each(|(_, content)| hash(content, mac)),
    }
}

fn seal_entries<'a>(
    entries: &'a [(String, Content)],
    keys: &mut Vec<&'a str>,
    scope: Scope<'_>,
    sealer: &mut Sealer<'_>,
) -> Result<Vec<(String, Value)>, Error> {
    let mut sealed = Vec::with_capacity(entries.len() + 1);
    for (name, content) in entries {
        keys.push(name);
        let scope = scope.below(name);
        let value = match content {
            Content::Map(entries) => Value::Map(seal_entries(entries, keys, scope, sealer)?),
            Content::Text(text) => match std::str::from_utf8(text.expose()) {
                Err(_) => {
                    return Err(Error::NotText {
                        path: Path::keys(keys.iter()),
                    });
                }
                Ok(text) if !scope.is_encrypted() => text.into(),
                Ok(text) => sealer
                    .seal(text.as_bytes(), Kind::Str, &(keys.join(":") + ":"))?
                    .into(),
            },
        };
        sealed.push((name.clone(), value));
        keys.pop();
    }
    Ok(sealed)
}
