//! Carries a conflict between two common ancestors over into the merge that git needs them for.
//!
//! When two branches have merged each other, git first merges their common ancestors, and takes the
//! result for the base even if it has conflicts. A sops file then has our side of each. Taken as it
//! is, that base would make the other side win without a word.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::sops::{Content, DecryptedFile, Error, METADATA_KEY, ValueEdit};
use crate::yaml::{Node, Path};

const MARK: &str = "# sadopt conflict at ";

/// `text` with a comment for each of `conflicts`. They go into its metadata, where sops ignores them.
pub fn with_conflict_marks(text: &str, conflicts: &[String]) -> String {
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let Some((values, metadata)) = text.rsplit_once(&format!("\n{METADATA_KEY}:{line_break}"))
    else {
        return text.to_owned();
    };
    let indent = &metadata[..metadata.len() - metadata.trim_start_matches(' ').len()];
    let marks = conflicts.iter().map(|name| {
        format!("{indent}{MARK}{}: {}{line_break}", Timestamp::now(), name.escape_debug())
    });
    format!("{values}\n{METADATA_KEY}:{line_break}{}{metadata}", String::from_iter(marks))
}

/// Gives `base` a value that neither side has, wherever it alone marks a conflict.
pub(super) fn unsettle(base: &mut DecryptedFile, sides: [&DecryptedFile; 2]) -> Result<(), Error> {
    let marks = base.document().text().lines().map(str::trim).filter(|line| line.starts_with(MARK));
    let marks =
        marks.filter(|mark| !sides.iter().any(|side| side.document().text().contains(mark)));
    let mut edits = BTreeMap::new();
    for mark in marks {
        let conflict = mark.split_once(": ").map_or("", |(_, name)| name);
        for root in sides.iter().filter_map(|side| side.document().root()) {
            let mut paths = Vec::new();
            leaves_of(root, conflict, &mut Vec::new(), &mut paths);
            edits.extend(paths.into_iter().map(|keys| {
                (
                    keys.join("."),
                    ValueEdit::Set(Path::keys(keys), Content::Text(mark.to_owned().into())),
                )
            }));
        }
    }
    if let Some(edited) = base.edited(&Vec::from_iter(edits.into_values()))? {
        *base = edited;
    }
    Ok(())
}

/// Collects the keys of each scalar at or below the name of a `conflict`.
fn leaves_of<'a>(
    node: Node<'a>,
    conflict: &str,
    keys: &mut Vec<&'a str>,
    paths: &mut Vec<Vec<&'a str>>,
) {
    let name = keys.join(".").escape_debug().to_string() + ".";
    if node.text().is_some() && name.starts_with(&format!("{conflict}.")) {
        paths.push(keys.clone());
    }
    for (key, value) in node.entries() {
        keys.push(key.text().unwrap_or_default());
        leaves_of(value, conflict, keys, paths);
        keys.pop();
    }
}
