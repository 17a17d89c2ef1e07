//! Brings hand-made Kubernetes Secrets under Terraform and sops.
//!
//! Imports point one way: `cli`, `check`, `adopt`, `repo`, `terraform`, `cluster`, `sops`, `yaml`,
//! `sensitive`, `encoding`, `threads`. A module uses only those after it.

pub mod adopt;
pub mod check;
pub mod cli;
pub mod cluster;
pub mod model;
pub mod repo;
pub mod sops;
pub mod terraform;
mod threads;
pub mod yaml;

/// Settings for a property test that runs the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
