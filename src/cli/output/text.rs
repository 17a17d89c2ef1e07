//! Putting names into sentences, terminals and shell commands so that they stay text.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

/// One line with control characters, and those that reorder text, spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spelt = |c: char| {
        if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }
    };
    text.chars().map(spelt).collect::<String>().into()
}

/// A command that a POSIX shell splits into exactly these words.
pub fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    // Only a NUL cannot be quoted, and no name or path has one.
    let quote = |word| shlex::try_quote(word).unwrap_or(word.into());
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn nothing_reaches_the_terminal_as_a_command(text in "[a\\x00-\\x1f\\x7f\\u{9b}\\u{202e}]{0,8}") {
        prop_assert!(printable(&text).chars().all(|c| c.is_ascii_graphic()));
    }

    }
}
