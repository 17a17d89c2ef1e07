//! Which import, moved and guard blocks a unit needs.

pub(super) mod after_merge;
pub(super) mod follow_edits;
pub(super) mod prune;
