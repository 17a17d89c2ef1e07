//! One check in progress: it reads the files, and collects their findings.

use std::path::Path;

use crate::check::{CheckResult, FileDiagnostics, START, may_hold_values};
use crate::repo::{Config, Error, Root};
use crate::text::EncodingError;
use crate::yaml::Position;

pub struct Checker<'a> {
    pub root: &'a Root,
    pub config: &'a Config,
    pub result: CheckResult,
}

impl Checker<'_> {
    /// A file that Terraform reads. It has no text if it is absent, or is not UTF-8.
    pub fn read(&self, path: &Path) -> Result<(FileDiagnostics, Option<String>), Error> {
        let without_lines = FileDiagnostics::of_values(path);
        match unless_not_text(self.root.read_utf8(path), &without_lines)? {
            Some((_, Some(text))) if !may_hold_values(&self.config.layout, path, &text) => {
                Ok((FileDiagnostics::new(path, &text), Some(text)))
            }
            file => Ok((without_lines, file.and_then(|(_, text)| text))),
        }
    }

    pub fn finish(&mut self, files: impl IntoIterator<Item = FileDiagnostics>) {
        self.result.findings.extend(files.into_iter().flat_map(FileDiagnostics::into_findings));
    }
}

/// Turns a failure to decode a file into a finding.
pub fn unless_not_text<T>(
    read: Result<T, Error>,
    diagnostics: &FileDiagnostics,
) -> Result<Option<T>, Error> {
    let Err(Error::Encoding(_, error)) = read else {
        return read.map(Some);
    };
    let line = if let EncodingError::Invalid { line, .. } = error { line } else { 1 };
    diagnostics.report_at(Position { line, ..START }, "syntax", error, "save the file as UTF-8");
    Ok(None)
}
