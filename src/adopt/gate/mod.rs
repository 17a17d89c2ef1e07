//! Whether a Terraform plan is safe to apply.

pub(super) mod hazard;
pub(super) mod verify;
pub(super) mod writes;
