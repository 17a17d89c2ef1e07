//! What in an environment needs attention. Each kind of finding has a file.

pub(super) mod accept;
pub(super) mod against;
pub(super) mod expiry;
pub(super) mod finding;
pub(super) mod readers;
pub(super) mod references;
pub(super) mod sharing;
pub(super) mod values;
