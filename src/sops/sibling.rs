//! A new file for the readers of an existing one.

use super::{Content, CreationRule, Error, METADATA_KEY, OpenFile, Rule};
use crate::yaml::{self, Path};

impl OpenFile {
    /// The text of a new file that holds `content`, a map, under this file's data key and wrapped
    /// keys, so that making it needs no key service. Whatever this file's rule is, every value is
    /// encrypted, except below the top-level key `clear_key`. The MAC covers those too.
    pub fn sibling(&self, content: &Content, clear_key: Option<&str>) -> Result<String, Error> {
        let names = match content {
            Content::Map(entries) if entries.iter().all(|(name, _)| name != METADATA_KEY) => {
                entries.iter().map(|(name, _)| name.as_str())
            }
            _ => {
                return Err(Error::Reserved {
                    path: Path::keys([METADATA_KEY]),
                });
            }
        };
        let encrypted_keys =
            clear_key.map(|clear_key| names.filter(move |&name| name != clear_key));
        let rule = CreationRule {
            audience: self.encrypted.audience(),
            rule: Rule::encrypting(encrypted_keys).ok_or(yaml::Error::TooManyNodes)?,
            mac_only_encrypted: false,
            indent: 2,
        };
        Self::empty(self.lock(), &rule)?.filled_with(content)
    }
}
