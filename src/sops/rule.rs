//! Which values of a file are encrypted.

use std::fmt;
use std::ops::Range;

use regex::Regex;

use super::Error;
use crate::yaml::{Document, Node, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Suffix,
    Key,
    Comment,
}

/// Each setting, what it looks at, and whether a match means "encrypt".
const SETTINGS: [(&str, Subject, bool); 6] = [
    ("unencrypted_suffix", Subject::Suffix, false),
    ("encrypted_regex", Subject::Key, true),
    ("encrypted_suffix", Subject::Suffix, true),
    ("unencrypted_regex", Subject::Key, false),
    ("unencrypted_comment_regex", Subject::Comment, false),
    ("encrypted_comment_regex", Subject::Comment, true),
];

/// A file's one rule for what is encrypted, such as `unencrypted_suffix: _unencrypted`.
#[derive(Clone, Debug)]
pub struct Rule {
    setting: (&'static str, Subject, bool),
    pattern: String,
    regex: Option<Regex>,
}

impl Default for Rule {
    fn default() -> Self {
        Self { setting: SETTINGS[0], pattern: "_unencrypted".to_owned(), regex: None }
    }
}

impl Rule {
    /// Reads the rule from a file's metadata or from an entry of `creation_rules`.
    pub(super) fn read(map: Node<'_>) -> Result<Self, Error> {
        let mut found = SETTINGS.into_iter().filter_map(|setting| {
            let node = map.get(setting.0)?;
            Some((setting, node, node.as_str().filter(|pattern| !pattern.is_empty())?))
        });
        let Some((setting, node, pattern)) = found.next() else {
            return Ok(Self::default());
        };
        if let Some((other, node, _)) = found.next() {
            return Err(Error::malformed(
                node,
                format!("{} cannot be used beside {}", other.0, setting.0),
            ));
        }
        Self::new(setting, pattern.to_owned()).ok_or_else(|| {
            Error::malformed(node, format!("{} is not a regular expression", setting.0))
        })
    }

    /// The rule under which no key can leave a value in clear.
    pub(super) fn everything() -> Self {
        Self::new(SETTINGS[1], ".*".to_owned()).expect("the pattern is valid")
    }

    fn new(setting: (&'static str, Subject, bool), pattern: String) -> Option<Self> {
        let regex =
            (setting.1 != Subject::Suffix).then(|| Regex::new(&pattern)).transpose().ok()?;
        Some(Self { setting, pattern, regex })
    }

    pub(super) fn to_entry(&self) -> (String, Value) {
        (self.setting.0.to_owned(), Value::from(&self.pattern))
    }

    pub fn reads_comments(&self) -> bool {
        self.setting.1 == Subject::Comment
    }

    /// Whether a value with these keys above it, and no comment, is encrypted.
    pub fn encrypts<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> bool {
        keys.into_iter().fold(self.top(), Scope::below).is_encrypted()
    }

    pub(super) fn top(&self) -> Scope<'_> {
        Scope { rule: self, matched: false }
    }

    fn matches(&self, text: &str) -> bool {
        self.regex
            .as_ref()
            .map_or_else(|| text.ends_with(&self.pattern), |regex| regex.is_match(text))
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        (self.setting, &self.pattern) == (other.setting, &other.pattern)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.setting.0, self.pattern.replace(char::is_control, " "))
    }
}

/// What the rule says at one place in a file.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    rule: &'a Rule,
    matched: bool,
}

impl Scope<'_> {
    pub fn is_encrypted(self) -> bool {
        self.matched == self.rule.setting.2
    }

    pub fn below(self, key: &str) -> Self {
        Self {
            matched: self.matched || !self.rule.reads_comments() && self.rule.matches(key),
            ..self
        }
    }

    /// Takes in the comments above and beside an entry. `first` is its key, or the item itself.
    pub fn commented(self, document: &Document, first: Node<'_>, value: Node<'_>) -> Self {
        if self.matched || !self.rule.reads_comments() {
            return self;
        }
        let matches = |comment: &Range<usize>| self.rule.matches(&document.text()[comment.clone()]);
        Self { matched: document.comments_about(first, value).iter().any(matches), ..self }
    }
}
