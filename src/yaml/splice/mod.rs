//! Writing the edited text in one pass: old bytes are copied or cut, and new ones go in between.

mod block;
mod flow;

use std::ops::Range;

use super::document::{Id, Kind, Slot};
use super::edit::{Action, Extras, Inside};
use super::lines::Lines;
use super::render::{Draft, Layout, Writer, write_quoted};
use super::{Document, Style};

pub(super) fn write(document: &Document, action: &Action<'_>, extras: &Extras<'_>) -> String {
    let text = document.text();
    let root = document.table.roots.first().copied();
    let mut splicer = Splicer {
        document,
        lines: document.lines(),
        writer: Writer::new(layout(document), text.len() + growth(action)),
        cursor: 0,
        swaps: extras.swaps,
        last_key: root.zip(extras.last_key).and_then(|(root, name)| document.own_key(root, name)),
        copied_header: None,
    };
    let empty = Action::Replace(Draft::Map(Vec::new()));
    match (root, action) {
        (Some(root), Action::Remove) => splicer.act(root, &empty, Place::Top),
        (Some(root), _) => splicer.act(root, action, Place::Top),
        (None, Action::Replace(draft)) => {
            splicer.copy_to(text.len());
            if !text.is_empty() && !text.ends_with(['\n', '\r']) {
                splicer.writer.new_line(0);
            }
            splicer.writer.node(draft, 0);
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
        Action::Replace(draft) => draft.size(),
        Action::Enter(inside) => {
            let added =
                inside.added.iter().map(|(key, draft)| key.map_or(0, str::len) + draft.size());
            added.chain(inside.actions.values().map(growth)).sum()
        }
    }
}

/// The layout of the first nested map and the first nested list in `document`.
fn layout(document: &Document) -> Layout<'_> {
    let (table, lines) = (&document.table, document.lines());
    let column = |collection: Id| lines.column(table.slots[collection + 1].lead());
    let step = |kind: Kind| {
        let mut maps =
            (0..table.slots.len()).filter(|&id| table.slots[id].kind == Kind::Map { flow: false });
        maps.find_map(|map| {
            let nested = table.children(map).find(|&child| table.slots[child].kind == kind)?;
            column(nested).checked_sub(column(map))
        })
    };
    let list_step = step(Kind::List { flow: false });
    let map_step =
        step(Kind::Map { flow: false }).or(list_step).filter(|&step| step > 0).unwrap_or(2);
    Layout {
        line_break: lines.line_break(),
        list_step: list_step.unwrap_or(map_step),
        ..Layout::new(map_step)
    }
}

/// What a node hangs from.
#[derive(Clone, Copy)]
enum Place {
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
struct Entry {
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
    swaps: &'a [(Range<usize>, String)],
    last_key: Option<Id>,
    /// Where the output has the header of a block scalar that runs to the very end of the text.
    copied_header: Option<usize>,
}

impl Splicer<'_> {
    fn slot(&self, id: Id) -> Slot {
        self.document.table.slots[id]
    }

