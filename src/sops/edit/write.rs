//! The one place where the new text of a sops file is made, and read back before anyone gets it.

use crate::sops::cipher::DataKey;
use crate::sops::mac::Mac;
use crate::sops::{DecryptedFile, EncryptedFile, Error, METADATA_KEY, metadata};
use crate::yaml::{Edit, Replacement, SpliceOptions};

impl DecryptedFile {
    /// This file after `edits` and `replacements`, as it reads back: parsed, decrypted with `key`,
    /// and checked against `mac`. The caller computes `mac` from the values that it means the file
    /// to hold, so a splice that loses, moves or garbles a value fails here.
    pub(super) fn rewrite(
        &self,
        edits: Vec<Edit>,
        replacements: Vec<Replacement>,
        key: &DataKey,
        mac: Mac,
    ) -> Result<Self, Error> {
        let text = self.splice(edits, replacements, key, mac)?;
        let read_back = EncryptedFile::parse(text).and_then(|file| file.decrypt_with(key.clone()));
        read_back.map_err(|error| match self.encrypted.rule() {
            // When an entry is removed, a marker comment above it passes to the next entry.
            rule if rule.reads_comments() => Error::WouldMoveComment { rule: rule.to_string() },
            _ => Error::ReadBack(Box::new(error)),
        })
    }

    fn splice(
        &self,
        mut edits: Vec<Edit>,
        replacements: Vec<Replacement>,
        key: &DataKey,
        mac: Mac,
    ) -> Result<String, Error> {
        let document = self.document();
        edits.extend(metadata::mac_edits(document, mac.encrypt(key)?));
        let options = SpliceOptions { replacements, last_key: Some(METADATA_KEY) };
        let text = document.apply_with(&edits, options)?;
        if document.roots().nth(1).is_some() { metadata::repeat(text) } else { Ok(text) }
    }

    pub(super) fn into_text(self) -> String {
        self.encrypted.document.into_text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sops::{Content, Keyring, SopsConfig, ValueEdit};
    use crate::yaml::Path;

    const CONFIG: &str =
        "creation_rules: [age: age1s6ezh4mjfajxvm3ezx2n7q4jr62lqzxml9lac8tyu4tv6g7es9eslds7hg]";

    #[test]
    fn a_text_that_does_not_read_back_is_never_returned() {
        let config = SopsConfig::parse(CONFIG.to_owned(), "/.sops.yaml".as_ref()).unwrap();
        let rule = config.rule_for("/file".as_ref()).unwrap();
        let empty = DecryptedFile::create(&rule, &Keyring::from_vars([("PATH", "")])).unwrap();
        let path = Path::keys(["a"]);
        let set = ValueEdit::Set(path.clone(), Content::Text("x".to_owned().into()));
        let file = empty.edited(&[set]).unwrap().unwrap();
        let span = file.document().root().unwrap().get("a").unwrap().span();
        let failure =
            |edits, replacements| match file.rewrite(edits, replacements, &file.key, file.mac()) {
                Ok(_) => None,
                Err(Error::ReadBack(cause)) => Some(*cause),
                Err(other) => panic!("{other}"),
            };

        assert!(failure(vec![], vec![]).is_none());
        let lost = failure(vec![Edit::Remove(path.clone())], vec![]);
        assert!(matches!(lost, Some(Error::MacMismatch)));
        let moved = failure(vec![Edit::Rename(path, "b".to_owned())], vec![]);
        assert!(matches!(moved, Some(Error::Undecryptable { .. })));
        let garbled = failure(vec![], vec![Replacement { span, text: "[".to_owned() }]);
        assert!(matches!(garbled, Some(Error::Yaml(_))));
    }
}
