//! Adding to and removing from a collection in brackets or braces.

use super::{Child, Parent, Splicer};
use crate::yaml::edit::action::ChildActions;
use crate::yaml::table::{Id, NodeKind};

impl Splicer<'_> {
    /// Edits a flow collection, of whose `entries` at least one stays.
    pub(super) fn flow(&mut self, id: Id, entries: &[Child], inside: &ChildActions<'_>) {
        let last_kept = entries.iter().rposition(|entry| !entry.removed);
        let (Some(&last), Some(last_kept)) = (entries.last(), last_kept) else {
            return;
        };
        let (lines, record) = (self.lines, self.record(id));
        self.imitate_flow(last.value);
        self.imitate_flow(id);
        // `[key: value]` holds a map without braces, which has room for one entry only.
        let is_bare_pair = last.end == record.end();
        let needs_braces = is_bare_pair && !inside.added.is_empty();
        if needs_braces {
            self.copy_to(record.start());
            self.writer.out.push('{');
        }
        let comma = |entry: Child| {
            let at = (!is_bare_pair).then(|| lines.next_token(entry.end))?;
            (lines.byte(at) == Some(b',')).then_some(at)
        };
        let stop = |entry: Child| comma(entry).map_or(entry.end, |at| at + 1);
        let has_trailing_comma = comma(last).is_some();
        let column =
            (!is_bare_pair && lines.begins_line(last.start)).then(|| lines.column(last.start));
        let place = if last.key.is_some() { Parent::FlowKey } else { Parent::FlowList };

        let mut added = inside.added.as_slice();
        for (index, &entry) in entries.iter().enumerate() {
            if entry.removed {
                let previous_end = (index > last_kept).then(|| stop(entries[index - 1]));
                self.remove_entry(entry.start, stop(entry), previous_end);
                continue;
            }
            if entry.key.is_some() && entry.key == self.last_key {
                self.copy_to(entry.start);
                for (key, content) in std::mem::take(&mut added) {
                    self.writer.flow_entry(*key, content);
                    self.writer.out.push_str(", ");
                }
            }
            self.update(entry, inside, place);
            if index == last_kept {
                match (comma(entry), has_trailing_comma || !added.is_empty()) {
                    (Some(at), false) => self.cut(at..at + 1),
                    (None, true) => {
                        self.copy_to(entry.end);
                        self.writer.out.push_str(if self.writer.out.ends_with(':') {
                            " ,"
                        } else {
                            ","
                        });
                    }
                    _ => {}
                }
            }
        }

        let end = stop(last);
        for (index, (key, content)) in added.iter().enumerate() {
            self.copy_to(if column.is_some() && lines.ends_line(end) {
                lines.end(end)
            } else {
                end
            });
            match column {
                Some(column) => self.writer.new_line(column),
                None => self.writer.out.push(' '),
            }
            self.writer.flow_entry(*key, content);
            if has_trailing_comma || index + 1 < added.len() {
                self.writer.out.push(',');
            }
        }
        if needs_braces {
            self.writer.out.push('}');
        }
    }

    /// Cuts an entry with its comma. Where no later entry stays, `previous_end` is given, and the
    /// space before the entry goes rather than the space after it.
    fn remove_entry(&mut self, start: usize, stop: usize, previous_end: Option<usize>) {
        let lines = self.lines;
        let has_own_lines = lines.begins_line(start) && lines.ends_line(stop);
        match (has_own_lines.then(|| lines.end_above(start)).flatten(), previous_end) {
            (Some(above), _) => self.cut(above..lines.end(stop)),
            (None, Some(end)) if lines.0[end..start].trim().is_empty() => self.cut(end..stop),
            (None, _) if lines.ends_line(stop) => self.cut(start..stop),
            (None, _) => self.cut(start..lines.skip_spaces(stop)),
        }
    }

    /// Takes over the quotes and padding of `id`, if it is a flow map with entries.
    pub(super) fn imitate_flow(&mut self, id: Id) {
        let record = self.record(id);
        if record.kind == (NodeKind::Map { flow: true }) && record.next() > id + 1 {
            let layout = &mut self.writer.layout;
            layout.padded = self.lines.byte(record.start() + 1) == Some(b' ');
            layout.quote_all =
                self.lines.byte(self.document.table.records[id + 1].start()) == Some(b'"');
        }
    }
}
