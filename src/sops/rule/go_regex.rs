//! Regular expressions as sops reads them, which is in Go's syntax.
//!
//! The `regex` crate has the same operators, but differs in what is a literal. Go takes `{a,b}`,
//! `\<` and the `-` of `[\w-.]` as text, has `\Q...\E`, and knows no `&&` or `[` within a class. Its
//! `\d`, `\s`, `\w` and `\b` are ASCII. So a pattern is written anew, with every literal escaped.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

/// Go allows a thousand repeats of any class, which is more than fits the crate's default.
const SIZE_LIMIT: usize = 256 << 20;

fn token(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})")).expect("the regex is valid")
}

static REPEAT: LazyLock<Regex> =
    LazyLock::new(|| token(r"\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\}"));
static NAMED_GROUP: LazyLock<Regex> = LazyLock::new(|| token(r"\(\?P?<[0-9A-Za-z_]+>"));
static FLAGS: LazyLock<Regex> = LazyLock::new(|| token(r"\(\?[imsU-]+[:)]|\(\?:"));
static POSIX_CLASS: LazyLock<Regex> = LazyLock::new(|| token(r"\[:\^?[a-z]+:\]"));
static UNICODE_CLASS: LazyLock<Regex> = LazyLock::new(|| token(r"\\[pP](?:\{[^}]*\}|[A-Za-z])"));
static OCTAL: LazyLock<Regex> = LazyLock::new(|| token(r"0[0-7]{0,2}|[1-7][0-7]{1,2}"));
static HEX: LazyLock<Regex> = LazyLock::new(|| token(r"x[0-9A-Fa-f]{2}|x\{[0-9A-Fa-f]+\}"));

/// `None` if the pattern is not valid.
pub(in crate::sops) fn compile(pattern: &str) -> Option<Regex> {
    let (mut rest, mut translated) = (Rest(pattern), String::new());
    while !rest.0.is_empty() {
        translated += &rest.item()?;
    }
    RegexBuilder::new(&translated).size_limit(SIZE_LIMIT).build().ok()
}

/// The part of a pattern that is still to be read. Each method reads one piece, and gives it in the
/// crate's syntax.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn item(&mut self) -> Option<String> {
        if self.skip(r"\Q") {
            let (quoted, after) = self.0.split_once(r"\E").unwrap_or((self.0, ""));
            self.0 = after;
            return Some(quoted.chars().map(literal).collect());
        }
        let respelled = [
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            ("(?)", ""),
        ];
        if let Some((_, ours)) = respelled.into_iter().find(|(theirs, _)| self.skip(theirs)) {
            return Some(ours.to_owned());
        }
        // Go lets a group's name repeat, and start with a digit.
        if self.take("(", &NAMED_GROUP).is_some() {
            return Some("(?:".to_owned());
        }
        if let Some(same) = self.take("{", &REPEAT).or_else(|| self.take("(?", &FLAGS)) {
            return Some(same.to_owned());
        }
        if self.skip("[") {
            return self.bracketed_class();
        }
        let operators = ["(", ")", "|", "*", "+", "?", ".", "^", "$"];
        if let Some(operator) = operators.into_iter().find(|operator| self.skip(operator)) {
            return Some(operator.to_owned());
        }
        self.escaped_class().or_else(|| self.character().map(literal))
    }

    /// What follows a `[`, up to its `]`. One that comes first is a member.
    fn bracketed_class(&mut self) -> Option<String> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            let posix = self.take("[:", &POSIX_CLASS).map(str::to_owned);
            if let Some(class) = posix.or_else(|| self.escaped_class()) {
                members += &class;
                continue;
            }
            members += &literal(self.character()?);
            if !self.0.starts_with("-]") && self.skip("-") {
                members += &format!("-{}", literal(self.character()?));
            }
        }
        Some(format!("{opening}{members}]"))
    }

    /// A class such as `\w` or `\p{Greek}`.
    fn escaped_class(&mut self) -> Option<String> {
        let perl = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
        ];
        if let Some((_, class)) = perl.into_iter().find(|(name, _)| self.skip(name)) {
            return Some(class.to_owned());
        }
        let class = self.take(r"\", &UNICODE_CLASS)?;
        Some(class.replace("p{^", "P{").replace("P{^", "p{"))
    }

    /// One character, as it stands or escaped.
    fn character(&mut self) -> Option<char> {
        if !self.skip(r"\") {
            return self.next();
        }
        if let Some(digits) = self.take("", &OCTAL) {
            return char::from_u32(u32::from_str_radix(digits, 8).ok()?);
        }
        if let Some(code) = self.take("x", &HEX) {
            return char::from_u32(
                u32::from_str_radix(code.trim_matches(['x', '{', '}']), 16).ok()?,
            );
        }
        match self.next()? {
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            sign => (sign.is_ascii() && !sign.is_ascii_alphanumeric()).then_some(sign),
        }
    }

    fn next(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|after| self.0 = after).is_some()
    }

    /// Reads `token`, which begins with `start`. Most patterns thus need no token to be compiled.
    fn take(&mut self, start: &str, token: &LazyLock<Regex>) -> Option<&'a str> {
        let found = self.0.starts_with(start).then(|| token.find(self.0))??;
        self.0 = &self.0[found.end()..];
        Some(found.as_str())
    }
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_refuses_is_refused() {
        for pattern in ["*.yaml", "(a", "[a", "[]", "[z-a]", r"a\", r"\y", r"\1", "(?x)a", "(?=a)"]
        {
            assert!(compile(pattern).is_none(), "{pattern}");
        }
    }
}
