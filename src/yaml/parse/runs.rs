//! A fast path for what makes up nearly all of a large file: runs of `key:` and `key: word` lines.
//!
//! The parser reads the text without these runs. Each is followed by a line of the same form and
//! column, its witness. If the parser takes the witness for a key of a block map, it would have
//! taken the run for entries of that map, and their events are made here instead.
//! Where that map is an item of a list, a run may go on through the next items, as in the inventory.

use std::ops::Range;

use granit_parser::{Event, Marker, ScalarStyle, Span, StructureStyle};

use super::builder::Builder;
use crate::yaml::MAX_NODES;
use crate::yaml::document::Table;
use crate::yaml::lines::Lines;
use crate::yaml::render::MAX_SIMPLE_KEY;

const DASH: &str = "- ";

struct Line {
    start: usize,
    /// Whether `- ` precedes the key.
    opens_item: bool,
    key: Range<usize>,
    /// Empty if nothing follows the colon.
    word: Range<usize>,
    /// The start of the next line.
    end: usize,
}

impl Line {
    fn read(text: &str, start: usize) -> Option<Self> {
        let lines = Lines(text);
        let indented = lines.skip(start, |&byte| byte == b' ');
        let opens_item = text[indented..].starts_with(DASH);
        let key = if opens_item { indented + DASH.len() } else { indented };
        let colon = lines.skip(key, |byte| byte.is_ascii_alphanumeric() || b"_-./".contains(byte));
        let is_key = text[key..colon]
            .trim_start_matches('.')
            .starts_with(|c: char| c.is_ascii_alphanumeric());
        (is_key && colon - key <= MAX_SIMPLE_KEY && lines.byte(colon) == Some(b':'))
            .then_some(())?;
        let word = match text.as_bytes()[colon + 1..] {
            [b' ', first, ..] if first.is_ascii_alphanumeric() => {
                colon + 2..word_end(text, colon + 2)
            }
            _ => colon + 1..colon + 1,
        };
        let line_break = ["\n", "\r\n"]
            .into_iter()
            .find(|line_break| text[word.end..].starts_with(line_break))?;
        (!text[word.clone()].ends_with(':')).then(|| Self {
            start,
            opens_item,
            key: key..colon,
            end: word.end + line_break.len(),
            word,
        })
    }

    fn column(&self) -> usize {
        self.key.start - self.start
    }
}

/// Skips visible ASCII. Within a block there is no early exit, so it is checked in one step.
fn word_end(text: &str, start: usize) -> usize {
    let (blocks, _) = text.as_bytes()[start..].as_chunks::<32>();
    let is_visible =
        |block: &&[u8; 32]| block.iter().fold(true, |all, byte| all & byte.is_ascii_graphic());
    Lines(text)
        .skip(start + 32 * blocks.iter().take_while(is_visible).count(), u8::is_ascii_graphic)
}

fn simple_lines(text: &str) -> Vec<Line> {
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < text.len() && lines.len() < MAX_NODES {
        let line = Line::read(text, start);
        start = match &line {
            Some(line) => line.end,
            None => text[start..].find('\n').map_or(text.len(), |end| start + end + 1),
        };
        lines.extend(line);
    }
    lines
}

/// The runs of at least `shortest` lines, each with its witness.
fn runs(lines: &[Line], shortest: usize) -> Vec<(&[Line], &Line)> {
    let mut runs = Vec::new();
    for mut rest in lines.chunk_by(|a, b| a.end == b.start) {
        while let Some(first) = rest.first() {
            let belongs = |line: &&Line| match line.opens_item {
                true => !first.opens_item && line.column() == first.column(),
                false => line.column() >= first.column(),
            };
            let within = rest.iter().take_while(belongs).count();
            let is_like_first = |line: &Line| !line.opens_item && line.column() == first.column();
            let witness = rest[..within].iter().rposition(is_like_first).unwrap_or(0);
            runs.extend((witness >= shortest).then(|| (&rest[..witness], &rest[witness])));
            rest = &rest[witness + 1..];
        }
    }
    runs
}

/// The table of `text`. `None` if it has no run, or if anything is amiss: the parser alone then
/// finds out what.
pub(super) fn table(text: &str, shortest: usize) -> Option<Table> {
    let lines = simple_lines(text);
    let runs = runs(&lines, shortest);
    runs.first()?;
    let (mut rest, mut copied) = (String::new(), 0);
    for (run, witness) in &runs {
        rest.push_str(&text[copied..run.first()?.start]);
        copied = witness.start;
    }
    rest.push_str(&text[copied..]);

    let (mut builder, mut pending, mut skipped) =
        (Builder::new(text), runs.into_iter().peekable(), 0);
    builder.reserve(lines.len());
    for event in super::events(&rest) {
        let (event, mut span) = event.ok()?;
        let bytes = span.byte_range()?;
        let is_witness = |(run, _): &(&[Line], &Line)| {
            run[0].key.start == bytes.start + skipped && !bytes.is_empty()
        };
        if let Some((run, witness)) = pending.next_if(is_witness) {
            (builder.expects_block_key() && bytes.len() == witness.key.len()).then_some(())?;
            add(&mut builder, text, run)?;
            skipped += witness.start - run[0].start;
        }
        span.start = span.start.with_byte_offset(Some(bytes.start + skipped));
        span.end = span.end.with_byte_offset(Some(bytes.end + skipped));
        (text.get(span.byte_range()?) == rest.get(bytes)).then_some(())?;
        builder.event(event, &span).ok()?;
    }
    pending.peek().is_none().then(|| builder.into_table())
}

