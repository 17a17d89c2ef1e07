//! Where a command gets live Secrets from.

pub(super) mod applied;
pub(super) mod connect;
pub(super) mod drift;
pub(super) mod source;
