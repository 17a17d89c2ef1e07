//! The sops-encrypted values file.

pub(super) mod file;
pub(super) mod rekey;
