//! Which import, moved and guard blocks a unit needs.

pub(super) mod prune;
