//! What parsing finds: a flat table with the kind and the offsets of every node.

use std::collections::HashMap;
use std::ops::Range;

/// How a scalar is written, which decides whether it can be anything but a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Bare: its type depends on its text.
    Plain,
    /// In quotes, or tagged as a string.
    Quoted,
    /// Below a `|` or `>`.
    Block,
}

/// The place of a node in the table. Nodes are numbered in the order in which they are written.
pub(super) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeKind {
    /// The range is in the text, or in [`Table::unescaped`] if the value is not written verbatim.
    Scalar {
        style: Style,
        verbatim: bool,
        from: u32,
        to: u32,
    },
    Map {
        flow: bool,
    },
    List {
        flow: bool,
    },
    Alias {
        target: u32,
    },
}

/// One node. In `key: &anchor value`, the value's `lead` is at the colon, its `open` is after the
/// anchor, and `start..end` is the word. A tag counts as part of the content.
#[derive(Clone, Copy)]
pub(super) struct NodeRecord {
    pub kind: NodeKind,
    /// Where the node's `-`, `?` or `:` is or, without one, where the node begins.
    pub lead: u32,
    pub open: u32,
    pub start: u32,
    pub end: u32,
    /// The first node that is not inside this one.
    pub next: u32,
}

impl NodeRecord {
    pub fn lead(self) -> usize {
        self.lead as usize
    }

    pub fn open(self) -> usize {
        self.open as usize
    }

    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.end as usize
    }

    pub fn next(self) -> Id {
        self.next as Id
    }

    pub fn is_flow(self) -> bool {
        matches!(self.kind, NodeKind::Map { flow: true } | NodeKind::List { flow: true })
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind, NodeKind::Map { flow: false } | NodeKind::List { flow: false })
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub records: Vec<NodeRecord>,
    pub roots: Vec<Id>,
    pub unescaped: String,
    pub comments: Vec<Range<usize>>,
    /// The keys of each large map, sorted, so that a look-up does not scan them.
    pub sorted_keys: HashMap<Id, Vec<Id>>,
    /// For each map with a `<<` key, that key.
    pub merge_keys: HashMap<Id, Id>,
    /// For each node that aliases refer to, the last of them.
    pub last_alias: HashMap<Id, Id>,
    /// Each repeated key, after the key that it repeats.
    pub duplicates: Vec<(Id, Id)>,
    /// Conflict markers are valid YAML inside a flow collection or a quoted string.
    pub may_hide_markers: bool,
}

impl Table {
    /// The nodes directly inside `id`. In a map, keys and values alternate.
    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        let end = self.records[id].next();
        let inside = move |child: Id| (child < end).then_some(child);
        std::iter::successors(inside(id + 1), move |&child| inside(self.records[child].next()))
    }

    /// The node that `id` stands for: itself, unless it is an alias.
    pub fn resolve(&self, id: Id) -> Id {
        match self.records[id].kind {
            NodeKind::Alias { target } => target as Id,
            _ => id,
        }
    }

    pub fn scalar<'a>(&'a self, text: &'a str, id: Id) -> Option<&'a str> {
        let NodeKind::Scalar { verbatim, from, to, .. } = self.records[self.resolve(id)].kind
        else {
            return None;
        };
        let buffer = if verbatim { text } else { &self.unescaped };
        buffer.get(from as usize..to as usize)
    }
}
