//! Writing the edited text in one pass: old bytes are copied or cut, and new ones go in between.

mod block;
mod flow;

use std::ops::Range;

use super::action::{Action, ChildActions, Replacement, SpliceOptions};
use crate::yaml::lines::Lines;
use crate::yaml::render::{Layout, ValueRef, Writer, write_quoted};
use crate::yaml::table::{Id, NodeKind, NodeRecord};
use crate::yaml::{Document, Style};

pub(super) fn write(
    document: &Document,
    action: &Action<'_>,
    mut options: SpliceOptions<'_>,
) -> String {
    options.replacements.sort_unstable_by_key(|replacement| replacement.span.start);
    let text = document.text();
    let root = document.table.roots.first().copied();
    let mut splicer = Splicer {
        document,
        lines: document.lines(),
        writer: Writer::new(layout(document), text.len() + growth(action)),
        cursor: 0,
        replacements: &options.replacements,
        last_key: root.zip(options.last_key).and_then(|(root, name)| document.own_key(root, name)),
        copied_header: None,
    };
    let empty = Action::Replace(ValueRef::Map(Vec::new()));
    match (root, action) {
        (Some(root), Action::Remove) => splicer.act(root, &empty, Parent::Top),
        (Some(root), _) => splicer.act(root, action, Parent::Top),
        (None, Action::Replace(content)) => {
            splicer.copy_to(text.len());
            if !text.is_empty() && !text.ends_with(['\n', '\r']) {
                splicer.writer.new_line(0);
            }
            splicer.writer.node(content, 0);
            splicer.writer.new_line(0);
        }
        (None, _) => {}
    }
    splicer.copy_to(text.len());
    splicer.writer.out
}

fn growth(action: &Action<'_>) -> usize {
    match action {
        Action::Keep | Action::Remove => 0,
        Action::Replace(content) => content.size(),
        Action::Enter(inside) => {
            let added =
                inside.added.iter().map(|(key, content)| key.map_or(0, str::len) + content.size());
            added.chain(inside.actions.values().map(growth)).sum()
        }
    }
}

/// The layout of the first nested map and the first nested list in `document`.
fn layout(document: &Document) -> Layout<'_> {
    let (table, lines) = (&document.table, document.lines());
    let column = |collection: Id| lines.column(table.records[collection + 1].lead());
    let step = |kind: NodeKind| {
        let mut maps = (0..table.records.len())
            .filter(|&id| table.records[id].kind == NodeKind::Map { flow: false });
        maps.find_map(|map| {
            let nested = table.children(map).find(|&child| table.records[child].kind == kind)?;
            column(nested).checked_sub(column(map))
        })
    };
    let list_step = step(NodeKind::List { flow: false });
    let map_step =
        step(NodeKind::Map { flow: false }).or(list_step).filter(|&step| step > 0).unwrap_or(2);
    Layout {
        line_break: lines.line_break(),
        list_step: list_step.unwrap_or(map_step),
        ..Layout::new(map_step)
    }
}

/// What holds a node, which decides how its replacement is indented and quoted.
#[derive(Clone, Copy)]
enum Parent {
    Top,
    /// A key of a block map, at this column.
    Key(usize),
    /// A dash at this column.
    Dash(usize),
    FlowKey,
    FlowList,
}

/// An item, or a key with its value.
#[derive(Clone, Copy)]
struct Child {
    key: Option<Id>,
    value: Id,
    start: usize,
    end: usize,
    removed: bool,
}

struct Splicer<'a> {
    document: &'a Document,
    lines: Lines<'a>,
    writer: Writer<'a>,
    /// Everything before this offset has been copied or cut.
    cursor: usize,
    replacements: &'a [Replacement],
    last_key: Option<Id>,
    /// Where the output has the header of a block scalar that runs to the very end of the text.
    copied_header: Option<usize>,
}

