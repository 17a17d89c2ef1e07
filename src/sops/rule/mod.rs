//! Which values of a file are encrypted.

pub(super) mod go_regex;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Setting {
    name: &'static str,
    subject: Subject,
    encrypts_matches: bool,
}

const SETTINGS: [Setting; 6] = [
    Setting { name: "unencrypted_suffix", subject: Subject::Suffix, encrypts_matches: false },
    Setting { name: "encrypted_regex", subject: Subject::Key, encrypts_matches: true },
    Setting { name: "encrypted_suffix", subject: Subject::Suffix, encrypts_matches: true },
    Setting { name: "unencrypted_regex", subject: Subject::Key, encrypts_matches: false },
    Setting {
        name: "unencrypted_comment_regex",
        subject: Subject::Comment,
        encrypts_matches: false,
    },
    Setting { name: "encrypted_comment_regex", subject: Subject::Comment, encrypts_matches: true },
];

/// A file's one rule for what is encrypted, such as `unencrypted_suffix: _unencrypted`.
#[derive(Clone, Debug)]
pub struct Rule {
    setting: Setting,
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
            let node = map.get(setting.name)?;
            Some((setting, node, node.as_str().filter(|pattern| !pattern.is_empty())?))
        });
        let Some((setting, node, pattern)) = found.next() else {
            return Ok(Self::default());
        };
        if let Some((other, node, _)) = found.next() {
            return Err(Error::malformed(
                node,
                format!("{} cannot be used beside {}", other.name, setting.name),
            ));
        }
        Self::new(setting, pattern.to_owned()).ok_or_else(|| {
            Error::malformed(node, format!("{} is not a regular expression", setting.name))
        })
    }

    /// The rule under which no key can leave a value in clear.
    pub(super) fn everything() -> Self {
        Self::new(SETTINGS[1], ".*".to_owned()).expect("the pattern is valid")
    }

    fn new(setting: Setting, pattern: String) -> Option<Self> {
        let regex = match setting.subject {
            Subject::Suffix => None,
            Subject::Key | Subject::Comment => Some(go_regex::compile(&pattern)?),
        };
        Some(Self { setting, pattern, regex })
    }

    pub(super) fn to_entry(&self) -> (String, Value) {
        (self.setting.name.to_owned(), Value::from(&self.pattern))
    }

    pub(crate) fn reads_comments(&self) -> bool {
        self.setting.subject == Subject::Comment
    }

    /// Whether a value with these keys above it, and no comment, is encrypted.
    pub(crate) fn encrypts<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> bool {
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
        write!(f, "{}: {}", self.setting.name, self.pattern.replace(char::is_control, " "))
    }
}

/// Whether the rule has matched a key or a comment on the way down to one node.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    rule: &'a Rule,
    matched: bool,
}

impl Scope<'_> {
    pub fn is_encrypted(self) -> bool {
        self.matched == self.rule.setting.encrypts_matches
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
