//! Turns the parser's events into a table of nodes, within the limits.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Span, StructureStyle, Tag};

use super::{CONFLICT_MARKER, NUL, position, syntax};
use crate::yaml::lines::Lines;
use crate::yaml::table::{Id, NodeKind, NodeRecord, Table};
use crate::yaml::{Error, MAX_ALIAS_BYTES, MAX_DEPTH, MAX_NODES, Style};

/// Maps with more keys than this are indexed.
const SCANNED_KEYS: usize = 16;
/// What a node costs beyond its text when an alias copies it.
const NODE_BYTES: usize = 32;

/// The size of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    bytes: usize,
    depth: usize,
}

/// A collection whose end has not been read yet.
struct Open {
    id: Id,
    anchor: usize,
    children: usize,
    extent: Extent,
}

pub(super) struct Builder<'a> {
    lines: Lines<'a>,
    table: Table,
    open: Vec<Open>,
    anchors: HashMap<usize, (Id, Extent)>,
    /// The end of the last token.
    cursor: usize,
    alias_bytes: usize,
}

impl<'a> Builder<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            lines: Lines(text),
            table: Table::default(),
            open: Vec::new(),
            anchors: HashMap::new(),
            cursor: 0,
            alias_bytes: 0,
        }
    }

    pub fn into_table(mut self) -> Table {
        self.table.duplicates.sort_by_key(|&(_, repeat)| repeat);
        self.table
    }

    pub fn event(&mut self, event: Event<'_>, span: &Span) -> Result<(), Error> {
        if self.table.records.len() > MAX_NODES {
            return Err(Error::TooManyNodes);
        }
        let bytes = span.byte_range().unwrap_or_default();
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.scalar(&value, style, anchor_id, tag.as_deref(), span);
            }
            Event::MappingStart { style, anchor_id, tag, .. } => {
                let kind = NodeKind::Map { flow: matches!(style, StructureStyle::Flow) };
                self.begin(kind, anchor_id, tag.is_some(), span)?;
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                let kind = NodeKind::List { flow: matches!(style, StructureStyle::Flow) };
                self.begin(kind, anchor_id, tag.is_some(), span)?;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.end(bytes),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
            Event::Comment { .. } => self.table.comments.push(bytes.start + 1..bytes.end),
            Event::DocumentStart { explicit, .. } => {
                self.cursor = if explicit { bytes.end } else { bytes.start };
            }
            Event::StreamEnd { .. } if bytes.end < self.lines.0.len() => {
                return Err(syntax(&span.end, NUL));
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds a node, and moves the cursor past the punctuation, anchor and tag that precede it.
    /// The parser has checked those, but does not say where they are.
    fn push(&mut self, kind: NodeKind, anchored: bool, tagged: bool) -> &mut NodeRecord {
        let lines = self.lines;
        let id = self.table.records.len();
        let parent = self.open.last().map(|open| (self.table.records[open.id], open.children));
        let flow = parent.is_some_and(|(record, _)| record.is_flow());
        let indicator = parent.and_then(|(record, children)| match record.kind {
            NodeKind::Map { .. } if children % 2 == 1 => Some(b':'),
            NodeKind::Map { .. } => Some(b'?'),
            _ => (!flow).then_some(b'-'),
        });
        let mut token = lines.next_token(self.cursor);
        if flow && indicator != Some(b':') && lines.byte(token) == Some(b',') {
            token = lines.next_token(token + 1);
        }
        let stands_alone = lines.byte(token + 1).is_none_or(|byte| byte.is_ascii_whitespace());
        let lead = if indicator.is_some()
            && lines.byte(token) == indicator
            && (stands_alone || flow && indicator == Some(b':'))
        {
            self.cursor = token + 1;
            token
        } else {
            if indicator.map_or(flow, |indicator| indicator == b'?') {
                self.cursor = token;
            }
            self.cursor
        };
        let before_properties = self.cursor;
        for _ in 0..usize::from(anchored) + usize::from(tagged) {
            self.cursor = lines.skip(lines.next_token(self.cursor), |byte| {
                !(byte.is_ascii_whitespace() || flow && b",[]{}".contains(byte))
            });
        }
        let open = if tagged { before_properties } else { self.cursor };
        if parent.is_none() {
            self.table.roots.push(id);
        }
        self.table.records.push(NodeRecord {
            kind,
            lead: lead as u32,
            open: open as u32,
            start: lines.next_token(open) as u32,
            end: self.cursor as u32,
            next: id as u32 + 1,
        });
        &mut self.table.records[id]
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
        span: &Span,
    ) {
        let value = if style.is_omitted() { "" } else { value };
        let is_block = style.is_literal() || style.is_folded();
        let offset = value.as_ptr().addr().wrapping_sub(self.lines.0.as_ptr().addr());
        let verbatim = offset < self.lines.0.len();
        let from = if verbatim { offset } else { self.table.unescaped.len() };
        if !verbatim {
            self.table.unescaped.push_str(value);
        }
        let is_typed = |tag: &Tag| {
            matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float"))
                || matches!(tag.suffix(), "merge" | "timestamp")
        };
        let kind = NodeKind::Scalar {
            style: match tag {
                Some(tag) if is_typed(tag) => Style::Plain,
                _ if is_block => Style::Block,
                None if style.is_plain() => Style::Plain,
                _ => Style::Quoted,
            },
            verbatim,
            from: from as u32,
            to: (from + value.len()) as u32,
        };
        self.table.may_hide_markers |= !is_block
            && (span.start.line() != span.end.line() || value.starts_with(CONFLICT_MARKER));

        let id = self.table.records.len();
        self.push(kind, anchor != 0, tag.is_some());
        if is_block {
            self.cursor = self.block_scalar_end(span);
        } else if !style.is_omitted() {
            self.cursor = span.end.byte_offset().unwrap_or_default();
        }
        let record = &mut self.table.records[id];
        record.end = self.cursor as u32;
        record.start = record.start.min(record.end);
        self.finish(id, anchor, Extent { bytes: NODE_BYTES + value.len(), depth: 0 });
    }

    /// The end of the last line that adds to the value of the block scalar at the cursor.
    fn block_scalar_end(&self, span: &Span) -> usize {
        let lines = self.lines;
        let header = lines.next_token(self.cursor);
        let header_end = lines.skip(header, |byte| !byte.is_ascii_whitespace());
        let keeps_blank_lines = lines.0[header..header_end].contains('+');
        let mut end = span.end.byte_offset().unwrap_or_default();
        let indentation = if span.is_empty() { usize::MAX } else { span.start.col() };
        let mut is_whole_line = false;
        while lines.begins_line(end)
            && lines.column(end) <= indentation
            && !(is_whole_line && keeps_blank_lines)
            && let Some(above) = lines.end_above(end)
        {
            (end, is_whole_line) = (above, true);
        }
        end.max(header_end)
    }

    fn begin(
        &mut self,
        kind: NodeKind,
        anchor: usize,
        tagged: bool,
        span: &Span,
    ) -> Result<(), Error> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Error::TooDeep { position: position(&span.start) });
        }
        let id = self.table.records.len();
        if self.push(kind, anchor != 0, tagged).is_flow() && !span.is_empty() {
            self.cursor = span.end.byte_offset().unwrap_or_default();
        }
        let extent = Extent { bytes: NODE_BYTES, depth: 1 };
        self.open.push(Open { id, anchor, children: 0, extent });
        Ok(())
    }

    fn end(&mut self, bytes: Range<usize>) {
        let Some(open) = self.open.pop() else { return };
        let next = self.table.records.len() as u32;
        let record = &mut self.table.records[open.id];
        if record.is_flow() && !bytes.is_empty() {
            self.cursor = bytes.start + 1;
        }
        (record.end, record.next) = (self.cursor as u32, next);
        if matches!(record.kind, NodeKind::Map { .. }) {
            self.index_keys(open.id);
        }
        self.finish(open.id, open.anchor, open.extent);
    }

    fn index_keys(&mut self, map: Id) {
        let table = &self.table;
        let named = |key: Id| Some((table.scalar(self.lines.0, key)?, key));
        let mut keys: Vec<_> = table.children(map).step_by(2).filter_map(named).collect();
        keys.sort_unstable();
        let duplicates: Vec<_> = keys
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|same| same[1..].iter().map(|repeat| (same[0].1, repeat.1)))
            .collect();
        let is_plain = |key: Id| {
            matches!(table.records[key].kind, NodeKind::Scalar { style: Style::Plain, .. })
        };
        let merge_key = keys.iter().find(|&&(name, key)| name == "<<" && is_plain(key));
        let merge_key = merge_key.map(|&(_, key)| (map, key));
        if keys.len() > SCANNED_KEYS {
            let sorted = keys.iter().map(|&(_, key)| key).collect();
            self.table.sorted_keys.insert(map, sorted);
        }
        self.table.merge_keys.extend(merge_key);
        self.table.duplicates.extend(duplicates);
    }

    fn alias(&mut self, anchor: usize, span: &Span) -> Result<(), Error> {
        let Some(&(target, extent)) = self.anchors.get(&anchor) else {
            return Err(syntax(&span.start, "an alias inside the node that it refers to"));
        };
        self.alias_bytes += extent.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            return Err(Error::AliasExpansion { position: position(&span.start) });
        }
        if self.open.len() + extent.depth > MAX_DEPTH {
            return Err(Error::TooDeep { position: position(&span.start) });
        }
        let id = self.table.records.len();
        let end = span.end.byte_offset().unwrap_or_default();
        self.push(NodeKind::Alias { target: target as u32 }, false, false).end = end as u32;
        self.cursor = end;
        self.table.last_alias.insert(target, id);
        self.finish(id, 0, extent);
        Ok(())
    }

    fn finish(&mut self, id: Id, anchor: usize, extent: Extent) {
        if anchor != 0 {
            self.anchors.insert(anchor, (id, extent));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
            parent.extent.bytes += extent.bytes;
            parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        }
    }
}
