//! The sops file format and its keys. Knows nothing of Kubernetes.
//!
//! An [`EncryptedFile`] shows its names and recipients to anyone. A [`Keyring`] turns it into an
//! [`DecryptedFile`], whose MAC has been checked and which makes new texts by splicing the old one.

mod change;
mod cipher;
mod clear;
mod compare;
mod config;
mod decrypted;
mod encrypted;
mod error;
mod keys;
mod leaves;
mod mac;
mod merge;
mod metadata;
mod planner;
mod rekey;
mod renames;
mod rule;
mod sibling;
mod write;

pub use change::{Content, ValueEdit};
pub use cipher::{Kind, outline};
pub use compare::{Delta, FileComparison, MaybeDecrypted};
pub use config::{CONFIG_FILE, CreationRule, SopsConfig};
pub use decrypted::{DecryptedFile, Plain};
pub use encrypted::EncryptedFile;
pub use error::Error;
pub use keys::{KeyGroups, Keyring, NewKey, NoKey, OwnKey, Recipient, WrappedDataKey};
pub use merge::{RecipientFilter, merge};
pub use rule::Rule;

/// The top-level key that holds a file's metadata.
pub const METADATA_KEY: &str = "sops";

/// Whether these are the bytes of a sops file, in YAML or JSON, even a damaged one.
pub fn is_sops_file(bytes: &[u8]) -> bool {
    let mut lines = bytes.rsplit(|byte| *byte == b'\n');
    lines.any(|line| line.trim_ascii_end() == b"sops:" || line.trim_ascii() == b"\"sops\": {")
}
