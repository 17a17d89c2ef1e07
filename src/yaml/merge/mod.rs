//! A three-way merge by keys and items. The result is put together from the texts of both sides,
//! so that their comments and style stay.

mod entry;
mod pairing;
mod text;
mod versions;

use self::entry::{EntryText, Shape};
pub use self::versions::{Side, Versions};
use super::node::block_scalars;
use super::{Document, Error, Node, Value};

/// Picks a side for each conflict, given its name: the keys that lead to it, joined by dots.
pub type ConflictResolver<'a> = dyn FnMut(&str) -> Side + 'a;

/// What is particular to the merge of one kind of file. Each function is given the keys of a node.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Two names for an item of a list, such as a Secret's `namespace/name` and its resource key.
    /// The first pairs the item's versions. The second must be unique too, and the item conflicts
    /// if the sides disagree on it. An item without names is paired by its content.
    pub names: fn(Node<'_>) -> Option<(String, String)>,
    /// Whether the items of a list are known by their place, as long as its length stays.
    pub is_positional: fn(&[&str]) -> bool,
    /// Whether a map that both sides added must not be mixed from the two.
    pub is_unit: fn(&[&str], Node<'_>) -> bool,
    /// The text for a scalar that each side changed in its own way, if that is no conflict.
    pub merge_scalars: fn(&[&str], Versions<Option<&str>>) -> Option<String>,
}

impl Policy {
    /// Items are known by their content, maps are always mixed, and scalars never.
    pub const PLAIN: Self = Self {
        names: |_| None,
        is_positional: |_| false,
        is_unit: |_, _| false,
        merge_scalars: |_, _| None,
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
    let tops = documents.each_ref().map(EntryText::top);
    let out = String::with_capacity(documents.ours.text().len());
    let mut merger = Merger { policy, resolver, keys: Vec::new(), out, block_scalars: Vec::new() };
    match merger.decide(tops.each_ref().map(Option::as_ref)) {
        Some(resolution) => merger.write(tops.each_ref().map(Option::as_ref), resolution, 0),
        None => merger.out.push_str(documents.ours.text()),
    }
    let text = if has_crlf { merger.out.replace('\n', "\r\n") } else { merger.out };
    // Pieces can fail to fit: an alias may lose its anchor, and a block scalar takes in what follows.
    let merged = Document::parse(text).map_err(|_| Error::Unmergeable)?;
    let is_intact = block_scalars(merged.root()).eq(merger.block_scalars);
    is_intact.then_some(merged).ok_or(Error::Unmergeable)
}

type Entries<'e, 'a> = Versions<Option<&'e EntryText<'a>>>;

/// What becomes of the value of an entry that stays.
enum Resolution<'a> {
    Take(Side),
    MergedScalar(String),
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
    fn decide(&mut self, entries: Entries<'_, 'a>) -> Option<Resolution<'a>> {
        let either = |same: fn(&EntryText<'_>, &EntryText<'_>) -> bool| {
            entries
                .winner_by(|a, b| a.zip(*b).map_or(a.is_none() && b.is_none(), |(a, b)| same(a, b)))
        };
        let are_blocks = [entries.ours, entries.theirs]
            .iter()
            .all(|entry| entry.is_some_and(EntryText::is_block));
        // Block collections are entered even if only comments differ, so that those are merged too.
        let evident = either(EntryText::is_written_like)
            .or_else(|| if are_blocks { None } else { either(EntryText::has_same_value) });
        let side = match evident {
            Some(side) => side,
            None => match self.combine(entries) {
                Some(resolution) => return Some(resolution),
                None => either(EntryText::has_same_value)
                    .unwrap_or_else(|| (self.resolver)(&self.keys.join("."))),
            },
        };
        entries.of(side).map(|_| Resolution::Take(side))
    }

    fn combine(&self, entries: Entries<'_, 'a>) -> Option<Resolution<'a>> {
        let (ours, theirs) = entries.ours.zip(entries.theirs)?;
        let keys: Vec<_> = self.keys.iter().map(String::as_str).collect();
        let Some(shape) = ours.shape().or(theirs.shape()) else {
            let texts = entries.map(|entry| entry?.node().as_str());
            return (self.policy.merge_scalars)(&keys, texts).map(Resolution::MergedScalar);
        };
        let fits = |entry: &EntryText<'_>| entry.shape() == Some(shape) || entry.is_null();
        let base = entries.base.filter(|base| !base.is_null());
        let is_new_unit =
            base.is_none() && !keys.is_empty() && (self.policy.is_unit)(&keys, ours.node());
        let second_name =
            |entry: &EntryText<'_>| (self.policy.names)(entry.node()).map(|(_, second)| second);
        let is_renamed =
            ours.key.is_none() && !keys.is_empty() && second_name(ours) != second_name(theirs);
        if is_new_unit || is_renamed || ![ours, theirs].into_iter().chain(base).all(fits) {
            return None;
        }
        let children = entries.map(|entry| entry.map(EntryText::children).unwrap_or_default());
        Some(Resolution::Enter(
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
    fn write(&mut self, entries: Entries<'_, 'a>, resolution: Resolution<'a>, column: usize) {
        let Some(ours) = entries.ours.or(entries.theirs) else {
            return;
        };
        let beside = text::pick(entries.map(|entry| entry.map(|entry| entry.beside)));
        let openings = entries
            .map(|entry| entry.map(|entry| text::shift(&entry.opening, entry.column, column)));
        let opening = text::pick(openings.each_ref().map(Option::as_deref));
        match resolution {
            Resolution::Take(side) => {
                let entry = entries.of(side).unwrap_or(ours);
                entry.write(&mut self.out, beside, column);
                self.block_scalars.extend(block_scalars(entry.written()));
            }
            Resolution::MergedScalar(text) => {
                self.out.extend([opening, " ", Value::Str(text).to_yaml().trim_end(), beside]);
            }
            Resolution::Enter(shape, rows) => {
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
        model: &EntryText<'_>,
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
            if let Some(resolution) = self.decide(entries) {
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
                self.write(entries, resolution, column);
                is_first = false;
            }
            self.keys.pop();
        }
        if is_first {
            self.out.extend([if is_top { "" } else { " " }, shape.empty(), beside]);
        }
    }
}
