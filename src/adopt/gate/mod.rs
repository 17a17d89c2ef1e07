//! Whether a Terraform plan is safe to apply.

pub(super) mod computed;
pub(super) mod declared;
pub(super) mod emptied;
pub(super) mod hazard;
pub(super) mod judge;
pub(super) mod key_pair;
pub(super) mod live_change;
pub(super) mod objects;
pub(super) mod reach;
pub(super) mod verdict;
pub(super) mod write_only;
pub(super) mod writes;
