//! A new file for the readers of an existing one.

use super::{Content, CreationRule, Error, METADATA_KEY, OpenFile, Rule};
use crate::yaml::Path;

impl OpenFile {
    /// The text of a new file that holds `content`, a map, under this file's data key and wrapped
    /// keys, so that making it needs no key service. Every value is encrypted, whatever this
    /// file's rule is.
    pub fn sibling(&self, content: &Content) -> Result<String, Error> {
        if !matches!(content, Content::Map(entries) if entries.iter().all(|(name, _)| name != METADATA_KEY))
        {
            return Err(Error::Reserved { path: Path::keys([METADATA_KEY]) });
        }
        let rule = CreationRule {
            audience: self.encrypted.audience(),
            rule: Rule::everything(),
            mac_only_encrypted: false,
            indent: 2,
        };
        Self::empty(self.lock(), &rule)?.filled_with(content)
    }
}
