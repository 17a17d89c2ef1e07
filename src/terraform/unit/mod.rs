//! An environment's secrets unit: a root module, or a Terragrunt unit.

pub(super) mod data_flow;
pub(super) mod discover;
pub(super) mod hcl;
pub(super) mod placement;
pub(super) mod secrets_unit;
pub(super) mod terragrunt;
pub(super) mod version;