impl Splicer<'_> {
    fn record(&self, id: Id) -> NodeRecord {
        self.document.table.records[id]
    }

    fn copy_to(&mut self, offset: usize) {
        while let Some((Replacement { span, text }, rest)) = self
            .replacements
            .split_first()
            .filter(|(replacement, _)| replacement.span.start < offset)
        {
            self.replacements = rest;
            if span.start >= self.cursor {
                self.writer.out.push_str(&self.lines.0[self.cursor..span.start]);
                self.writer.out.push_str(text);
                self.cursor = span.end;
            }
        }
        if let Some(header) =
            self.unterminated_header().filter(|at| (self.cursor..offset).contains(at))
        {
            self.copied_header = Some(self.writer.out.len() + header - self.cursor);
        }
        self.writer.out.push_str(self.lines.0.get(self.cursor..offset).unwrap_or_default());
        self.cursor = self.cursor.max(offset);
    }

    fn cut(&mut self, span: Range<usize>) {
        self.copy_to(span.start);
        self.cursor = self.cursor.max(span.end);
    }

    /// The header of the block scalar `id`, if it is one.
    fn header(&self, id: Id) -> Option<Range<usize>> {
        let record = self.record(id);
        if !matches!(record.kind, NodeKind::Scalar { style: Style::Block, .. }) {
            return None;
        }
        let mut start = record.start();
        loop {
            let end = self.lines.skip(start, |byte| !byte.is_ascii_whitespace());
            if !matches!(self.lines.byte(start), Some(b'!' | b'&')) {
                return Some(start..end);
            }
            start = self.lines.next_token(end);
        }
    }

    fn unterminated_header(&self) -> Option<usize> {
        let last = self.document.table.records.len().checked_sub(1)?;
        if self.record(last).end() != self.lines.0.len() {
            return None;
        }
        Some(self.header(last)?.start)
    }

    fn act(&mut self, id: Id, action: &Action<'_>, place: Parent) {
        match action {
            Action::Keep | Action::Remove => {}
            Action::Replace(content) => self.replace(id, content, place),
            Action::Enter(inside) => {
                let outer = self.writer.layout;
                let entries = self.entries(id, inside);
                if entries.iter().all(|entry| entry.removed) {
                    self.replace(id, &remainder(self.record(id), inside), place);
                } else if self.record(id).is_flow() {
                    self.flow(id, &entries, inside);
                } else {
                    self.block(&entries, inside, place);
                }
                self.writer.layout = outer;
            }
        }
    }

    fn entries(&self, collection: Id, inside: &ChildActions<'_>) -> Vec<Child> {
        let is_map = matches!(self.record(collection).kind, NodeKind::Map { .. });
        let firsts = self.document.table.children(collection).step_by(if is_map { 2 } else { 1 });
        let entry = |first: Id| {
            let value = if is_map { self.record(first).next() } else { first };
            Child {
                key: is_map.then_some(first),
                value,
                start: self.record(first).lead(),
                end: self.record(value).end(),
                removed: matches!(inside.actions.get(&value), Some(Action::Remove)),
            }
        };
        firsts.map(entry).collect()
    }

    /// Renames and edits an entry that stays.
    fn update(&mut self, entry: Child, inside: &ChildActions<'_>, place: Parent) {
        if let Some((&key, name)) = entry.key.and_then(|key| inside.names.get_key_value(&key)) {
            self.cut(self.record(key).start()..self.record(key).end());
            // Only after a quoted key may the value follow the colon without a space.
            if self.lines.0[..self.record(key).end()].ends_with(['"', '\'']) {
                write_quoted(&mut self.writer.out, name);
            } else {
                self.writer.string(name, matches!(place, Parent::FlowKey));
            }
        }
        if let Some(action) = inside.actions.get(&entry.value) {
            self.act(entry.value, action, place);
        }
    }

    fn replace(&mut self, id: Id, content: &ValueRef<'_>, place: Parent) {
        let (record, lines) = (self.record(id), self.lines);
        if record.lead() == record.open() && record.start == record.end {
            // A key may be written without a colon.
            self.copy_to(record.end());
            match place {
                Parent::Key(column) => {
                    self.writer.new_line(column);
                    self.writer.out.push(':');
                }
                Parent::FlowKey => {
                    // A colon right after a tag, an anchor or an alias would be part of its name.
                    let word = self
                        .writer
                        .out
                        .rsplit(|c: char| c.is_ascii_whitespace() || "{[,".contains(c))
                        .next();
                    let is_name = word.is_some_and(|word| word.starts_with(['!', '&', '*']));
                    self.writer.out.push_str(if is_name { " :" } else { ":" });
                }
                _ => {}
            }
        }
        let in_flow = matches!(place, Parent::FlowKey | Parent::FlowList);
        let stays_flow = record.is_flow() && record.next() > id + 1;
        let is_inline = in_flow || stays_flow || content.children() == 0;
        let on_own_line = record.start < record.end && lines.begins_line(record.start());
        match place {
            Parent::Key(column) | Parent::Dash(column)
                if is_inline && record.is_block() && on_own_line =>
            {
                self.copy_to(record.open());
                self.writer.value(content, column);
                self.cut_lines(record, column);
            }
            _ if is_inline => self.replace_inline(id, content, in_flow),
            Parent::Top if on_own_line => self.replace_in_place(record, content),
            Parent::Dash(_)
                if record.start < record.end && record.open == record.lead + 1 && !on_own_line =>
            {
                self.replace_in_place(record, content);
            }
            _ => self.replace_below(record, content, place, on_own_line),
        }
    }

    fn replace_inline(&mut self, id: Id, content: &ValueRef<'_>, in_flow: bool) {
        let record = self.record(id);
        self.cut(record.start()..record.end());
        if self.writer.out.ends_with(|c: char| !c.is_ascii_whitespace() && !"[,".contains(c)) {
            self.writer.out.push(' ');
        }
        match (content, self.lines.byte(record.start())) {
            (ValueRef::Str(text), Some(b'"' | b'\'')) => write_quoted(&mut self.writer.out, text),
            (ValueRef::Str(text), _) => self.writer.string(text, in_flow),
            _ => {
                let outer = self.writer.layout;
                self.imitate_flow(id);
                self.writer.flow(content);
                self.writer.layout = outer;
            }
        }
    }

    fn replace_in_place(&mut self, record: NodeRecord, content: &ValueRef<'_>) {
        self.cut(record.start()..record.end());
        self.writer.node(content, self.lines.column(record.start()));
    }

    /// Puts a block collection on new lines. Comments beside and below the key stay above it.
    fn replace_below(
        &mut self,
        record: NodeRecord,
        content: &ValueRef<'_>,
        place: Parent,
        on_own_line: bool,
    ) {
        let column =
            if let Parent::Key(column) | Parent::Dash(column) = place { column } else { 0 };
        if on_own_line {
            self.cut_lines(record, column);
        } else {
            self.cut(record.open()..record.end());
            self.copy_to(self.lines.entry_end(record.end(), column));
        }
        if let Parent::Key(_) = place {
            self.writer.value(content, column);
        } else {
            let column =
                if let Parent::Top = place { 0 } else { column + self.writer.layout.item_step };
            self.writer.new_line(column);
            self.writer.node(content, column);
        }
    }

    /// Cuts the lines of a node that starts below its key or dash at `column`.
    fn cut_lines(&mut self, record: NodeRecord, column: usize) {
        let column = column.max(self.lines.column(record.start()));
        let above = self.lines.end_above(record.start()).unwrap_or(record.start());
        self.cut(above..self.lines.entry_end(record.end(), column));
    }
}

/// What is left of a collection that keeps none of its entries.
fn remainder<'a>(record: NodeRecord, inside: &'a ChildActions<'_>) -> ValueRef<'a> {
    let added =
        inside.added.iter().map(|(key, content)| (key.unwrap_or_default(), content.clone()));
    match record.kind {
        NodeKind::Map { .. } => ValueRef::Map(added.collect()),
        _ => ValueRef::List(added.map(|(_, item)| item).collect()),
    }
}
