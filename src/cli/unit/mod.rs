//! Running programs in an environment's unit.

pub(super) mod back_up;
pub(super) mod child;
pub(super) mod plan_input;
pub(super) mod pull_state;
pub(super) mod runner;
pub(super) mod state_protection;
pub(super) mod terraform;
