//! The repository as git remembers it.

pub(super) mod commit;
pub(super) mod evidence;
pub(super) mod excerpts;
pub(super) mod log;
