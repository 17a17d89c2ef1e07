//! Writing saved Secrets back to the cluster.

pub(super) mod create;
pub(super) mod plan;
pub(super) mod write;
