//! What can go wrong with the repository's files.

use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;

use crate::repo::{BackupError, GitError, LayoutError};
use crate::terraform::{EditedModule, SyntaxError, UnitError};
use crate::text::EncodingError;
use crate::yaml::{Node, Position};
use crate::{sops, yaml};

/// A failure to read or change the repository. Paths are from its root.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("found no sadopt.yaml or infrastructure.yaml in {0} or above it")]
    #[diagnostic(help("change to the repository, pass -C, or run `sadopt init`"))]
    NoRoot(PathBuf),
    #[error("this command needs an inventory, and the Terraform files in {0} have none")]
    #[diagnostic(help("`sadopt init --unit . --env NAME` adds one"))]
    NoInventory(PathBuf),
    #[error("sadopt has files in several folders below this one: {0}")]
    #[diagnostic(help("change to one of them, or pass -C"))]
    SeveralRoots(String),
    #[error("{file} reads {other}, but this environment's values are in {own}")]
    #[diagnostic(help(
        "change that name in the unit; as it is, Terraform run without sadopt would find no values"
    ))]
    ReadsOtherValues { file: PathBuf, other: PathBuf, own: PathBuf },
    #[error("cannot {action} {path}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{0} does not exist")]
    #[diagnostic(help("`sadopt init` creates it"))]
    Missing(PathBuf),
    #[error("cannot use {0}")]
    #[diagnostic(forward(1))]
    Encoding(PathBuf, #[source] EncodingError),
    #[error("cannot use {path}")]
    Yaml {
        path: PathBuf,
        source: yaml::Error,
        #[help]
        hint: Option<String>,
    },
    #[error("cannot use {path}")]
    Sops {
        path: PathBuf,
        source: Box<sops::Error>,
        #[help]
        hint: Option<String>,
    },
    #[error("cannot use {path}")]
    Hcl {
        path: PathBuf,
        source: SyntaxError,
        #[help]
        hint: Option<String>,
    },
    #[error("{path}:{}:{}: {problem}", .position.line, .position.column)]
    Content { path: PathBuf, position: Position, problem: String },
    #[error("cannot use sadopt.yaml: {0}")]
    Config(String),
    #[error("sadopt.yaml has version {0:?}, and this sadopt reads version 1")]
    #[diagnostic(help("upgrade sadopt"))]
    ConfigVersion(String),
    #[error("cannot use sadopt.yaml")]
    Layout(#[from] LayoutError),
    #[error("cannot use {0} as a backup")]
    #[diagnostic(forward(1))]
    Backup(PathBuf, #[source] BackupError),
    #[error("{0} exists and is not a backup of sadopt's")]
    #[diagnostic(help("choose another path"))]
    NotOurBackup(PathBuf),
    #[error("{0} was made without {1}, who may have been removed on another branch")]
    NotForRecipient(PathBuf, String),
    #[error("{0} was changed by someone else while sadopt worked, so nothing was written")]
    #[diagnostic(help("run the command again"))]
    ChangedMeanwhile(PathBuf),
    #[error(
        "an interrupted sadopt command can be neither finished nor undone, because {0} has been \
         edited since"
    )]
    #[diagnostic(help(
        "put the files right with git, delete .sadopt/journal, and run `sadopt check`"
    ))]
    Stuck(PathBuf),
    #[error("git has {0} in conflict, so it may lack the other side's changes")]
    #[diagnostic(help("run `sadopt merge-driver --repair`, and then `git add`"))]
    Unmerged(PathBuf),
    #[error("{0} holds a module that is not sadopt's")]
    #[diagnostic(help("move it away first"))]
    Occupied(PathBuf),
    #[error("{0} is an earlier version of sadopt's module")]
    #[diagnostic(help("run `sadopt migrate module`, and commit its result first"))]
    OutdatedModule(PathBuf),
    #[error("cannot upgrade {0}")]
    #[diagnostic(forward(1))]
    Module(PathBuf, #[source] EditedModule),
    #[error("cannot tell your age recipient ({0})")]
    #[diagnostic(help("name it with --age"))]
    NoOwnKey(String),

    #[error("{0} is broken, and the last commit that changed it is no merge that could be redone")]
    #[diagnostic(help("restore it with git and repeat the change"))]
    NoMerge(PathBuf),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Unit(#[from] UnitError),
}

const REPAIR_HINT: &str =
    "if a git merge did this, `sadopt merge-driver --repair` redoes it from the merge's parents";
const JOIN_HINT: &str = "to join, make a key with `age-keygen`, and have a recipient run `sadopt \
                         keys add` with its public half";

/// The hints of `source`, and then `more`, one to a line.
fn hints(source: &dyn Diagnostic, more: Option<&str>) -> Option<String> {
    let own = source.help().map(|hint| hint.to_string());
    own.into_iter().chain(more.map(str::to_owned)).reduce(|first, second| first + "\n" + &second)
}

impl Error {
    /// Whether a merge that git made line by line can cause this.
    pub fn suggests_bad_merge(&self) -> bool {
        matches!(self, Self::Sops { source, .. } if source.suggests_bad_merge())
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
    pub fn sops(path: impl Into<PathBuf>) -> impl FnOnce(sops::Error) -> Self {
        move |source| {
            let more = match &source {
                sops::Error::NoKey(_) => Some(JOIN_HINT),
                other => other.suggests_bad_merge().then_some(REPAIR_HINT),
            };
            Self::Sops { path: path.into(), hint: hints(&source, more), source: Box::new(source) }
        }
    }

    /// For `map_err`: a failure of the YAML file at `path`.
    pub(super) fn yaml(path: impl Into<PathBuf>) -> impl FnOnce(yaml::Error) -> Self {
        move |source| {
            let is_conflict = matches!(source, yaml::Error::ConflictMarkers { .. });
            let hint = hints(&source, is_conflict.then_some(REPAIR_HINT));
            Self::Yaml { path: path.into(), source, hint }
        }
    }

    /// For `map_err`: the file at `path` is not HCL.
    pub(super) fn hcl(path: impl Into<PathBuf>) -> impl FnOnce(SyntaxError) -> Self {
        move |source| {
            let hint = source.is_conflict().then(|| REPAIR_HINT.to_owned());
            Self::Hcl { path: path.into(), source, hint }
        }
    }

    /// A problem with one node of the file at `path`.
    pub(super) fn at(path: &Path, node: Node<'_>, problem: impl ToString) -> Self {
        Self::Content { path: path.into(), position: node.position(), problem: problem.to_string() }
    }
}
