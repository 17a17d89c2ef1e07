//! `examples/tour`, which checks each of its own steps.

use crate::support::Sandbox;

#[test]
#[ignore = "needs the real tools"]
fn the_tour_runs_to_its_end_and_leaves_nothing() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SADOPT", env!("CARGO_BIN_EXE_sadopt"));
    // The tour checks the installed tools, and what it needs of those depends on the PATH.
    sandbox.set_env("PATH", std::env::var_os("PATH").unwrap());
    sandbox
        .run(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tour"), &[])
        .success()
        .stdout_has("No changes to 6 Secrets.")
        .stdout_has("No Secret changed")
        .stdout_has("undoes a change made in the cluster")
        .stdout_has("The Secret is byte for byte what it was.");
    assert!(!sandbox.snapshot().keys().any(|path| path.starts_with("tmp")));
}
