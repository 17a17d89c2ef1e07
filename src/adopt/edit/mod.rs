//! Edits of the Secrets in the repository, from what the user gives.

pub(super) mod create;
pub(super) mod everywhere;
pub(super) mod release;
pub(super) mod rename;
pub(super) mod set;
