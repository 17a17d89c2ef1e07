//! A parsed text: the text itself, and a flat table of its nodes.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::lines::Lines;
use super::table::{Id, NodeKind, NodeRecord, Table};
use super::{Error, Position, parse};

/// YAML's own limit for a key that has no `?` before it.
const MAX_YAML_KEY_CHARS: usize = 1024;
/// The parser buffers the tokens of this much text, so JSON needs a limit too.
const MAX_JSON_KEY_CHARS: usize = 256 << 10;

/// A YAML text of any number of documents, with the place of every node.
pub struct Document {
    text: String,
    pub(super) table: Table,
    line_starts: OnceLock<Vec<usize>>,
}

impl Document {
    /// Parses `text`. A repeated key is an error.
    pub fn parse(text: String) -> Result<Self, Error> {
        let document = Self::parse_with_duplicates(text)?;
        let duplicate = document.duplicate_keys().next();
        duplicate.map_or(Ok(document), Err)
    }

    /// Parses `text`, and leaves repeated keys for [`Self::duplicate_keys`] to report.
    pub(crate) fn parse_with_duplicates(text: String) -> Result<Self, Error> {
        Self::parse_within(text, MAX_YAML_KEY_CHARS)
    }

    /// Parses JSON, in which a key may be repeated, and may be longer than YAML allows.
    pub(crate) fn parse_json(text: String) -> Result<Self, Error> {
        Self::parse_within(text, MAX_JSON_KEY_CHARS)
    }

    fn parse_within(text: String, max_key_chars: usize) -> Result<Self, Error> {
        let table = parse::table(&text, max_key_chars)?;
        Ok(Self { text, table, line_starts: OnceLock::new() })
    }

    /// An [`Error::DuplicateKey`] for each repeated key, in the order of the text.
    pub(crate) fn duplicate_keys(&self) -> impl Iterator<Item = Error> + '_ {
        let position = |key: Id| self.position(self.table.records[key].start());
        self.table.duplicates.iter().map(move |&(first, repeat)| Error::DuplicateKey {
            position: position(repeat),
            first: position(first),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// The bytes of each comment that starts within `span`, without its `#`.
    pub(crate) fn comments(&self, span: Range<usize>) -> &[Range<usize>] {
        let all = &self.table.comments;
        let from = all.partition_point(|comment| comment.start <= span.start);
        let rest = &all[from..];
        &rest[..rest.partition_point(|comment| comment.start <= span.end)]
    }

    pub(crate) fn first_alias(&self) -> Option<Position> {
        let is_alias = |record: &&NodeRecord| matches!(record.kind, NodeKind::Alias { .. });
        self.table.last_alias.values().next()?;
        Some(self.position(self.table.records.iter().find(is_alias)?.start()))
    }

    pub fn position(&self, offset: usize) -> Position {
        let starts = self.line_starts.get_or_init(|| self.lines().starts().collect());
        let line = starts.partition_point(|&start| start <= offset);
        let before = self.text.get(starts[line - 1]..offset).unwrap_or_default();
        Position { line, column: before.chars().count() + 1 }
    }

    pub(super) fn lines(&self) -> Lines<'_> {
        Lines(&self.text)
    }

    /// The key called `name` that is written in `map` itself.
    pub(super) fn own_key(&self, map: Id, name: &str) -> Option<Id> {
        let text = |key: Id| self.table.scalar(&self.text, key);
        let found = match self.table.sorted_keys.get(&map) {
            Some(keys) => keys.get(keys.partition_point(|&key| text(key) < Some(name))).copied(),
            None => self.table.children(map).step_by(2).find(|&key| text(key) == Some(name)),
        };
        found.filter(|&key| text(key) == Some(name))
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({} bytes)", self.text.len())
    }
}
