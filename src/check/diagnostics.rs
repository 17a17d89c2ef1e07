//! A mistake and its place, and the file that collects them.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::adopt::{listed, nearest};
use crate::yaml;
use crate::yaml::{Document, Node, Position};

/// Whether a finding fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    pub severity: Severity,
    /// The rule's name, which stays the same from release to release.
    pub rule: &'static str,
    /// What is wrong, with names in backticks.
    pub message: String,
    pub fix: String,
    /// The line itself, unless the file may hold values.
    pub source: Option<String>,
}

#[derive(Debug, Default)]
pub struct CheckResult {
    /// In the order of files and lines.
    pub findings: Vec<Finding>,
    /// What could not be checked, and why.
    pub left_out: Vec<String>,
}

pub(crate) const START: Position = Position { line: 1, column: 1 };

/// A file under check. Reporting takes `&self`, so that rules can hold its nodes meanwhile.
pub(crate) struct FileDiagnostics {
    path: PathBuf,
    /// `None` for a file whose lines are never shown.
    text: Option<String>,
    lines: OnceCell<Vec<Range<usize>>>,
    findings: RefCell<Vec<Finding>>,
    holds_values: Cell<bool>,
}

impl FileDiagnostics {
    pub fn new(path: &Path, text: &str) -> Self {
        Self { text: Some(text.to_owned()), ..Self::of_values(path) }
    }

    pub fn of_values(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            text: None,
            lines: OnceCell::new(),
            findings: RefCell::default(),
            holds_values: Cell::default(),
        }
    }

    /// Parses the file's text, and reports what keeps it from being YAML.
    pub fn parse(&self, text: String) -> Option<Document> {
        let document =
            Document::parse_with_duplicates(text).map_err(|error| self.yaml_error(&error)).ok()?;
        document.duplicate_keys().for_each(|error| self.yaml_error(&error));
        Some(document)
    }

    pub fn yaml_error(&self, error: &yaml::Error) {
        let at = error.position().unwrap_or(START);
        match error {
            yaml::Error::DuplicateKey { first, .. } => {
                self.report_at(
                    at,
                    "duplicate-key",
                    format!("this key repeats the one on line {}", first.line),
                    "keep one of them",
                );
            }
            yaml::Error::Syntax { problem, .. } => {
                self.report_at(
                    at,
                    "syntax",
                    format!("invalid YAML: {problem}"),
                    "check the indentation and quotes here and above",
                );
            }
            other => self.report_at(at, "syntax", other, "mend the file"),
        }
    }

    pub fn report(
        &self,
        node: Node<'_>,
        rule: &'static str,
        message: impl Display,
        fix: impl Display,
    ) {
        self.report_at(node.position(), rule, message, fix);
    }

    pub fn report_at(
        &self,
        at: Position,
        rule: &'static str,
        message: impl Display,
        fix: impl Display,
    ) {
        self.push(Severity::Error, at, rule, message, fix);
    }

    pub fn warn(
        &self,
        node: Node<'_>,
        rule: &'static str,
        message: impl Display,
        fix: impl Display,
    ) {
        self.push(Severity::Warning, node.position(), rule, message, fix);
    }

    /// Reports `node` unless its text is among `known`, which are `what`.
    pub fn require_among<'a>(
        &self,
        node: Node<'_>,
        rule: &'static str,
        what: &str,
        known: impl IntoIterator<Item = &'a str> + Clone,
    ) {
        if let Some(name) =
            node.as_str().filter(|name| known.clone().into_iter().all(|known| known != *name))
        {
            self.report(node, rule, format!("`{name}` is not {what}"), suggestion(name, known));
        }
    }

    fn push(
        &self,
        severity: Severity,
        at: Position,
        rule: &'static str,
        message: impl Display,
        fix: impl Display,
    ) {
        let source = self.text.as_ref().and_then(|text| {
            let range = |line: &str| {
                let start = line.as_ptr().addr() - text.as_ptr().addr();
                start..start + line.len()
            };
            let lines = self.lines.get_or_init(|| text.lines().map(range).collect());
            Some(excerpt(&text[lines.get(at.line.checked_sub(1)?)?.clone()]))
        });
        self.findings.borrow_mut().push(Finding {
            file: self.path.clone(),
            line: at.line,
            column: at.column,
            severity,
            rule,
            message: message.to_string(),
            fix: fix.to_string(),
            source,
        });
    }

    /// For a file that turns out to hold values.
    pub fn hide_lines(&self) {
        self.holds_values.set(true);
    }

    pub fn count(&self) -> usize {
        self.findings.borrow().len()
    }

    pub fn into_findings(self) -> Vec<Finding> {
        let mut findings = self.findings.into_inner();
        if self.holds_values.get() {
            findings.iter_mut().for_each(|finding| finding.source = None);
        }
        findings
    }
}

/// A file on one line would otherwise be repeated with each finding.
fn excerpt(line: &str) -> String {
    const LONGEST: usize = 240;
    line.chars().take(LONGEST).collect()
}

/// The nearest of `known` to `name`, or else what they are.
pub(crate) fn suggestion<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> String {
    match nearest(name, known.clone()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.clone().into_iter().next().is_none() => "declare it first".to_owned(),
        None => format!("use one of {}", listed(known)),
    }
}
