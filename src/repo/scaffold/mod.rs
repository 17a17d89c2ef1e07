//! The files that `sadopt init` writes.

pub(super) mod encryption;
pub(super) mod files;
