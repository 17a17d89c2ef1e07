//! A parsed text: the text itself, and a flat table of its nodes.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::lines::Lines;
use super::{Error, Node, Position, Style, parse};

/// The place of a node in the table. Nodes are numbered in the order in which they are written.
pub(super) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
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
pub(super) struct Slot {
    pub kind: Kind,
    /// Where the node's `-`, `?` or `:` is or, without one, where the node begins.
    pub lead: u32,
    pub open: u32,
    pub start: u32,
    pub end: u32,
    /// The first node that is not inside this one.
    pub next: u32,
}

impl Slot {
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
        matches!(self.kind, Kind::Map { flow: true } | Kind::List { flow: true })
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind, Kind::Map { flow: false } | Kind::List { flow: false })
    }
}

/// What parsing learns about a text.
#[derive(Default)]
pub(super) struct Table {
    pub slots: Vec<Slot>,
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
        let end = self.slots[id].next();
        let inside = move |child: Id| (child < end).then_some(child);
        std::iter::successors(inside(id + 1), move |&child| inside(self.slots[child].next()))
    }

    /// The node that `id` stands for: itself, unless it is an alias.
    pub fn resolve(&self, id: Id) -> Id {
        match self.slots[id].kind {
            Kind::Alias { target } => target as Id,
            _ => id,
        }
    }

    pub fn scalar<'a>(&'a self, text: &'a str, id: Id) -> Option<&'a str> {
        let Kind::Scalar { verbatim, from, to, .. } = self.slots[self.resolve(id)].kind else {
            return None;
        };
        let buffer = if verbatim { text } else { &self.unescaped };
        buffer.get(from as usize..to as usize)
    }
}

/// YAML's own limit for a key that has no `?` before it.
const MAX_YAML_KEY_CHARS: usize = 1024;
/// The parser buffers the tokens of this much text, so JSON needs a limit too.
const MAX_JSON_KEY_CHARS: usize = 256 << 10;

/// A YAML text of any number of documents, with the place of every node.
pub struct Document {
    text: String,
    pub(super) table: Table,
    line_starts: OnceLock<Vec<usize>>,
}

impl Document {
    /// Parses `text`. A repeated key is an error.
    pub fn parse(text: String) -> Result<Self, Error> {
        let document = Self::parse_with_duplicates(text)?;
        let duplicate = document.duplicate_keys().next();
        duplicate.map_or(Ok(document), Err)
    }

    /// Parses `text`, and leaves repeated keys for [`Self::duplicate_keys`] to report.
    pub fn parse_with_duplicates(text: String) -> Result<Self, Error> {
        Self::parse_within(text, MAX_YAML_KEY_CHARS)
    }

    /// Parses JSON, in which a key may be repeated, and may be longer than YAML allows.
    pub(crate) fn parse_json(text: String) -> Result<Self, Error> {
        Self::parse_within(text, MAX_JSON_KEY_CHARS)
    }

    fn parse_within(text: String, max_key_chars: usize) -> Result<Self, Error> {
        let table = parse::table(&text, max_key_chars)?;
        Ok(Self { text, table, line_starts: OnceLock::new() })
    }

    /// An [`Error::DuplicateKey`] for each repeated key, in the order of the text.
    pub fn duplicate_keys(&self) -> impl Iterator<Item = Error> + '_ {
        let position = |key: Id| self.position(self.table.slots[key].start());
        self.table.duplicates.iter().map(move |&(first, repeat)| Error::DuplicateKey {
            position: position(repeat),
            first: position(first),
        })
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The whole text, without a copy.
    pub fn into_text(self) -> String {
        self.text
    }

    /// The top node of the first document. A text with only comments has none.
    pub fn root(&self) -> Option<Node<'_>> {
        self.roots().next()
    }

    /// The top node of each document.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.table.roots.iter().map(|&id| Node::new(self, id))
    }

    /// The bytes of each comment that starts within `span`, without its `#`.
    pub fn comments(&self, span: Range<usize>) -> &[Range<usize>] {
        let all = &self.table.comments;
        let from = all.partition_point(|comment| comment.start <= span.start);
        let rest = &all[from..];
        &rest[..rest.partition_point(|comment| comment.start <= span.end)]
    }

    /// The comments that speak of one entry: those above it, and the one beside it. `first` is
    /// the entry's key or, in a list, the item again.
    pub fn comments_about(&self, first: Node<'_>, value: Node<'_>) -> Vec<Range<usize>> {
        let (lines, lead) = (self.lines(), first.slot().lead());
        let mut comments = Vec::new();
        let mut line = lead;
        while lines.begins_line(lead)
            && let Some(above) = lines.end_above(line)
        {
            line = lines.skip_spaces(lines.start(above));
            match self.comments(line..line + 1) {
                [comment] if lines.column(line) <= lines.column(lead) => {
                    comments.push(comment.clone())
                }
                [] if !lines.is_blank(line) => break,
                _ => {}
            }
        }
        let beside = match (value.slot().is_block(), first.id == value.id) {
            (true, true) => return comments,
            (true, false) => value.slot().open(),
            (false, _) => value.span().end,
        };
        comments.extend_from_slice(self.comments(beside..lines.end(beside)));
        comments
    }

    /// The bytes from `key` to the end of `value` and of the comments that are indented below it.
    pub fn entry_span(&self, key: Node<'_>, value: Node<'_>) -> Range<usize> {
        let start = key.slot().lead();
        start..self.lines().entry_end(value.span().end, self.lines().column(start))
    }

    /// Where the first alias is, if there is one.
    pub fn first_alias(&self) -> Option<Position> {
        let is_alias = |slot: &&Slot| matches!(slot.kind, Kind::Alias { .. });
        self.table.last_alias.values().next()?;
        Some(self.position(self.table.slots.iter().find(is_alias)?.start()))
    }

    /// The line and column of a byte offset.
    pub fn position(&self, offset: usize) -> Position {
        let starts = self.line_starts.get_or_init(|| self.lines().starts().collect());
        let line = starts.partition_point(|&start| start <= offset);
        let before = self.text.get(starts[line - 1]..offset).unwrap_or_default();
        Position { line, column: before.chars().count() + 1 }
    }

    pub(super) fn lines(&self) -> Lines<'_> {
        Lines(&self.text)
    }

    /// The key called `name` that is written in `map` itself.
    pub(super) fn own_key(&self, map: Id, name: &str) -> Option<Id> {
        let text = |key: Id| self.table.scalar(&self.text, key);
        let found = match self.table.sorted_keys.get(&map) {
            Some(keys) => keys.get(keys.partition_point(|&key| text(key) < Some(name))).copied(),
            None => self.table.children(map).step_by(2).find(|&key| text(key) == Some(name)),
        };
        found.filter(|&key| text(key) == Some(name))
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({} bytes)", self.text.len())
    }
}