/// Gives `builder` the events of a run. `None` if its indentation is not that of nested maps.
fn add(builder: &mut Builder<'_>, text: &str, run: &[Line]) -> Option<()> {
    let dash = builder.dash_column();
    let marker = |offset| Marker::new(0, 0, 0).with_byte_offset(Some(offset));
    let mut emit = |event, bytes: &Range<usize>| {
        builder.event(event, &Span::new(marker(bytes.start), marker(bytes.end))).ok()
    };
    let scalar = |bytes: &Range<usize>| {
        let style = ScalarStyle::plain().with_implicit(bytes.is_empty());
        Event::new_scalar(text[bytes.clone()].into(), style, 0, None)
    };
    let mut columns = vec![run.first()?.column()];
    for (index, line) in run.iter().enumerate() {
        let next = run.get(index + 1).map_or(columns[0], Line::column);
        if line.opens_item {
            (dash? + DASH.len() == line.column()).then_some(())?;
            emit(Event::mapping_end(), &line.key)?;
            emit(Event::mapping_start(StructureStyle::Block, 0, None), &line.key)?;
        }
        emit(scalar(&line.key), &line.key)?;
        if line.word.is_empty() && next > line.column() {
            emit(Event::mapping_start(StructureStyle::Block, 0, None), &line.word)?;
            columns.push(next);
        } else {
            emit(scalar(&line.word), &line.word)?;
        }
        while columns.pop_if(|column| *column > next).is_some() {
            emit(Event::mapping_end(), &line.word)?;
        }
        (columns.last() == Some(&next)).then_some(())?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Where each node is, and what it holds.
    fn outline(table: &Table, text: &str) -> Vec<String> {
        let slots = table.slots.iter().enumerate().map(|(id, slot)| {
            format!(
                "{:?} {} {:?}",
                [slot.lead, slot.open, slot.start, slot.end, slot.next],
                slot.is_block(),
                table.scalar(text, id)
            )
        });
        slots
            .chain([format!("{:?} {:?} {:?}", table.roots, table.comments, table.duplicates)])
            .collect()
    }

    /// Whether the fast path was taken. If so, it must agree with the parser.
    fn agrees(text: &str) -> bool {
        let Some(fast) = table(text, 1) else { return false };
        let slow = super::super::with_parser_alone(text).map(|slow| outline(&slow, text));
        assert_eq!(Ok(outline(&fast, text)), slow, "\n{text}");
        true
    }

    fn line() -> impl Strategy<Value = String> {
        prop_oneof![
            12 => "[a-c]:( [a-z0-9][#:,\\]]?[a-z]{0,40})?",
            1 => "(# c|- a|- a: b|- a:|k: [|>]\\+?|k: [\"'\\[{]|[\"'\\]}]|\\? k|: v|k: &x|k: \\*x|&x|word|---|k: v # c|k: v:|\\.\\.\\.a: b|)",
        ]
    }

    #[test]
    fn the_fast_path_gives_what_the_parser_gives_or_nothing() {
        let taken = std::cell::Cell::new(0);
        proptest!(crate::seeded(5000), |(lines in prop::collection::vec((line(), 0..12usize), 0..12), crlf: bool)| {
            let (mut text, mut column) = (String::new(), 0usize);
            for (line, step) in lines {
                text += &format!("{:column$}{line}{}", "", if crlf { "\r\n" } else { "\n" });
                column = match step {
                    0 => column + 1,
                    1..8 if line.ends_with([':', '|', '>', '+', 'x']) => column + 2,
                    8..10 => column.saturating_sub(2),
                    _ => column,
                };
            }
            taken.set(taken.get() + usize::from(agrees(&text)));
        });
        assert!(taken.get() > 1000, "the fast path was taken {} times", taken.get());
    }

    #[test]
    fn so_it_does_across_the_items_of_a_list() {
        let start = "(list:\n  - |  - |  -\n    |- - |-   |list:\n    |\\? - |  - &x\n    )";
        let lead = prop_oneof![6 => "    ", 4 => "  - ", 1 => "(      |    - |- |  |   - |  -  )"];
        let crossed = std::cell::Cell::new(0);
        proptest!(crate::seeded(5000), |(start in start, lines in prop::collection::vec((lead, line()), 1..8))| {
            let rest: String = lines.iter().map(|(lead, line)| format!("{lead}{line}\n")).collect();
            let text = format!("{start}first: 1\n{rest}");
            let lines = simple_lines(&text);
            let crosses = runs(&lines, 1).iter().any(|(run, _)| run.iter().any(|line| line.opens_item));
            crossed.set(crossed.get() + usize::from(agrees(&text) && crosses));
        });
        assert!(crossed.get() > 300, "a run crossed items {} times", crossed.get());
    }
}
