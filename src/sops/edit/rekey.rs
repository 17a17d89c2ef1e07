//! Putting a file under other recipients or another data key.

use crate::sops::decrypted::LocatedValue;
use crate::sops::{DecryptedFile, Error, WrappedDataKey, metadata};
use crate::threads::map_all;

impl DecryptedFile {
    pub fn wrapped_data_key(&self) -> WrappedDataKey {
        WrappedDataKey {
            key: self.key.clone(),
            master_keys: self.encrypted.metadata.master_keys.clone(),
        }
    }

    /// This file's text under `wrapped_key`. The values keep their ciphertext unless the data key
    /// is another. Then they are all encrypted anew, and so are the comments.
    pub fn rekey(&self, wrapped_key: &WrappedDataKey) -> Result<String, Error> {
        let mut replacements = Vec::new();
        if wrapped_key.key != self.key {
            let comments = self.all_comments();
            let encrypted =
                map_all(self.encrypted_values(&comments), |LocatedValue { span, value }| {
                    Ok(self.replacement(span, wrapped_key.key.encrypt(&value)?))
                });
            replacements = encrypted.into_iter().collect::<Result<_, Error>>()?;
        }
        let map = metadata::node(self.document()).ok_or(Error::NotSops)?;
        Ok(self
            .rewrite(
                wrapped_key.master_keys.edits_to(map)?,
                replacements,
                &wrapped_key.key,
                self.mac(),
            )?
            .into_text())
    }
}
