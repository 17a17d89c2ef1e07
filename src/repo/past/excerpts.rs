//! Tells, without parsing a file, that certain parts of it are as in another version.
//!
//! A long history has hundreds of versions of a large file, and few of them change a given Secret.

use std::ops::Range;

use memchr::memmem;

use crate::model::is_key_character;

/// Pieces of one version, each with how often it occurs there.
pub struct Excerpts(Vec<(String, usize)>);

impl Excerpts {
    /// The lines of each of `spans`, and the `names` that a part which is absent would have.
    pub fn of(
        text: &str,
        spans: impl IntoIterator<Item = Range<usize>>,
        names: impl IntoIterator<Item = String>,
    ) -> Self {
        let pieces =
            spans.into_iter().map(|span| with_next_line(text, span).to_owned()).chain(names);
        Self(pieces.map(|piece| (piece.clone(), occurrences(text.as_bytes(), &piece))).collect())
    }

    pub fn are_in(&self, other: &[u8]) -> bool {
        self.0.iter().all(|(piece, count)| occurrences(other, piece) == *count)
    }
}

/// The lines of `span`, and the start of the next one that has content, which shows that nothing
/// was added at the end.
fn with_next_line(text: &str, span: Range<usize>) -> &str {
    let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
    let mut end = start + text[start..span.end].trim_end().len();
    for (number, line) in text[end..].split_inclusive('\n').enumerate() {
        if number > 0 && !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            return &text[start..end + line.find(':').unwrap_or(line.len())];
        }
        end += line.len();
    }
    &text[start..]
}

/// How often `piece` is in `text`, other than as part of a longer name.
fn occurrences(text: &[u8], piece: &str) -> usize {
    let is_in_name = |at: Option<usize>| {
        at.and_then(|at| text.get(at)).is_some_and(|byte| is_key_character(*byte))
    };
    let found = memmem::find_iter(text, piece);
    found
        .filter(|start| !is_in_name(start.checked_sub(1)) && !is_in_name(Some(start + piece.len())))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_change_within_a_part_shows_and_none_outside_it() {
        let text = "a:\n  k: 1\ndb:\n  k: 2\n  # note\nz:\n  k: 3\n";
        let span = text.find("db").unwrap()..text.find("  # note").unwrap();
        let excerpts = Excerpts::of(text, [span], ["new".to_owned()]);
        let is_unchanged_by = |old, new| excerpts.are_in(text.replace(old, new).as_bytes());
        assert!(is_unchanged_by("k: 1", "k: 9") && is_unchanged_by("k: 3", "k: 3\nnew-db: 1"));
        assert!(!is_unchanged_by("k: 2", "k: 9") && !is_unchanged_by("db:\n", "db:\n  j: 1\n"));
        assert!(
            !is_unchanged_by("note\n", "note\n  l: 1\n")
                && !is_unchanged_by("k: 3", "k: 3\nnew: 1")
        );
    }
}
