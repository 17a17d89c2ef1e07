//! An environment's secrets unit: a root module, or a Terragrunt unit.

pub(super) mod discover;
pub(super) mod hcl;
pub(super) mod placement;
pub(super) mod terragrunt;
pub(super) mod version;
