//! A three-way merge by keys and items. The result is put together from the texts of both sides,
//! so that their comments and style stay.

mod entry;
mod pairing;
mod text;
mod versions;

use self::entry::{Entry, Shape};
pub use self::versions::{Side, Versions};
use super::node::block_scalars;
use super::{Document, Error, Node, Value};

/// Picks a side for each conflict, given its name: the keys that lead to it, joined by dots.
pub type ConflictResolver<'a> = dyn FnMut(&str) -> Side + 'a;

/// What is particular to the merge of one kind of file. Each function is given the keys of a node.
#[derive(Clone, Copy)]
pub struct Policy {
    /// The names of an item of a list: the one that it keeps, and a second that no other item may
    /// have. Changes made under different second names are not mixed. An item without names is
    /// known by its content.
    pub names: fn(Node<'_>) -> Option<(String, String)>,
    /// Whether the items of a list are known by their place, as long as its length stays.
    pub is_positional: fn(&[&str]) -> bool,
    /// Whether a map that both sides added must not be mixed from the two.
    pub is_unit: fn(&[&str], Node<'_>) -> bool,
    /// The text for a scalar that each side changed in its own way, if that is no conflict.
    pub blend: fn(&[&str], Versions<Option<&str>>) -> Option<String>,
}

impl Policy {
    /// Items are known by their content, maps are always mixed, and scalars never.
    pub const PLAIN: Self = Self {
        names: |_| None,
        is_positional: |_| false,
        is_unit: |_, _| false,
        blend: |_, _| None,
    };
}

/// Merges two versions of a text with one document. An empty text stands for a missing file.
pub fn merge(
    texts: Versions<String>,
    policy: Policy,
    resolver: &mut ConflictResolver<'_>,
) -> Result<Document, Error> {
    let has_crlf = texts.ours.contains('\r');
    let documents = texts.try_map(|text| {
        let document =
            Document::parse(if text.contains('\r') { text.replace("\r\n", "\n") } else { text })?;
        let second = document.roots().nth(1).map(Node::position);
        second.map_or(Ok(document), |position| Err(Error::SeveralDocuments { position }))
    })?;
    let tops = documents.each_ref().map(Entry::top);
    let out = String::with_capacity(documents.ours.text().len());
    let mut merger = Merger { policy, resolver, keys: Vec::new(), out, block_scalars: Vec::new() };
    match merger.decide(tops.each_ref().map(Option::as_ref)) {
        Some(outcome) => merger.write(tops.each_ref().map(Option::as_ref), outcome, 0),
        None => merger.out.push_str(documents.ours.text()),
    }
    let text = if has_crlf { merger.out.replace('\n', "\r\n") } else { merger.out };
    // Pieces can fail to fit: an alias may lose its anchor, and a block scalar takes in what follows.
    let merged = Document::parse(text).map_err(|_| Error::Unmergeable)?;
    let is_intact = block_scalars(merged.root()).eq(merger.block_scalars);
    is_intact.then_some(merged).ok_or(Error::Unmergeable)
}

type Entries<'e, 'a> = Versions<Option<&'e Entry<'a>>>;

/// What becomes of the value of an entry that stays.
enum Outcome<'a> {
    Take(Side),
    Blend(String),
    /// It is merged from these children, in this order.
    Enter(Shape, Vec<pairing::Row<'a>>),
}

struct Merger<'a, 'b, 'c> {
    policy: Policy,
    resolver: &'b mut ConflictResolver<'c>,
    keys: Vec<String>,
    out: String,
    block_scalars: Vec<&'a str>,
}

impl<'a> Merger<'a, '_, '_> {
    /// `None` if the entry goes.
    fn decide(&mut self, entries: Entries<'_, 'a>) -> Option<Outcome<'a>> {
        let either = |same: fn(&Entry<'_>, &Entry<'_>) -> bool| {
            entries
                .winner_by(|a, b| a.zip(*b).map_or(a.is_none() && b.is_none(), |(a, b)| same(a, b)))
        };
        let are_blocks =
            [entries.ours, entries.theirs].iter().all(|entry| entry.is_some_and(Entry::is_block));
        // Block collections are entered even if only comments differ, so that those are merged too.
        let evident =
            either(Entry::is_written_like).or_else(|| either(Entry::means).filter(|_| !are_blocks));
        let side = match evident {
            Some(side) => side,
            None => match self.combine(entries) {
                Some(outcome) => return Some(outcome),
                None => {
                    either(Entry::means).unwrap_or_else(|| (self.resolver)(&self.keys.join(".")))
                }
            },
        };
        entries.of(side).map(|_| Outcome::Take(side))
    }

