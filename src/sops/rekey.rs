//! Putting a file under other recipients or another data key.

use std::ops::Range;

use super::cipher::{Kind, Unsealed};
use super::decrypted::Comment;
use super::{DecryptedFile, Error, WrappedDataKey, metadata};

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
            let (spans, values) = self.sealed(&comments);
            let tokens = lock.key.seal_all(&values)?;
            swaps.extend(spans.into_iter().zip(tokens).map(|(span, token)| self.swap(span, token)));
        }
        let map = metadata::node(self.document()).ok_or(Error::NotSops)?;
        self.rewrite(lock.wrapping.edits_to(map)?, swaps, &[], &lock.key, || self.mac())
    }

    pub(super) fn all_comments(&self) -> Vec<Comment<'_>> {
        self.comments(0..self.document().text().len()).collect()
    }

    /// Where each encrypted value and each of `comments` is, and what it holds.
    pub(super) fn sealed<'a>(
        &'a self,
        comments: &'a [Comment<'_>],
    ) -> (Vec<Range<usize>>, Vec<Unsealed<'a>>) {
        let leaves =
            self.leaves.all.iter().filter(|leaf| leaf.is_encrypted && !leaf.plain.is_empty());
        let values = leaves.filter_map(|leaf| {
            let path = self.leaves.path(leaf).into();
            Some((leaf.span.clone(), Unsealed { plain: self.bytes(leaf), kind: leaf.kind?, path }))
        });
        let comments = comments.iter().map(|Comment { span, path, plain }| {
            (
                span.clone(),
                Unsealed { plain: plain.expose(), kind: Kind::Comment, path: (*path).into() },
            )
        });
        values.chain(comments).unzip()
    }
}
