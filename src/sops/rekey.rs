//! Putting a file under other recipients or another data key.

use super::decrypted::Located;
use super::{DecryptedFile, Error, WrappedDataKey, metadata};
use crate::threads::map_all;

impl DecryptedFile {
    /// This file's data key and wrapped keys.
    pub fn wrapped_data_key(&self) -> WrappedDataKey {
        WrappedDataKey { key: self.key.clone(), wrapping: self.encrypted.metadata.wrapping.clone() }
    }

    /// The text of this file under `lock`. The values keep their ciphertext unless the data key
    /// is another. Then they are all encrypted anew, and so are the comments.
    pub fn rekey(&self, lock: &WrappedDataKey) -> Result<String, Error> {
        let mut swaps = Vec::new();
        if lock.key != self.key {
            let comments = self.all_comments();
            let encrypted = map_all(self.sealed(&comments), |Located { span, value }| {
                Ok(self.swap(span, lock.key.seal(&value)?))
            });
            swaps = encrypted.into_iter().collect::<Result<_, Error>>()?;
        }
        let map = metadata::node(self.document()).ok_or(Error::NotSops)?;
        Ok(self.rewrite(lock.wrapping.edits_to(map)?, swaps, &lock.key, self.mac())?.into_text())
    }
}
