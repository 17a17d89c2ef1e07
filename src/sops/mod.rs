//! The sops file format and its keys. Knows nothing of Kubernetes.
//!
//! An [`EncryptedFile`] shows its names and recipients to anyone. A [`Keyring`] turns it into an
//! [`OpenFile`], whose MAC has been checked and which makes new texts by splicing the old one.

mod change;
mod cipher;
mod clear;
mod compare;
mod config;
mod encrypted;
mod error;
mod keys;
mod leaves;
mod mac;
mod merge;
mod metadata;
mod open;
mod parallel;
mod plan;
mod planner;
mod relock;
mod renames;
mod rule;
mod sibling;

pub use change::{Change, Content};
pub use cipher::{Kind, outline};
pub use compare::{Comparison, Delta, Reading};
pub use config::{CONFIG_FILE, Config, CreationRule};
pub use encrypted::EncryptedFile;
pub use error::Error;
pub use keys::{Audience, Keyring, Lock, NewKey, NoKey, OwnKey, Recipient};
pub use merge::{Gate, merge};
pub use open::{OpenFile, Plain};
pub use rule::Rule;

/// The top-level key that holds a file's metadata.
pub const METADATA_KEY: &str = "sops";

/// Whether these are the bytes of a sops file, in YAML or JSON, even a damaged one.
pub fn is_sops_file(bytes: &[u8]) -> bool {
    let mut lines = bytes.rsplit(|byte| *byte == b'\n');
    lines.any(|line| line.trim_ascii_end() == b"sops:" || line.trim_ascii() == b"\"sops\": {")
}
