//! Adding to and removing from a block collection.
//!
//! An entry owns the line break before it, not the one after it, so the end of the text needs no
//! care of its own, and removing an added entry gives back the same bytes.

use super::{Child, Parent, Splicer};
use crate::yaml::edit::action::ChildActions;
use crate::yaml::render::ValueRef;
use crate::yaml::table::NodeKind;

impl Splicer<'_> {
    /// Edits a block collection, of whose `entries` at least one stays.
    pub(super) fn block(&mut self, entries: &[Child], inside: &ChildActions<'_>, place: Parent) {
        let (Some(&first), Some(&last)) = (entries.first(), entries.last()) else {
            return;
        };
        let lines = self.lines;
        let column = lines.column(first.start);
        if let (Parent::Key(outer), Some(_)) = (place, first.key) {
            self.writer.layout.map_step = column.saturating_sub(outer).max(1);
        }
        let inner = if first.key.is_some() { Parent::Key(column) } else { Parent::Dash(column) };
        let mut added = inside.added.as_slice();
        let mut kept = None;
        for (index, &entry) in entries.iter().enumerate() {
            if entry.removed {
                self.remove_lines(entry, kept, index + 1 == entries.len(), column);
                continue;
            }
            if entry.key.is_some() && entry.key == self.last_key {
                self.copy_to(entry.start);
                for (key, content) in std::mem::take(&mut added) {
                    self.add(*key, content, column, None);
                    self.writer.new_line(column);
                }
            }
            self.update(entry, inside, inner);
            kept = Some(entry);
        }
        if added.is_empty() {
            return;
        }
        self.copy_to(lines.entry_end(last.end, column));
        self.keep_last_scalar();
        let is_spaced = matches!(entries, [.., before, _] if last.key.is_none() && self.is_spaced(*before, last));
        for (key, content) in added {
            if is_spaced {
                self.writer.new_line(0);
            }
            self.writer.new_line(column);
            self.add(*key, content, column, Some(last));
        }
    }

    fn add(
        &mut self,
        key: Option<&str>,
        content: &ValueRef<'_>,
        column: usize,
        neighbour: Option<Child>,
    ) {
        let model = neighbour.map(|entry| (entry.value, self.record(entry.value)));
        let flow_model = model.filter(|(id, record)| match (record.kind, content) {
            (NodeKind::Map { flow }, ValueRef::Map(_))
            | (NodeKind::List { flow }, ValueRef::List(_)) => flow && record.next() > id + 1,
            _ => false,
        });
        let outer = self.writer.layout;
        if let Some(key) = key {
            self.writer.key(key, Some(column));
        } else {
            let gap = model.filter(|(_, record)| !self.lines.ends_line(record.lead() + 1));
            let step = gap
                .map_or(2, |(_, record)| self.lines.skip_spaces(record.lead() + 1) - record.lead());
            self.writer.layout.item_step = step;
            self.writer.dash();
        }
        match (flow_model, key) {
            (Some((id, _)), _) => {
                self.writer.out.extend(key.map(|_| ' '));
                self.imitate_flow(id);
                self.writer.flow(content);
            }
            (None, Some(_)) => self.writer.value(content, column),
            (None, None) => self.writer.node(content, column + self.writer.layout.item_step),
        }
        self.writer.layout = outer;
    }

    /// Whether a blank line that is not part of a value separates two entries.
    fn is_spaced(&self, upper: Child, lower: Child) -> bool {
        let mut gap =
            std::iter::successors(Some(upper.end), |&at| self.lines.start_below(at)).skip(1);
        !self.keeps_blank_lines(lower)
            && gap
                .find(|&at| at >= lower.start || self.lines.is_blank(at))
                .is_some_and(|at| at < lower.start)
    }

    /// Whether `entry` ends in a `|+` scalar, which takes in the blank lines below it.
    fn keeps_blank_lines(&self, entry: Child) -> bool {
        self.header(self.record(entry.value).next() - 1)
            .is_some_and(|header| self.lines.0[header].contains('+'))
    }

    /// Cuts `entry`. `kept` is the nearest entry above it that stays.
    fn remove_lines(&mut self, entry: Child, kept: Option<Child>, is_last: bool, column: usize) {
        let lines = self.lines;
        let mut end = lines.entry_end(entry.end, column);
        let above = lines
            .end_above(entry.start)
            .filter(|&at| lines.begins_line(entry.start) && at >= self.cursor);
        let Some(mut start) = above else {
            // It shares its line with a dash, or opens the file: what follows moves up.
            return self.cut(entry.start..lines.skip(end, u8::is_ascii_whitespace));
        };
        let blank_below =
            |at| lines.start_below(at).filter(|&at| at < lines.0.len() && lines.is_blank(at));
        // A line of white space can be the last line of a block scalar.
        let gap_above = lines.is_blank(start) && kept.is_some_and(|kept| kept.end < start);
        if kept.is_some_and(|kept| self.keeps_blank_lines(kept)) || kept.is_none() {
            while let Some(blank) = blank_below(end) {
                end = lines.end(blank);
            }
        } else if gap_above && (is_last || blank_below(end).is_some()) {
            start = lines.end_above(start).unwrap_or(start);
        }
        self.cut(start..end);
        let follows_scalar =
            kept.is_some_and(|kept| self.header(self.record(kept.value).next() - 1).is_some());
        if end == lines.0.len() && follows_scalar {
            self.writer.new_line(0);
        }
    }

    /// A block scalar that ends the text has no final line break, and must not gain one.
    fn keep_last_scalar(&mut self) {
        let Some(header) = self.copied_header.take_if(|_| self.cursor == self.lines.0.len()) else {
            return;
        };
        let out = &mut self.writer.out;
        let end = super::Lines(out).skip(header, |byte| !byte.is_ascii_whitespace());
        let stripped = out[header..end].replace(['+', '-'], "") + "-";
        out.replace_range(header..end, &stripped);
    }
}
