//! Content that is to be written.

use super::render::{Layout, ValueRef, Writer};
use super::{Node, Style, misread_as};

/// New content for a document. A string stays a string, whatever it looks like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Str(String),
    Bool(bool),
    Int(i64),
    /// A scalar that is copied from another document, such as a null or a fraction. It is written
    /// bare if that is valid there, so that it keeps its type.
    Bare(String),
    List(Vec<Value>),
    /// A mapping, in this order.
    Map(Vec<(String, Value)>),
}

impl Value {
    pub fn map(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<Self>)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// A whole document, indented by two spaces.
    pub fn to_yaml(&self) -> String {
        self.to_yaml_indented(2)
    }

    pub(crate) fn to_yaml_indented(&self, step: usize) -> String {
        let content = ValueRef::from(self);
        let mut writer = Writer::new(Layout::new(step.max(1)), content.size());
        writer.node(&content, 0);
        writer.new_line(0);
        writer.out
    }
}

impl<'a> From<&'a Value> for ValueRef<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Str(text) => Self::Str(text),
            Value::Bool(value) => Self::Bare(value.to_string().into()),
            Value::Int(value) => Self::Bare(value.to_string().into()),
            Value::Bare(text) if misread_as(text).is_some() => Self::Bare(text.into()),
            Value::Bare(text) => Self::Str(text),
            Value::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Map(entries) => {
                Self::Map(entries.iter().map(|(key, value)| (key.as_str(), value.into())).collect())
            }
        }
    }
}

impl From<Node<'_>> for Value {
    /// A copy of the node's content, without its comments and style.
    fn from(node: Node<'_>) -> Self {
        match node.text() {
            Some(text) if node.style() == Some(Style::Plain) && misread_as(text).is_some() => {
                Self::Bare(if text.is_empty() { "null" } else { text }.to_owned())
            }
            Some(text) => text.into(),
            None if node.is_list() => Self::List(node.items().map(Self::from).collect()),
            None => Self::map(
                node.entries().map(|(key, value)| (key.text().unwrap_or(key.source()), value)),
            ),
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(text)
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Str(text.clone())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.to_owned())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
