//! The sops-encrypted values file.

pub(super) mod decrypted;
pub(super) mod file;
pub(super) mod key_names;
pub(super) mod migrate;
pub(super) mod named_in_hcl;
pub(super) mod rekey;
pub(super) mod removed_readers;
pub(super) mod sops_rules;
