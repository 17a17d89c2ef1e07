//! kubectl's label selectors, evaluated here so that they also work on saved Secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use miette::Diagnostic;

use crate::model::{is_dns_subdomain, is_key_character};

/// A selector such as `app=web,tier in (db,cache),!legacy`. The empty one matches everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSelector {
    text: String,
    requirements: Vec<(String, Test)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

/// A requirement that Kubernetes would not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error(
    "{0:?} is not a label requirement; write KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) or \
     KEY notin (A,B)"
)]
pub struct LabelSelectorError(String);

impl LabelSelector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.requirements.iter().all(|(key, test)| {
            let value = labels.get(key);
            let number = || value?.parse::<i64>().ok();
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Test::Above(limit) => number().is_some_and(|number| number > *limit),
                Test::Below(limit) => number().is_some_and(|number| number < *limit),
            }
        })
    }
}

impl FromStr for LabelSelector {
    type Err = LabelSelectorError;

    fn from_str(text: &str) -> Result<Self, LabelSelectorError> {
        let text = text.trim();
        let mut in_set = false;
        let ends_requirement = |character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        };
        let parts =
            if text.is_empty() { Vec::new() } else { text.split(ends_requirement).collect() };
        let requirements = parts
            .into_iter()
            .map(|part| requirement(part.trim()).ok_or_else(|| LabelSelectorError(part.to_owned())))
            .collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), requirements })
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    if let Some(absent) = text.strip_prefix('!') {
        return Some((key(absent.trim())?, Test::Absent));
    }
    let end = text.find([' ', '\t', '=', '!', '<', '>']);
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let rest = rest.trim();
    let after = |operator| rest.strip_prefix(operator).map(str::trim);
    let set = |text: &str| -> Option<Vec<String>> {
        let members = text.strip_prefix('(')?.strip_suffix(')')?;
        members.split(',').map(value).collect()
    };
    let test = if rest.is_empty() {
        Test::Present
    } else if let Some(text) = after("!=") {
        Test::NotIn(vec![value(text)?])
    } else if let Some(text) = after("==").or(after("=")) {
        Test::In(vec![value(text)?])
    } else if let Some(text) = after(">") {
        Test::Above(value(text)?.parse().ok()?)
    } else if let Some(text) = after("<") {
        Test::Below(value(text)?.parse().ok()?)
    } else if let Some(text) = after("notin") {
        Test::NotIn(set(text)?)
    } else {
        Test::In(set(after("in")?)?)
    };
    Some((key(name)?, test))
}

fn key(text: &str) -> Option<String> {
    is_label_key(text).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    is_label_value(text).then(|| text.to_owned())
}

/// Whether Kubernetes takes this as the key of a label or an annotation.
pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

/// Whether Kubernetes takes this as a label.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_label_word(text)
}

fn is_label_word(text: &str) -> bool {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.bytes().all(is_key_character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubernetes_does() {
        let labels = [("app", "web"), ("example.com/rank", "3"), ("blank", "")];
        let labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        let matches = |text: &str| text.parse::<LabelSelector>().unwrap().matches(&labels);
        for text in [
            "",
            "app",
            "!db",
            "app == web",
            "db!=x",
            "blank=",
            "example.com/rank>2",
            "app in (db, web),db notin (x)",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in ["db", "!app", "app=db", "app notin (web)", "app>1", "app,db="] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in
            [",", "app,", "=x", "app=a b", "app in web", "app in (a", "a/b/c", "app>x", "!app=x"]
        {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
