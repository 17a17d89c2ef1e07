//! What can go wrong with a sops file, its keys or its configuration.

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;

use super::NoKey;
use crate::text::EncodingError;
use crate::yaml::{self, Position};

/// A failure to read or write a sops file. No message holds a value or a private key.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Yaml(yaml::Error),
    #[error("git left conflict markers at line {}", position.line)]
    ConflictMarkers { position: Position },
    #[error("it is not encrypted with sops: it has no top-level `sops` map")]
    NotSops,
    #[error("{problem} at {position}")]
    Malformed { position: Position, problem: String },
    #[error("sops reads only strings as keys, and the key at {position} is not one")]
    #[diagnostic(help("put quotes around the key"))]
    KeyNotString { position: Position },
    #[error(transparent)]
    NoKey(#[from] NoKey),
    #[error(
        "the MAC does not match the values: lines were reordered, added or removed without sops, \
         as by a formatter or a line-by-line merge"
    )]
    MacMismatch,
    #[error("the value at {position} is in clear, although the file's rule ({rule}) encrypts it")]
    #[diagnostic(help("take it out and add it with sadopt or sops"))]
    ClearValue { position: Position, rule: String },
    #[error(
        "the value at {position} cannot be decrypted: it was altered, its key was renamed or \
         moved by hand, or it comes from a file with another data key"
    )]
    Undecryptable { position: Position },
    #[error("{path} would be stored in clear, because of the file's rule ({rule})")]
    WouldBeClear { path: yaml::Path, rule: String },
    #[error(
        "the change would make a comment match other values than it does now, because of the \
         file's rule ({rule})"
    )]
    #[diagnostic(help("make it with `sops edit`"))]
    WouldMoveComment { rule: String },
    #[error("the edited file does not read back as it should, so it was not written")]
    ReadBack(#[source] Box<Self>),
    #[error("cannot store {path}: it is not UTF-8 text")]
    NotText { path: yaml::Path },
    #[error("cannot change {path}: sops keeps its metadata there")]
    Reserved { path: yaml::Path },
    #[error("cannot encrypt the data key for {recipient}")]
    #[diagnostic(forward(source))]
    Wrap { recipient: String, source: WrapError },
    #[error("this is not a public key that sops knows")]
    #[diagnostic(help(
        "give an age or SSH public key, a PGP fingerprint, a KMS ARN or resource ID, the URL of an \
         Azure or Vault key, or hckms:REGION:ID"
    ))]
    BadRecipient,
    #[error("this is not a public key that sops knows: it is a private key")]
    #[diagnostic(help("give the public one, which `age-keygen -y` prints"))]
    PrivateKeyAsRecipient,
    #[error("the recipients cannot be used: {problem}")]
    BadKeyGroups { problem: &'static str },
    #[error("the file has keys of the unknown type `{field}`, which would be lost")]
    #[diagnostic(help("use the sops CLI"))]
    UnknownKeyType { field: String },
    #[error("there is no .sops.yaml in {} or above it to say who may read a new file", start.display())]
    NoConfig { start: PathBuf },
    #[error("no entry of creation_rules in {} matches {}", config.display(), file.display())]
    NoCreationRule { config: PathBuf, file: PathBuf },
    #[error("cannot use {}", path.display())]
    #[diagnostic(forward(source))]
    SopsConfig { path: PathBuf, source: Box<Self> },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Encoding(#[from] EncodingError),
    #[error("{problem}")]
    Unmergeable { problem: &'static str },
    #[error("the system gave no random bytes")]
    Random(#[source] getrandom::Error),
}

/// Why the data key cannot be encrypted for one recipient.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum WrapError {
    #[error("it is not a valid public key")]
    #[diagnostic(help("check that it was copied whole"))]
    InvalidPublicKey,
    /// What age or `sops keyservice` said.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(super) fn malformed(node: yaml::Node<'_>, problem: impl Into<String>) -> Self {
        Self::Malformed { position: node.position(), problem: problem.into() }
    }

    /// Whether a line-by-line merge of two good files can cause this.
    pub(crate) fn suggests_bad_merge(&self) -> bool {
        matches!(
            self,
            Self::ConflictMarkers { .. }
                | Self::MacMismatch
                | Self::Undecryptable { .. }
                | Self::Yaml(yaml::Error::DuplicateKey { .. })
        )
    }
}

impl From<yaml::Error> for Error {
    fn from(error: yaml::Error) -> Self {
        match error {
            yaml::Error::ConflictMarkers { position } => Self::ConflictMarkers { position },
            other => Self::Yaml(other),
        }
    }
}
