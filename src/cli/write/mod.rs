//! How a command that writes shows its change, asks, and carries it out.

pub(super) mod advice;
pub(super) mod assignment;
pub(super) mod summary;