    fn combine(&self, entries: Entries<'_, 'a>) -> Option<Outcome<'a>> {
        let (ours, theirs) = entries.ours.zip(entries.theirs)?;
        let keys: Vec<_> = self.keys.iter().map(String::as_str).collect();
        let Some(shape) = ours.shape().or(theirs.shape()) else {
            let texts = entries.map(|entry| entry?.node().as_str());
            return (self.policy.blend)(&keys, texts).map(Outcome::Blend);
        };
        let fits = |entry: &Entry<'_>| entry.shape() == Some(shape) || entry.is_null();
        let base = entries.base.filter(|base| !base.is_null());
        let is_new_unit =
            base.is_none() && !keys.is_empty() && (self.policy.is_unit)(&keys, ours.node());
        let second_name =
            |entry: &Entry<'_>| (self.policy.names)(entry.node()).map(|(_, second)| second);
        let is_renamed =
            ours.key.is_none() && !keys.is_empty() && second_name(ours) != second_name(theirs);
        if is_new_unit || is_renamed || ![ours, theirs].into_iter().chain(base).all(fits) {
            return None;
        }
        let children = entries.map(|entry| entry.map(Entry::children).unwrap_or_default());
        Some(Outcome::Enter(
            shape,
            pairing::rows(
                children,
                shape,
                self.policy,
                &Vec::from_iter(self.keys.iter().map(String::as_str)),
            )?,
        ))
    }

    /// Writes an entry from its key or dash on, which is at `column`.
    fn write(&mut self, entries: Entries<'_, 'a>, outcome: Outcome<'a>, column: usize) {
        let Some(ours) = entries.ours.or(entries.theirs) else {
            return;
        };
        let beside = text::pick(entries.map(|entry| entry.map(|entry| entry.beside)));
        let openings = entries
            .map(|entry| entry.map(|entry| text::shift(&entry.opening, entry.column, column)));
        let opening = text::pick(openings.each_ref().map(Option::as_deref));
        match outcome {
            Outcome::Take(side) => {
                let entry = entries.of(side).unwrap_or(ours);
                entry.write(&mut self.out, beside, column);
                self.block_scalars.extend(block_scalars(entry.written()));
            }
            Outcome::Blend(text) => {
                self.out.extend([opening, " ", Value::Str(text).to_yaml().trim_end(), beside]);
            }
            Outcome::Enter(shape, rows) => {
                self.out.push_str(opening);
                let model = [entries.ours, entries.theirs]
                    .into_iter()
                    .flatten()
                    .find(|entry| entry.is_block());
                self.write_children(shape, &rows, model.unwrap_or(ours), beside, column);
            }
        }
        self.out.push_str(&text::comments(
            entries.map(|entry| entry.map(|entry| (entry.below, entry.column))),
            column,
        ));
    }

    fn write_children(
        &mut self,
        shape: Shape,
        rows: &[pairing::Row<'a>],
        model: &Entry<'_>,
        beside: &str,
        column: usize,
    ) {
        let (step, is_compact) = model.indentation();
        let (is_top, column) = (self.keys.is_empty(), column + step);
        // An anchor after the dash would pass to a first child on the same line.
        let is_compact = is_compact && (is_top || self.out.ends_with('-'));
        let mut is_first = true;
        for row in rows {
            let entries = row.entries.each_ref().map(Option::as_ref);
            self.keys.push(row.name.clone());
            if let Some(outcome) = self.decide(entries) {
                let above = text::comments(
                    entries.map(|entry| entry.map(|entry| (entry.above, entry.column))),
                    column,
                );
                let lead = format!("{above}\n{:column$}", "");
                if is_first && is_compact {
                    let gap = if is_top { 0 } else { step.saturating_sub(1) };
                    self.out.extend([
                        " ".repeat(gap).as_str(),
                        if is_top { lead.trim_start_matches('\n') } else { lead.trim_start() },
                    ]);
                } else {
                    self.out.extend([if is_first { beside } else { "" }, &lead]);
                }
                self.write(entries, outcome, column);
                is_first = false;
            }
            self.keys.pop();
        }
        if is_first {
            self.out.extend([if is_top { "" } else { " " }, shape.empty(), beside]);
        }
    }
}
