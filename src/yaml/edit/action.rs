//! What a batch of edits does to each node: the instructions that the splicer follows.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::yaml::render::ValueRef;
use crate::yaml::table::Id;

/// New text for a range of bytes. Nothing checks that it is valid there.
pub struct Replacement {
    pub span: Range<usize>,
    pub text: String,
}

#[derive(Default)]
pub struct SpliceOptions<'a> {
    /// In any order.
    pub replacements: Vec<Replacement>,
    /// A top-level key that stays last: new top-level keys go before it.
    pub last_key: Option<&'a str>,
}

pub(super) enum Action<'a> {
    Keep,
    Remove,
    Replace(ValueRef<'a>),
    Enter(ChildActions<'a>),
}

#[derive(Default)]
pub(super) struct ChildActions<'a> {
    /// By the id of a list's item, or of a key's value.
    pub actions: BTreeMap<Id, Action<'a>>,
    /// The new names of keys, by the id of the key.
    pub names: BTreeMap<Id, &'a str>,
    /// New items, which have no key, or new entries.
    pub added: Vec<(Option<&'a str>, ValueRef<'a>)>,
}
