//! Putting a file under other recipients or another data key.

use super::mac::Mac;
use super::open::{Sealed, Swap};
use super::{Error, Lock, OpenFile, metadata};

impl OpenFile {
    /// This file's data key and wrapped keys.
    pub fn lock(&self) -> Lock {
        Lock {
            key: self.key.clone(),
            wrapping: self.encrypted.metadata.wrapping.clone(),
        }
    }

    /// The text of this file under `lock`. The values keep their ciphertext unless the data key
    /// is another. Then they are all encrypted anew, and so are the comments.
    pub fn relock(&self, lock: &Lock) -> Result<String, Error> {
        let mut mac = Mac::new(self.encrypted.metadata.mac_only_encrypted);
        self.hash(0..self.leaves.all.len(), &mut mac);
        let mut sealer = lock.key.sealer();
        let reseal = |sealed: Sealed<'_>| -> Result<Swap, Error> {
            Ok(self.swap(
                sealed.span,
                &sealer.seal(sealed.plain.expose(), sealed.kind, sealed.path)?,
            ))
        };
        let swaps = if lock.key == self.key {
            Vec::new()
        } else {
            self.sealed().map(reseal).collect::<Result<_, _>>()?
        };
        let map = metadata::node(self.document()).ok_or(Error::NotSops)?;
        let edits = lock.wrapping.edits_to(map)?;
        self.rewrite(edits, swaps, mac, &lock.key)
    }

    /// Everything that the data key encrypts, but the MAC.
    pub(super) fn sealed(&self) -> impl Iterator<Item = Sealed<'_>> {
        let leaves = self
            .leaves
            .all
            .iter()
            .filter(|leaf| leaf.is_encrypted && !leaf.plain.is_empty());
        let values = leaves.filter_map(|leaf| {
            let plain = self.plain.share(self.bytes(leaf));
            Some(Sealed {
                span: leaf.span.clone(),
                path: self.leaves.path(leaf),
                kind: leaf.kind?,
                plain,
            })
        });
        values.chain(self.comments(0..self.document().text().len()))
    }
}
