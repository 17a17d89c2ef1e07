//! The steps that must come before Terraform can plan, and the plan that will follow them.

pub(super) mod predict;
pub(super) mod random;
pub(super) mod state_edits;
pub(super) mod targets;
pub(super) mod unchanged;
