//! A saved plan, as `terraform show -json` prints it.

pub(super) mod changes;
pub(super) mod json;
pub(super) mod objects;
pub(super) mod secret;
