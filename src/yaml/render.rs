//! Writing new content as YAML.

use std::borrow::Cow;
use std::fmt::Write;

use super::misread_as;

/// A longer key needs a `?` before it: parsers look only 1,024 characters ahead for the colon.
pub(super) const MAX_SIMPLE_KEY: usize = 1000;

/// New content that borrows its strings, so that large or secret ones are not copied.
#[derive(Clone)]
pub enum ValueRef<'a> {
    Str(&'a str),
    /// A scalar that is written exactly so.
    Bare(Cow<'a, str>),
    List(Vec<ValueRef<'a>>),
    Map(Vec<(&'a str, ValueRef<'a>)>),
}

impl ValueRef<'_> {
    /// A text of these documents in which every string and key is quoted.
    pub fn to_quoted_yaml(documents: &[Self]) -> String {
        let layout = Layout { quote_all: true, ..Layout::new(2) };
        let mut writer = Writer::new(layout, documents.iter().map(Self::size).sum());
        for (index, document) in documents.iter().enumerate() {
            writer.out.push_str(if index > 0 { "---\n" } else { "" });
            writer.node(document, 0);
            writer.new_line(0);
        }
        writer.out
    }

    /// The number of items or entries. Content with none fits on its key's line.
    pub(super) fn children(&self) -> usize {
        match self {
            Self::Str(_) | Self::Bare(_) => 0,
            Self::List(items) => items.len(),
            Self::Map(entries) => entries.len(),
        }
    }

    /// Roughly the bytes that it takes, to reserve them in one go.
    pub(super) fn size(&self) -> usize {
        const LINE: usize = 32;
        LINE + match self {
            Self::Str(text) => text.len(),
            Self::Bare(text) => text.len(),
            Self::List(items) => items.iter().map(Self::size).sum(),
            Self::Map(entries) => entries.iter().map(|(key, value)| key.len() + value.size()).sum(),
        }
    }
}

/// The habits of the text around new content.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub line_break: &'a str,
    /// How far a map is indented below its key.
    pub map_step: usize,
    /// How far a list's dashes are indented below their key.
    pub list_step: usize,
    /// How far an item is from its dash.
    pub item_step: usize,
    /// Whether every string and key is in double quotes, as in JSON.
    pub quote_all: bool,
    /// Whether a flow map has spaces inside its braces.
    pub padded: bool,
}

impl Layout<'_> {
    pub fn new(step: usize) -> Self {
        Self {
            line_break: "\n",
            map_step: step,
            list_step: step,
            item_step: 2,
            quote_all: false,
            padded: false,
        }
    }
}

pub(super) struct Writer<'a> {
    pub out: String,
    pub layout: Layout<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(layout: Layout<'a>, capacity: usize) -> Self {
        Self { out: String::with_capacity(capacity), layout }
    }

    pub fn new_line(&mut self, column: usize) {
        self.out.push_str(self.layout.line_break);
        self.spaces(column);
    }

    fn spaces(&mut self, count: usize) {
        self.out.extend(std::iter::repeat_n(' ', count));
    }

    /// Writes `content` in block style from the current place, which is at `column`.
    pub fn node(&mut self, content: &ValueRef<'_>, column: usize) {
        match content {
            ValueRef::Str(text) => self.string(text, false),
            ValueRef::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.new_line(column);
                    }
                    self.dash();
                    self.node(item, column + self.layout.item_step);
                }
            }
            ValueRef::Map(entries) if !entries.is_empty() => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    if index > 0 {
                        self.new_line(column);
                    }
                    self.key(key, Some(column));
                    match value {
                        // Only a key of our own is sure to end a literal: a comment might join it.
                        ValueRef::Str(text)
                            if index + 1 < entries.len()
                                && !self.layout.quote_all
                                && suits_literal(text) =>
                        {
                            self.literal(text, column + self.layout.map_step);
                        }
                        _ => self.value(value, column),
                    }
                }
            }
            _ => self.flow(content),
        }
    }

    /// Writes what follows the colon of a key at `column`.
    pub fn value(&mut self, content: &ValueRef<'_>, column: usize) {
        let column = column
            + match content {
                ValueRef::List(_) => self.layout.list_step,
                _ => self.layout.map_step,
            };
        if content.children() == 0 {
            self.out.push(' ');
        } else {
            self.new_line(column);
        }
        self.node(content, column);
    }

    pub fn dash(&mut self) {
        self.out.push('-');
        self.spaces(self.layout.item_step - 1);
    }

    /// Writes a key and its colon: at `column` of a block map, or else in a flow map.
    pub fn key(&mut self, key: &str, column: Option<usize>) {
        let start = self.out.len();
        self.string(key, column.is_none());
        if self.out.len() - start > MAX_SIMPLE_KEY {
            self.out.insert_str(start, "? ");
            if let Some(column) = column {
                self.new_line(column);
            }
        }
        self.out.push(':');
    }

    /// Writes `content` on one line.
    pub fn flow(&mut self, content: &ValueRef<'_>) {
        match content {
            ValueRef::Str(text) => self.string(text, true),
            ValueRef::Bare(text) => self.out.push_str(text),
            ValueRef::List(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.out.push_str(if index > 0 { ", " } else { "" });
                    self.flow(item);
                }
                self.out.push(']');
            }
            ValueRef::Map(entries) => {
                let padding = usize::from(self.layout.padded && !entries.is_empty());
                self.out.push('{');
                self.spaces(padding);
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.out.push_str(if index > 0 { ", " } else { "" });
                    self.flow_entry(Some(key), value);
                }
                self.spaces(padding);
                self.out.push('}');
            }
        }
    }

    pub fn flow_entry(&mut self, key: Option<&str>, value: &ValueRef<'_>) {
        if let Some(key) = key {
            self.key(key, None);
            self.out.push(' ');
        }
        self.flow(value);
    }

    pub fn string(&mut self, text: &str, in_flow: bool) {
        if !self.layout.quote_all && can_be_bare(text, in_flow) {
            self.out.push_str(text);
        } else {
            write_quoted(&mut self.out, text);
        }
    }

    fn literal(&mut self, text: &str, column: usize) {
        self.out.push_str(" |");
        for line in text.lines() {
            self.new_line(column);
            self.out.push_str(line);
        }
    }
}

/// Whether every byte passes `test`. With no early exit the compiler checks many at a time.
fn every_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

fn can_be_bare(text: &str, in_flow: bool) -> bool {
    text.strip_prefix('.')
        .unwrap_or(text)
        .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '/')
        && !text.ends_with(':')
        && every_byte(text, |byte| byte.is_ascii_graphic())
        && !(in_flow && text.contains([',', '[', ']', '{', '}', ':', '?']))
        && misread_as(text).is_none()
}

fn suits_literal(text: &str) -> bool {
    text.ends_with('\n')
        && every_byte(text, |byte| matches!(byte, b' '..=b'~' | b'\n'))
        && text.lines().all(|line| !line.is_empty() && line.trim() == line)
}

/// Appends `text` in double quotes, so that every YAML or JSON reader gets exactly it back.
pub fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    if every_byte(text, |byte| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\')) {
        out.push_str(text);
    } else {
        for c in text.chars() {
            match c {
                '"' | '\\' => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                '\t' => out.push_str("\\t"),
                '\0'..='\u{1f}'
                | '\u{7f}'..='\u{a0}'
                | '\u{2028}'
                | '\u{2029}'
                | '\u{feff}'
                | '\u{fffe}'
                | '\u{ffff}' => {
                    let _infallible = write!(out, "\\u{:04X}", u32::from(c));
                }
                _ => out.push(c),
            }
        }
    }
    out.push('"');
}
