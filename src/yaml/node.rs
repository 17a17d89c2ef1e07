//! Reading one node of a document.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use super::table::{Id, NodeKind, NodeRecord, Style};
use super::{Document, Position, Scalar, scalar};

/// A key, value or collection. An alias is seen as the node that it refers to.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    pub(super) id: Id,
}

impl Document {
    /// The top node of the first document. A text with only comments has none.
    pub fn root(&self) -> Option<Node<'_>> {
        self.roots().next()
    }

    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.table.roots.iter().map(|&id| Node::new(self, id))
    }

    /// The comments that speak of one entry: those above it, and the one beside it. `first` is
    /// the entry's key or, in a list, the item again.
    pub(crate) fn comments_about(&self, first: Node<'_>, value: Node<'_>) -> Vec<Range<usize>> {
        let (lines, lead) = (self.lines(), first.record().lead());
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
        let beside = match (value.record().is_block(), first.id == value.id) {
            (true, true) => return comments,
            (true, false) => value.record().open(),
            (false, _) => value.span().end,
        };
        comments.extend_from_slice(self.comments(beside..lines.end(beside)));
        comments
    }

    /// The bytes from `key` to the end of `value` and of the comments that are indented below it.
    pub(crate) fn entry_span(&self, key: Node<'_>, value: Node<'_>) -> Range<usize> {
        let start = key.record().lead();
        start..self.lines().entry_end(value.span().end, self.lines().column(start))
    }
}

impl<'a> Node<'a> {
    pub(super) fn new(document: &'a Document, id: Id) -> Self {
        Self { document, id: document.table.resolve(id) }
    }

    pub(super) fn record(self) -> NodeRecord {
        self.document.table.records[self.id]
    }

    /// The text of a scalar, even of one that reads as null. Use it for keys.
    pub fn text(self) -> Option<&'a str> {
        self.document.table.scalar(self.document.text(), self.id)
    }

    /// The text of any scalar but null.
    pub fn as_str(self) -> Option<&'a str> {
        if self.is_null() { None } else { self.text() }
    }

    pub(crate) fn as_bool(self) -> Option<bool> {
        match self.scalar()? {
            Scalar::Bool(value) => Some(value),
            _ => None,
        }
    }

    /// A scalar with the type that sops gives it.
    pub(crate) fn scalar(self) -> Option<Scalar<'a>> {
        let text = self.text()?;
        Some(if self.style() == Some(Style::Plain) {
            Scalar::of_plain(text)
        } else {
            Scalar::Str(text)
        })
    }

    pub(crate) fn style(self) -> Option<Style> {
        match self.record().kind {
            NodeKind::Scalar { style, .. } => Some(style),
            _ => None,
        }
    }

    /// Whether this is `null`, `~` or nothing at all.
    pub fn is_null(self) -> bool {
        self.style() == Some(Style::Plain) && self.text().is_some_and(scalar::is_null)
    }

    pub fn is_map(self) -> bool {
        matches!(self.record().kind, NodeKind::Map { .. })
    }

    pub fn is_list(self) -> bool {
        matches!(self.record().kind, NodeKind::List { .. })
    }

    /// The value of `key` in a map. The time does not grow with the size of the map.
    pub fn get(self, key: &str) -> Option<Self> {
        self.get_own(key).or_else(|| self.merged_maps().find_map(|map| map.get(key)))
    }

    /// The value of `key`, unless only a merge key supplies it.
    pub(crate) fn get_own(self, key: &str) -> Option<Self> {
        self.own_entry(key).map(|(_, value)| value)
    }

    /// The key called `name` and its value, unless only a merge key supplies them.
    pub(crate) fn own_entry(self, name: &str) -> Option<(Self, Self)> {
        let key = self.is_map().then(|| self.document.own_key(self.id, name))??;
        Some((Self::new(self.document, key), Self::new(self.document, key + 1)))
    }

    pub(crate) fn at(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The keys and values of a map: its own, then those that a merge key adds.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> + 'a {
        let merge_key = self.merge_key().map(|key| key.id);
        let own = self.own_entries().filter(move |(key, _)| Some(key.id) != merge_key);
        own.chain(self.merged_entries())
    }

    /// The keys and values of a map as they are written, with `<<` as a key like any other.
    pub(crate) fn own_entries(self) -> impl Iterator<Item = (Self, Self)> + 'a {
        let mut children = self.children().take_while(move |_| self.is_map());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    pub fn items(self) -> impl Iterator<Item = Self> + 'a {
        self.children().take_while(move |_| self.is_list())
    }

    pub fn position(self) -> Position {
        self.document.position(self.record().start())
    }

    /// The bytes of the document that the node covers.
    pub(crate) fn span(self) -> Range<usize> {
        self.record().start()..self.record().end()
    }

    /// The node as it is written.
    pub fn source(self) -> &'a str {
        self.document.text().get(self.span()).unwrap_or_default()
    }

    /// The ids of this node and of all inside it. Ids count up in the order of the text, so a node
    /// with nothing inside has a range of one.
    pub(crate) fn numbers(self) -> Range<usize> {
        self.id..self.record().next()
    }

    /// This node and all that are written inside it. Aliases are left out.
    pub(super) fn written_within(self) -> impl Iterator<Item = Self> + 'a {
        self.numbers()
            .filter_map(move |id| Some(Self::new(self.document, id)).filter(|node| node.id == id))
    }

    /// The node as JSON, with the types of the YAML 1.2 core schema.
    pub fn to_json(self) -> serde_json::Value {
        match (self.text(), self.style()) {
            (Some(text), Some(Style::Plain)) => scalar::core_json(text),
            (Some(text), _) => text.into(),
            _ if self.is_list() => self.items().map(Self::to_json).collect(),
            _ => self
                .entries()
                .map(|(key, value)| (key.text().unwrap_or(key.source()), value.to_json()))
                .collect(),
        }
    }

    /// The `<<` key of a map, if it has one and its value can be merged.
    pub(crate) fn merge_key(self) -> Option<Self> {
        let &key = self.document.table.merge_keys.get(&self.id)?;
        let value = Self::new(self.document, key + 1);
        let is_mergeable = value.is_map() || value.is_list() && value.items().all(Self::is_map);
        is_mergeable.then(|| Self::new(self.document, key))
    }

    /// The maps that this one merges in. An earlier one wins over a later one.
    pub(super) fn merged_maps(self) -> impl Iterator<Item = Self> + 'a {
        let value = self.merge_key().map(|key| Self::new(self.document, key.id + 1));
        value
            .into_iter()
            .flat_map(|value| value.is_map().then_some(value).into_iter().chain(value.items()))
    }

    fn merged_entries(self) -> Vec<(Self, Self)> {
        let mut seen = HashSet::new();
        let mut is_new = |name: &'a str| self.get_own(name).is_none() && seen.insert(name);
        self.merged_maps()
            .flat_map(Self::entries)
            .filter(|(key, _)| key.text().is_none_or(&mut is_new))
            .collect()
    }

    /// The items of a list, or the keys and values of a map in turn.
    pub(super) fn children(self) -> impl Iterator<Item = Self> + 'a {
        self.document.table.children(self.id).map(move |id| Self::new(self.document, id))
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.position())
    }
}

/// The text of each block scalar within `node`. One takes in the indented lines that follow it,
/// so a splice can change it from a distance.
pub(super) fn block_scalars(node: Option<Node<'_>>) -> impl Iterator<Item = &str> {
    let nodes = node.into_iter().flat_map(Node::written_within);
    nodes.filter(|node| node.style() == Some(Style::Block)).filter_map(Node::text)
}
