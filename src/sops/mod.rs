//! The sops file format and its keys. Knows nothing of Kubernetes.
//!
//! An [`EncryptedFile`] shows its names and recipients to anyone. A [`Keyring`] turns it into a
//! [`DecryptedFile`], whose MAC has been checked and which makes new texts by splicing the old one.

mod cipher;
mod clear;
mod compare;
mod config;
mod decrypted;
mod edit;
mod encrypted;
mod error;
mod keys;
mod leaves;
mod mac;
mod merge;
mod metadata;
mod rule;

pub(crate) use cipher::{ValueType, type_and_length};
pub(crate) use compare::{Delta, FileComparison, MaybeDecrypted};
pub(crate) use config::CONFIG_FILE;
pub use config::{CreationRule, RuleChanges, SopsConfig};
pub use decrypted::DecryptedFile;
pub(crate) use decrypted::DecryptedValue;
pub use edit::{Content, ValueEdit};
pub use encrypted::EncryptedFile;
pub use error::Error;
pub use keys::{KeyGroups, Keyring, WrappedDataKey};
pub(crate) use keys::{NewKey, NoKey, OwnKey, Recipient};
pub(crate) use merge::RecipientFilter;
pub use merge::merge;
pub use rule::Rule;

pub(crate) use self::merge::unsettled::with_conflict_marks;

/// The top-level key that holds a file's metadata.
pub(crate) const METADATA_KEY: &str = "sops";

/// Whether these are the bytes of a sops file, in YAML or JSON, even a damaged one.
pub(crate) fn is_sops_file(bytes: &[u8]) -> bool {
    let mut lines = bytes.rsplit(|byte| *byte == b'\n');
    lines.any(|line| line.trim_ascii_end() == b"sops:" || line.trim_ascii() == b"\"sops\": {")
}
