//! What can go wrong with the repository's files.

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;

use super::backup::format::BackupError;
use super::config::CONFIG_FILE;
use super::git::command::GitError;
use super::inventory::entry_yaml::EntryError;
use crate::terraform::{ReservedAddress, SyntaxError, UnitError};
use crate::text::EncodingError;
use crate::yaml::Position;
use crate::{sops, yaml};

/// A failure to read or change the repository. Paths are from its root.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error(
        "found no sadopt.yaml or infrastructure.yaml in {0} or above it; change to the \
         repository, pass -C, or run `sadopt init`"
    )]
    NoRoot(PathBuf),
    #[error("cannot {action} {path}")]
    Io {
        action: &'static str,
        path: PathBuf,
        #[source]
        source: io::Error,
    },
    #[error("{0} does not exist; `sadopt init` creates it")]
    Missing(PathBuf),
    #[error("cannot use {0}")]
    Encoding(PathBuf, #[source] EncodingError),
    #[error("cannot use {0}")]
    Yaml(PathBuf, #[source] yaml::Error),
    #[error("cannot use {0}")]
    Sops(PathBuf, #[source] Box<sops::Error>),
    #[error("cannot use {0}")]
    Hcl(PathBuf, #[source] SyntaxError),
    #[error("cannot use {0} as a backup")]
    Backup(PathBuf, #[source] BackupError),
    #[error("cannot use {CONFIG_FILE}: {0}")]
    Config(String),
    #[error("{path}:{}:{}: {problem}", .position.line, .position.column)]
    Content { path: PathBuf, position: Position, problem: String },
    #[error("{0} exists and is not a backup of sadopt's; choose another path")]
    NotOurBackup(PathBuf),
    #[error("{0} was made without {1}, who may have been removed on another branch")]
    NotForRecipient(PathBuf, String),
    #[error(
        "{0} was changed by someone else while sadopt worked, so nothing was written; run the \
         command again"
    )]
    ChangedMeanwhile(PathBuf),
    #[error(
        "an interrupted sadopt command can be neither finished nor undone, because {0} has been \
         edited since; put the files right with git, delete .sadopt/journal, and run `sadopt \
         check`"
    )]
    Stuck(PathBuf),
    #[error("{0} holds a module that is not sadopt's; move it away first")]
    Occupied(PathBuf),
    #[error("cannot tell your age recipient ({0}); name it with --age")]
    NoOwnKey(String),
    #[error(
        "the rule for {0} in .sops.yaml would leave values in clear; give it `encrypted_regex: \
         ^secret_values$`"
    )]
    RuleLeavesClear(PathBuf),
    #[error(
        "{0} is broken, and the last commit that changed it is no merge that could be redone; \
         restore it with git and repeat the change"
    )]
    NoMerge(PathBuf),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Unit(#[from] UnitError),
    #[error(transparent)]
    Reserved(#[from] ReservedAddress),
}

impl Error {
    /// Whether the file is sound, and only the key to it is lacking.
    pub fn is_missing_key(&self) -> bool {
        matches!(self, Self::Sops(_, error) if matches!(**error, sops::Error::NoKey(_)))
    }

    /// Whether a merge that git made line by line can cause this.
    pub fn suggests_bad_merge(&self) -> bool {
        match self {
            Self::Sops(_, error) => error.suggests_bad_merge(),
            Self::Yaml(_, error) => matches!(error, yaml::Error::ConflictMarkers { .. }),
            Self::Hcl(_, error) => error.is_conflict(),
            _ => false,
        }
    }

    /// For `map_err`: an I/O failure while doing `action` to `path`.
    pub(super) fn io(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }

    /// For `map_err`: the file at `path` is not text.
    pub(super) fn encoding(path: impl Into<PathBuf>) -> impl FnOnce(EncodingError) -> Self {
        move |source| Self::Encoding(path.into(), source)
    }

    /// For `map_err`: a failure of the sops file at `path`.
    pub(super) fn sops(path: impl Into<PathBuf>) -> impl FnOnce(sops::Error) -> Self {
        move |source| Self::Sops(path.into(), Box::new(source))
    }

    pub(super) fn entry(path: impl Into<PathBuf>, error: EntryError) -> Self {
        Self::Content { path: path.into(), position: error.position, problem: error.problem }
    }
}
