//! A planned change, and the making of the new text from it.

use std::ops::Range;
use std::thread;

use super::cipher::Unsealed;
use super::mac::Mac;
use super::open::Swap;
use super::{Error, OpenFile};
use crate::yaml::{Edit, Value};

/// In the MAC, these `nodes` give way to these entries of [`Plan::written`].
pub(super) struct Patch {
    pub nodes: Range<usize>,
    pub written: Range<usize>,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub edits: Vec<Edit>,
    /// What is to be encrypted into each empty string of the edits, in their order.
    pub blanks: Vec<Unsealed<'a>>,
    pub swaps: Vec<Swap>,
    pub patches: Vec<Patch>,
    pub written: Vec<&'a [u8]>,
}

impl Plan<'_> {
    pub fn is_needed(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn carry_out(mut self, file: &OpenFile) -> Result<String, Error> {
        // Additions at one place keep their order: the innermost map's were planned first.
        self.patches
            .sort_by_key(|patch| (patch.nodes.start, patch.nodes.end));
        let mut mac = Mac::new(file.encrypted.metadata.mac_only_encrypted);
        let tokens = thread::scope(|threads| {
            threads.spawn(|| self.hash(file, &mut mac));
            file.key.seal_all(&self.blanks)
        });
        let mut tokens = tokens?.into_iter();
        for edit in &mut self.edits {
            if let Edit::Set(_, value) = edit {
                fill(value, &mut tokens);
            }
        }
        file.rewrite(self.edits, self.swaps, mac, &file.key)
    }

    /// Hashes the values of the edited file, without reading that file.
    fn hash(&self, file: &OpenFile, mac: &mut Mac) {
        let mut next = 0;
        for patch in &self.patches {
            let replaced = file.leaves.among(patch.nodes.clone());
            file.hash(next..replaced.start, mac);
            self.written[patch.written.clone()]
                .iter()
                .for_each(|plain| mac.update(plain));
            next = replaced.end;
        }
        file.hash(next..file.leaves.all.len(), mac);
    }
}

fn fill(value: &mut Value, tokens: &mut impl Iterator<Item = String>) {
    match value {
        Value::Str(text) if text.is_empty() => *text = tokens.next().unwrap_or_default(),
        Value::Map(entries) => entries
            .iter_mut()
            .for_each(|(_, value)| fill(value, tokens)),
        _ => {}
    }
}
