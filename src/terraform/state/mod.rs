//! A unit's state, as `state pull` prints it and as `state push` takes it.

pub(super) mod edit;
pub(super) mod random;
pub(super) mod read;
