//! Merging the text between values, which never conflicts.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Side, Versions};

/// Moves every line but the first from column `from` to column `to`.
pub(super) fn shift(text: &str, from: usize, to: usize) -> Cow<'_, str> {
    if from == to {
        return text.into();
    }
    let mut lines = text.split('\n');
    let mut out = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        let indentation = line.len() - line.trim_start_matches(' ').len();
        out.push('\n');
        out.extend(std::iter::repeat_n(' ', if line.is_empty() { 0 } else { to }));
        out.push_str(&line[indentation.min(from)..]);
    }
    out.into()
}

/// The version that was changed, or else ours.
pub(super) fn pick(texts: Versions<Option<&str>>) -> &str {
    texts
        .of(texts.winner().unwrap_or(Side::Ours))
        .or(texts.ours)
        .or(texts.theirs)
        .unwrap_or_default()
}

/// Merges comment lines, each version given with its entry's column. Where both sides changed them,
/// a line that either added stays, and one that either removed goes.
pub(super) fn comments(versions: Versions<Option<(&str, usize)>>, column: usize) -> String {
    let shifted = versions.map(|version| version.map(|(text, from)| shift(text, from, column)));
    let texts = shifted.each_ref().map(Option::as_deref);
    let (None, Some(ours), Some(theirs)) = (texts.winner(), texts.ours, texts.theirs) else {
        return pick(texts).to_owned();
    };
    let known = texts.map(|text| {
        HashSet::<&str>::from_iter(text.unwrap_or_default().split('\n').map(str::trim))
    });
    let is_blank = |line: &str| line.trim().is_empty();
    let mut lines: Vec<_> = ours.split('\n').collect();
    lines.retain(|line| {
        is_blank(line) || known.theirs.contains(line.trim()) || !known.base.contains(line.trim())
    });
    let is_new = |line: &&str| {
        !is_blank(line) && !known.ours.contains(line.trim()) && !known.base.contains(line.trim())
    };
    let end =
        lines.iter().rposition(|line| !is_blank(line)).map_or(1, |last| last + 1).min(lines.len());
    lines.splice(end..end, theirs.split('\n').filter(is_new));
    lines.join("\n")
}
