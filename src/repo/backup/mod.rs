//! Backups: their format, and where they are kept.

pub(super) mod format;
pub(super) mod record;
pub(super) mod store;
