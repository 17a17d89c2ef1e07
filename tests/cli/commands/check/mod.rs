//! `sadopt check` and `sadopt schema`

mod inventory;
mod manifests;
mod repository;

use crate::support::Sandbox;

/// Asserts that the only finding is of `rule`, on the line of `file` that holds `marker`, and
/// says `words` in its message or fix.
#[track_caller]
fn assert_finding(
    sandbox: &Sandbox,
    args: &[&str],
    (file, marker): (&str, &str),
    rule: &str,
    words: &str,
) {
    let output = sandbox.sadopt(&[&["check", "-o", "json"], args].concat()).code(1).no_marker();
    let report = output.json();
    let [finding] = report["findings"].as_array().unwrap().as_slice() else {
        panic!("expected one `{rule}` at {marker:?}:\n{output}");
    };
    let line = sandbox.read(file).lines().position(|line| line.contains(marker)).unwrap() + 1;
    let found = (finding["file"].as_str(), finding["line"].as_u64(), finding["rule"].as_str());
    assert_eq!(found, (Some(file), Some(line as u64), Some(rule)), "{output}");
    let text =
        format!("{} {}", finding["message"].as_str().unwrap(), finding["fix"].as_str().unwrap());
    assert!(text.contains(words), "no {words:?} in {text:?}");
}
