//! The sops-encrypted values file.

pub(super) mod decrypted;
pub(super) mod file;
pub(super) mod migrate;
pub(super) mod rekey;
pub(super) mod sops_rules;
