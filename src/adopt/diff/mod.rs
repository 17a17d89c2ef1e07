//! What differs between the repository and the cluster, or between two commits.

pub(super) mod applied;
pub(super) mod compare;
pub(super) mod drift;
pub(super) mod mismatch;
pub(super) mod review;
pub(super) mod side;
