//! The files that `sadopt init` writes.

pub(super) mod encryption;
pub(super) mod existing_root;
pub(super) mod files;
