//! Parsing HCL.

use miette::Diagnostic;

/// HCL that does not parse. The parser's own message would quote the line.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("line {line} is not valid HCL: {}", message.as_deref().unwrap_or("git left conflict markers"))]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// `None` for a conflict.
    message: Option<String>,
}

impl SyntaxError {
    /// Whether the cause is an unfinished merge.
    pub fn is_conflict(&self) -> bool {
        self.message.is_none()
    }
}

pub fn parse_hcl(text: &str) -> Result<hcl_edit::structure::Body, SyntaxError> {
    hcl_edit::parser::parse_body(text).map_err(|error| match crate::yaml::conflict_marker(text) {
        Some(position) => SyntaxError { line: position.line, message: None },
        None => {
            SyntaxError { line: error.location().line(), message: Some(error.message().to_owned()) }
        }
    })
}
