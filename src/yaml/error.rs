//! What can go wrong in reading or editing YAML.

use std::fmt;

use miette::Diagnostic;

use super::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, MAX_NODES, Path};

/// A place in a text. Both numbers start at 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// A text that cannot be read, or an edit that cannot be made. No message quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("invalid YAML at {position}: {problem}")]
    Syntax { position: Position, problem: String },
    #[error("git left conflict markers at line {}", position.line)]
    #[diagnostic(help("finish the merge first"))]
    ConflictMarkers { position: Position },
    #[error("the key at {position} repeats the one at {first}")]
    #[diagnostic(help("keep one of them"))]
    DuplicateKey { position: Position, first: Position },
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the file has more than the limit of {MAX_NODES} keys and values")]
    TooManyNodes,
    #[error("the nesting at {position} is deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep { position: Position },
    #[error("the aliases up to {position} expand past the limit of {} MiB", MAX_ALIAS_BYTES >> 20)]
    AliasExpansion { position: Position },
    #[error(
        "cannot change {path}: it is shared through the anchor &{anchor} on line {}, so other \
         parts of the file would change too",
        position.line
    )]
    #[diagnostic(help("write it out in full first"))]
    Shared { path: Path, anchor: String, position: Position },
    #[error("cannot change {path}: it comes from the merge key on line {}", position.line)]
    #[diagnostic(help("write it out in full first"))]
    Merged { path: Path, position: Position },
    #[error("cannot change {path}: expected {expected} at {position}")]
    WrongShape { path: Path, expected: &'static str, position: Position },
    #[error("cannot change {path}: it does not exist")]
    NotFound { path: Path },
    #[error("cannot rename {path}: the new name is {problem}")]
    BadName { path: Path, problem: &'static str },
    #[error("two changes to {path} contradict each other")]
    Contradiction { path: Path },
    #[error("only single documents are merged by key, and a second one starts at {position}")]
    SeveralDocuments { position: Position },
    #[error(
        "the changes of the two sides do not fit together, as when one takes away an anchor that \
         the other uses"
    )]
    Unmergeable,
    #[error("the change would disturb the YAML around it")]
    #[diagnostic(help("remove any trailing white space, anchors, tags or `?` keys there"))]
    Unspliceable,
}

impl Error {
    pub fn position(&self) -> Option<Position> {
        match self {
            Self::Syntax { position, .. }
            | Self::ConflictMarkers { position }
            | Self::DuplicateKey { position, .. }
            | Self::TooDeep { position }
            | Self::SeveralDocuments { position }
            | Self::AliasExpansion { position }
            | Self::Shared { position, .. }
            | Self::Merged { position, .. }
            | Self::WrongShape { position, .. } => Some(*position),
            _ => None,
        }
    }
}