    fn copy_to(&mut self, offset: usize) {
        while let Some(((span, text), rest)) =
            self.swaps.split_first().filter(|(swap, _)| swap.0.start < offset)
        {
            self.swaps = rest;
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
        let slot = self.slot(id);
        matches!(slot.kind, Kind::Scalar { style: Style::Block, .. }).then_some(())?;
        let mut start = slot.start();
        loop {
            let end = self.lines.skip(start, |byte| !byte.is_ascii_whitespace());
            if !matches!(self.lines.byte(start), Some(b'!' | b'&')) {
                return Some(start..end);
            }
            start = self.lines.next_token(end);
        }
    }

    fn unterminated_header(&self) -> Option<usize> {
        let last = self.document.table.slots.len().checked_sub(1)?;
        self.header(last)
            .filter(|_| self.slot(last).end() == self.lines.0.len())
            .map(|header| header.start)
    }

    fn act(&mut self, id: Id, action: &Action<'_>, place: Place) {
        match action {
            Action::Keep | Action::Remove => {}
            Action::Replace(draft) => self.replace(id, draft, place),
            Action::Enter(inside) => {
                let outer = self.writer.layout;
                let entries = self.entries(id, inside);
                if entries.iter().all(|entry| entry.removed) {
                    self.replace(id, &remainder(self.slot(id), inside), place);
                } else if self.slot(id).is_flow() {
                    self.flow(id, &entries, inside);
                } else {
                    self.block(&entries, inside, place);
                }
                self.writer.layout = outer;
            }
        }
    }

    fn entries(&self, collection: Id, inside: &Inside<'_>) -> Vec<Entry> {
        let is_map = matches!(self.slot(collection).kind, Kind::Map { .. });
        let firsts = self.document.table.children(collection).step_by(if is_map { 2 } else { 1 });
        let entry = |first: Id| {
            let value = if is_map { self.slot(first).next() } else { first };
            Entry {
                key: is_map.then_some(first),
                value,
                start: self.slot(first).lead(),
                end: self.slot(value).end(),
                removed: matches!(inside.actions.get(&value), Some(Action::Remove)),
            }
        };
        firsts.map(entry).collect()
    }

    /// Renames and edits an entry that stays.
    fn update(&mut self, entry: Entry, inside: &Inside<'_>, place: Place) {
        if let Some((&key, name)) = entry.key.and_then(|key| inside.names.get_key_value(&key)) {
            self.cut(self.slot(key).start()..self.slot(key).end());
            // Only after a quoted key may the value follow the colon without a space.
            if self.lines.0[..self.slot(key).end()].ends_with(['"', '\'']) {
                write_quoted(&mut self.writer.out, name);
            } else {
                self.writer.string(name, matches!(place, Place::FlowKey));
            }
        }
        if let Some(action) = inside.actions.get(&entry.value) {
            self.act(entry.value, action, place);
        }
    }

    fn replace(&mut self, id: Id, draft: &Draft<'_>, place: Place) {
        let (slot, lines) = (self.slot(id), self.lines);
        if slot.lead() == slot.open() && slot.start == slot.end {
            // A key may be written without a colon.
            self.copy_to(slot.end());
            match place {
                Place::Key(column) => {
                    self.writer.new_line(column);
                    self.writer.out.push(':');
                }
                Place::FlowKey => {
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
        let in_flow = matches!(place, Place::FlowKey | Place::FlowList);
        let stays_flow = slot.is_flow() && slot.next() > id + 1;
        let is_inline = in_flow || stays_flow || draft.children() == 0;
        let on_own_line = slot.start < slot.end && lines.begins_line(slot.start());
        match place {
            Place::Key(column) | Place::Dash(column)
                if is_inline && slot.is_block() && on_own_line =>
            {
                self.copy_to(slot.open());
                self.writer.value(draft, column);
                self.cut_lines(slot, column);
            }
            _ if is_inline => self.replace_inline(id, draft, in_flow),
            Place::Top if on_own_line => self.replace_in_place(slot, draft),
            Place::Dash(_)
                if slot.start < slot.end && slot.open == slot.lead + 1 && !on_own_line =>
            {
                self.replace_in_place(slot, draft);
            }
            _ => self.replace_below(slot, draft, place, on_own_line),
        }
    }

    fn replace_inline(&mut self, id: Id, draft: &Draft<'_>, in_flow: bool) {
        let slot = self.slot(id);
        self.cut(slot.start()..slot.end());
        if self.writer.out.ends_with(|c: char| !c.is_ascii_whitespace() && !"[,".contains(c)) {
            self.writer.out.push(' ');
        }
        match (draft, self.lines.byte(slot.start())) {
            (Draft::Str(text), Some(b'"' | b'\'')) => write_quoted(&mut self.writer.out, text),
            (Draft::Str(text), _) => self.writer.string(text, in_flow),
            _ => {
                let outer = self.writer.layout;
                self.imitate_flow(id);
                self.writer.flow(draft);
                self.writer.layout = outer;
            }
        }
    }

    fn replace_in_place(&mut self, slot: Slot, draft: &Draft<'_>) {
        self.cut(slot.start()..slot.end());
        self.writer.node(draft, self.lines.column(slot.start()));
    }

    /// Puts a block collection on new lines. Comments beside and below the key stay above it.
    fn replace_below(&mut self, slot: Slot, draft: &Draft<'_>, place: Place, on_own_line: bool) {
        let column = if let Place::Key(column) | Place::Dash(column) = place { column } else { 0 };
        if on_own_line {
            self.cut_lines(slot, column);
        } else {
            self.cut(slot.open()..slot.end());
            self.copy_to(self.lines.entry_end(slot.end(), column));
        }
        if let Place::Key(_) = place {
            self.writer.value(draft, column);
        } else {
            let column =
                if let Place::Top = place { 0 } else { column + self.writer.layout.item_step };
            self.writer.new_line(column);
            self.writer.node(draft, column);
        }
    }

    /// Cuts the lines of a node that starts below its key or dash at `column`.
    fn cut_lines(&mut self, slot: Slot, column: usize) {
        let column = column.max(self.lines.column(slot.start()));
        let above = self.lines.end_above(slot.start()).unwrap_or(slot.start());
        self.cut(above..self.lines.entry_end(slot.end(), column));
    }
}

/// What is left of a collection that keeps none of its entries.
fn remainder<'a>(slot: Slot, inside: &'a Inside<'_>) -> Draft<'a> {
    let added = inside.added.iter().map(|(key, draft)| (key.unwrap_or_default(), draft.clone()));
    match slot.kind {
        Kind::Map { .. } => Draft::Map(added.collect()),
        _ => Draft::List(added.map(|(_, item)| item).collect()),
    }
}
