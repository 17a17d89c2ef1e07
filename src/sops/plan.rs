//! A planned change, and the making of the new text from it.

use std::mem::take;
use std::ops::Range;

use super::cipher::Unsealed;
use super::decrypted::Swap;
use super::mac::Mac;
use super::{DecryptedFile, Error};
use crate::yaml::Edit;

/// In the MAC, these `nodes` give way to these entries of [`Plan::written`].
pub(super) struct Patch {
    pub nodes: Range<usize>,
    pub written: Range<usize>,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub edits: Vec<Edit>,
    /// What is to be encrypted into each room of the edits, by its number.
    pub blanks: Vec<Unsealed<'a>>,
    pub swaps: Vec<Swap>,
    pub patches: Vec<Patch>,
    pub written: Vec<&'a [u8]>,
}

impl Plan<'_> {
    pub fn is_needed(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn carry_out(mut self, file: &DecryptedFile) -> Result<String, Error> {
        // Additions at one place keep their order: the innermost map's were planned first.
        self.patches.sort_by_key(|patch| (patch.nodes.start, patch.nodes.end));
        let (edits, swaps) = (take(&mut self.edits), take(&mut self.swaps));
        file.rewrite(edits, swaps, &self.blanks, &file.key, || self.mac(file))
    }

    /// Hashes the values of the edited file, without reading that file.
    fn mac(&self, file: &DecryptedFile) -> Mac {
        let first = self.patches.first().map(|patch| file.leaves.among(patch.nodes.clone()));
        let mut next = first.map_or(file.leaves.all.len(), |replaced| replaced.start);
        let mut mac = file.mac_before(next);
        for patch in &self.patches {
            let replaced = file.leaves.among(patch.nodes.clone());
            file.hash(next..replaced.start, &mut mac);
            self.written[patch.written.clone()].iter().for_each(|plain| mac.update(plain));
            next = replaced.end;
        }
        file.hash(next..file.leaves.all.len(), &mut mac);
        mac
    }
}
