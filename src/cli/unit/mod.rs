//! Running programs in an environment's unit.

pub(super) mod child;
pub(super) mod plan_input;
pub(super) mod runner;
pub(super) mod values_fd;
