//! The lines of git's ignore and attribute files.

use std::path::Path;

pub(crate) const IGNORE_FILE: &str = ".gitignore";

/// `text` with those of `lines` that it lacks, or `None` if it has them all.
pub(crate) fn with_lines(text: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let has = |line: &String| text.lines().any(|known| known.trim() == line);
    let added: String =
        lines.into_iter().filter(|line| !has(line)).map(|line| line + line_break).collect();
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { line_break };
    (!added.is_empty()).then(|| [text, gap, &added].concat())
}

/// The pattern that matches this one path from the root.
pub(crate) fn pattern(path: &Path) -> String {
    let literal = |c: char| match c {
        '*' | '?' | '[' | '\\' => format!("\\{c}"),
        ' ' | '\t' | '\n' | '\r' => "[[:space:]]".to_owned(),
        _ => c.to_string(),
    };
    let path = path.to_string_lossy();
    "/".to_owned() + &path.chars().map(literal).collect::<String>()
}
