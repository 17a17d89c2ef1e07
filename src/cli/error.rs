//! The one error type that commands return.

use std::any::Any;
use std::fmt::Display;

use crate::repo;

const REPAIR_HINT: &str =
    "if a git merge did this, `sadopt merge-driver --repair` redoes it from the merge's parents";

const JOIN_HINT: &str = "to join, make a key with `age-keygen`, and have a recipient run \
                         `sadopt keys add` with its public half";

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, its causes from the outermost in, and what to do about it.
#[derive(Debug)]
pub struct Error {
    pub causes: Vec<String>,
    pub hints: Vec<String>,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { causes: vec![message.to_string()], hints: Vec::new() }
    }

    /// Says what was being done when this happened.
    pub fn context(mut self, doing: impl Display) -> Self {
        self.causes.insert(0, doing.to_string());
        self
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        let hint = hint.to_string();
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let chain =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let hint = match (&error as &dyn Any).downcast_ref::<repo::Error>() {
            Some(error) if error.suggests_bad_merge() => Some(REPAIR_HINT),
            Some(error) if error.is_missing_key() => Some(JOIN_HINT),
            _ => None,
        };
        Self {
            causes: chain.map(ToString::to_string).collect(),
            hints: hint.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// [`Error::context`] for a result.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| error.into().context(doing))
    }
}
