//! A key with its value, or an item, cut into the pieces of text that are merged one by one.

use std::borrow::Cow;

use super::text::shift;
use crate::yaml::table::{Id, NodeKind, NodeRecord};
use crate::yaml::{Document, Node, Style, misread_as};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Map,
    List,
}

impl Shape {
    pub fn empty(self) -> &'static str {
        match self {
            Self::Map => "{}",
            Self::List => "[]",
        }
    }
}

/// In `key: value # note`, the `opening` is `key:`, the `content` is ` value`, and ` # note` is
/// `beside`. In a piece of several lines, each line starts with its line break. An entry of a flow
/// collection is given the pieces that it would have in block style.
pub(super) struct EntryText<'a> {
    document: &'a Document,
    pub key: Option<&'a str>,
    value: Id,
    pub column: usize,
    /// The comments and blank lines since the entry before.
    pub above: &'a str,
    /// The key and its colon, or the dash, with any anchor. For the top node, all that precedes it.
    pub opening: Cow<'a, str>,
    content: Cow<'a, str>,
    /// The comment on the key's line or after the value.
    pub beside: &'a str,
    /// The comments that are indented below it. For the top node, all that follows it.
    pub below: &'a str,
    is_top: bool,
}

impl<'a> EntryText<'a> {
    pub fn top(document: &'a Document) -> Option<Self> {
        let root = document.root().filter(|root| !root.source().is_empty())?;
        let (record, text) = (root.record(), document.text());
        let start =
            if record.is_block() { document.lines().start(record.start()) } else { record.start() };
        let end = content_end(document, root.id);
        Some(Self {
            document,
            key: None,
            value: root.id,
            column: 0,
            above: "",
            opening: text[..start].into(),
            content: text[start..end].into(),
            beside: "",
            below: &text[end..],
            is_top: true,
        })
    }

    pub fn children(&self) -> Vec<Self> {
        let Some(shape) = self.shape() else {
            return Vec::new();
        };
        let (document, lines, text) = (self.document, self.document.lines(), self.document.text());
        let records = &document.table.records;
        let mut previous_end = lines.end(self.record().open());
        let child = |first: Id| {
            let value = if shape == Shape::Map { records[first].next() } else { first };
            let key = (shape == Shape::Map).then(|| Node::new(document, first));
            let (lead, record) = (records[first].lead(), records[value]);
            let mut entry = Self {
                document,
                key: key.map(|key| key.text().unwrap_or(key.source())),
                value,
                column: 0,
                above: "",
                opening: text[lead..record.open()].into(),
                content: text[record.open()..record.end()].into(),
                beside: "",
                below: "",
                is_top: false,
            };
            if !self.is_block() {
                let anchor = &text[record.lead()..record.open()];
                let anchor =
                    anchor.find('&').map(|at| format!(" {}", &anchor[at..])).unwrap_or_default();
                entry.opening = key
                    .map_or(format!("-{anchor}"), |key| format!("{}:{anchor}", key.source()))
                    .into();
                entry.content = format!(" {}", &text[record.start()..record.end()]).into();
                return entry;
            }
            entry.column = lines.column(lead);
            let is_first_of_top = self.is_top && first == self.value + 1;
            if !is_first_of_top && let Some(above) = lines.end_above(lead) {
                entry.above = text.get(previous_end..above).unwrap_or_default();
            }
            let (end, line_end) = (content_end(document, value), lines.end(record.open()));
            if !record.is_block() {
                entry.beside = &text[end..lines.end(end)];
            } else if lines.ends_line(record.open()) {
                entry.beside = &text[record.open()..line_end];
                entry.content = text[line_end..end].into();
            } else {
                entry.content = text[record.open()..end].into();
            }
            previous_end = lines.entry_end(end, entry.column);
            entry.below = &text[lines.end(end)..previous_end];
            entry
        };
        document
            .table
            .children(self.value)
            .step_by(if shape == Shape::Map { 2 } else { 1 })
            .map(child)
            .collect()
    }

    fn record(&self) -> NodeRecord {
        self.document.table.records[self.value]
    }

    /// The value, seen through an alias.
    pub fn node(&self) -> Node<'a> {
        Node::new(self.document, self.value)
    }

    /// The value, unless it is an alias.
    pub fn written(&self) -> Option<Node<'a>> {
        Some(self.node()).filter(|node| node.id == self.value)
    }

    pub fn shape(&self) -> Option<Shape> {
        match self.record().kind {
            NodeKind::Map { .. } => Some(Shape::Map),
            NodeKind::List { .. } => Some(Shape::List),
            _ => None,
        }
    }

    pub fn is_block(&self) -> bool {
        self.record().is_block()
    }

    pub fn is_null(&self) -> bool {
        self.written().is_some_and(Node::is_null)
    }

    /// How far its children are indented, and whether the first is on its own line.
    pub fn indentation(&self) -> (usize, bool) {
        let lines = self.document.lines();
        if !self.is_block() {
            return if self.is_top { (0, true) } else { (2, self.opening == "-") };
        }
        let first = self.document.table.records[self.value + 1].lead();
        (lines.column(first).saturating_sub(self.column), self.is_top || !lines.begins_line(first))
    }

    pub fn is_written_like(a: &EntryText<'_>, b: &EntryText<'_>) -> bool {
        (a.column, &a.opening, &a.content) == (b.column, &b.opening, &b.content)
    }

    /// Whether two values are the same, whatever their style and comments.
    pub fn has_same_value(a: &EntryText<'_>, b: &EntryText<'_>) -> bool {
        a.meaning().eq(b.meaning())
    }

    /// For each node within: what it is, its text, and the number of nodes that it spans.
    pub fn meaning(&self) -> impl Iterator<Item = (char, &'a str, usize)> + use<'a> {
        let document = self.document;
        (self.value..self.record().next()).map(move |id| {
            let (record, node) = (document.table.records[id], Node::new(document, id));
            let text = node.text().unwrap_or_default();
            let (kind, text) = match record.kind {
                NodeKind::Map { .. } => ('{', ""),
                NodeKind::List { .. } => ('[', ""),
                NodeKind::Alias { .. } => ('*', &document.text()[record.start()..record.end()]),
                NodeKind::Scalar { .. } if node.is_null() => ('~', ""),
                NodeKind::Scalar { style: Style::Plain, .. } if misread_as(text).is_some() => {
                    ('=', text)
                }
                NodeKind::Scalar { .. } => ('"', text),
            };
            (kind, text, record.next() - id)
        })
    }

    /// Writes all but the comments above and below, with `beside` where there is room for it.
    pub fn write(&self, out: &mut String, beside: &str, column: usize) {
        let (opening, content) =
            (shift(&self.opening, self.column, column), shift(&self.content, self.column, column));
        match self.written().and_then(Node::style) {
            Some(Style::Block) => out.extend([&*opening, &content, self.beside]),
            _ if !self.is_block() => out.extend([&*opening, &content, beside]),
            _ if content.starts_with('\n') => out.extend([&*opening, beside, &content]),
            _ => out.extend([opening, content]),
        }
    }
}

/// The end of a value. That of a block collection is the end of its last entry's last line.
fn content_end(document: &Document, id: Id) -> usize {
    let (records, lines) = (&document.table.records, document.lines());
    if records[id].is_block() {
        lines.entry_end(records[id].end(), lines.column(records[id + 1].lead()))
    } else {
        records[id].end()
    }
}
