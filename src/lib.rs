//! Brings hand-made Kubernetes Secrets under Terraform and sops.
//!
//! docs/architecture.md describes the modules, and the one way in which their imports point.

pub mod adopt;
mod check;
pub mod cli;
pub mod cluster;
pub mod model;
mod repo;
mod signals;
pub mod sops;
pub mod terraform;
mod text;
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

/// An error with its causes and its advice, as `error: cause; advice`.
#[cfg(test)]
fn full_message(error: &dyn miette::Diagnostic) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let causes = String::from_iter(causes.map(|cause| format!(": {cause}")));
    let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
    format!("{error}{causes}{help}")
}
