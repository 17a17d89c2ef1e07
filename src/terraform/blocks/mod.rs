//! The import, moved and guard blocks that sadopt keeps in `sadopt.tf`.

pub(super) mod chain;
pub(super) mod file;
pub(super) mod merge;
