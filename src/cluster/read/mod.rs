//! Reading Secrets, and the workloads that use them.

pub(super) mod get;
pub(super) mod list;
pub(super) mod pages;
pub(super) mod usage;
