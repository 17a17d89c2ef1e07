//! How a command that writes shows its change, asks, and carries it out.

pub(super) mod advice;
pub(super) mod change_set;
pub(super) mod rollback_source;
pub(super) mod summary;
