//! A new file for the readers of an existing one.

use super::{Content, CreationRule, DecryptedFile, Error, METADATA_KEY, Rule};
use crate::yaml::Path;

impl DecryptedFile {
    /// The text of a new file that holds `content`, a map, under this file's data key and wrapped
    /// keys, so that making it needs no key service. Every value is encrypted, whatever this
    /// file's rule is.
    pub fn sibling(&self, content: &Content) -> Result<String, Error> {
        if !matches!(content, Content::Map(entries) if entries.iter().all(|(name, _)| name != METADATA_KEY))
        {
            return Err(Error::Reserved { path: Path::keys([METADATA_KEY]) });
        }
        let rule = CreationRule {
            key_groups: self.encrypted.key_groups(),
            rule: Rule::everything(),
            mac_only_encrypted: false,
            indent: 2,
        };
        Self::empty(self.wrapped_data_key(), &rule)?.filled_with(content)
    }
}
