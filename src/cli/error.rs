//! The one error type that commands return.
//!
//! An error carries its hints as miette's `help`, one to a line. An error type declares them with
//! `#[diagnostic(help(..))]`, and a command that knows more adds one with [`Hint::hint`].

use std::fmt::{self, Display};

use miette::{Diagnostic, miette};

pub type Error = miette::Report;
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub trait Hint {
    /// Adds what the user can do about this error.
    fn hint(self, hint: impl Display) -> Error;
}

impl<E: Into<Error>> Hint for E {
    fn hint(self, hint: impl Display) -> Error {
        let error = self.into();
        let earlier = error.help().map(|earlier| format!("{earlier}\n")).unwrap_or_default();
        Hinted { error, hints: Some(format!("{earlier}{hint}")) }.into()
    }
}

#[derive(Debug, Diagnostic)]
struct Hinted {
    error: Error,
    #[help]
    hints: Option<String>,
}

impl Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error)
    }
}

impl std::error::Error for Hinted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

/// An error with its causes and hints, for a warning or a table.
pub fn describe(error: impl Into<Error>) -> String {
    let error = error.into();
    match error.help() {
        Some(hints) => format!("{error:#}; {}", hints.to_string().replace('\n', "; ")),
        None => format!("{error:#}"),
    }
}

pub fn cancelled() -> Error {
    miette!("cancelled; nothing was changed")
}
