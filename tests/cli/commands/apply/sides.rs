//! On which side a difference was made, and what bulk `capture` makes of that.

use std::thread;
use std::time::Duration;

use crate::support::Stack;
use crate::support::stage::Stage;
use crate::support::team::{BLOCKS, INVENTORY};

/// `key:side` for each difference that `diff` finds in the repository at `folder`.
fn sides(stage: &Stage, folder: &str) -> Vec<String> {
    let report =
        stage.sadopt(&["-C", folder, "diff", "-o", "json", "--tf-path=no-such-tofu"]).json();
    let differences = report["secrets"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|secret| secret["differences"].as_array().unwrap());
    differences
        .map(|difference| {
            format!("{}:{}", difference["key"], difference["changed_in"]).replace('"', "")
        })
        .collect()
}

/// The API server and sops both record times to the second.
fn let_a_second_pass() {
    thread::sleep(Duration::from_millis(1100));
}

#[test]
#[ignore = "needs the real tools"]
fn each_difference_has_its_side_in_any_clone() {
    let stage = Stage::new(Stack::Legacy);
    stage.create("a");
    stage.create("b");
    let_a_second_pass();
    stage.sadopt(&["capture", "-n", &stage.namespace, "--yes"]).success();
    stage.commit();
    let_a_second_pass();
    stage.rotate("a", "password", "rotated");
    stage.rotate("b", "user", "theirs");
    let_a_second_pass();
    stage.set("a", "user", "pending");
    stage.set("b", "user", "ours");
    stage.commit();
    let expected = ["password:cluster", "user:repository", "user:both"];
    assert_eq!(sides(&stage, "."), expected);
    stage.sadopt(&["diff"]).code(1).stdout_has("cluster, by `").stderr_has("--only=password");

    let origin = format!("file://{}", stage.path("").display());
    let [full, shallow] = ["full", "shallow"].map(|name| stage.home(name).display().to_string());
    stage.git(&["clone", "-q", &origin, &full]).success();
    stage.git(&["clone", "-q", "--depth=1", &origin, &shallow]).success();
    assert_eq!(sides(&stage, &full), expected);
    for (found, expected) in sides(&stage, &shallow).iter().zip(expected) {
        assert!(found == expected || found.ends_with("unknown"), "{found} for {expected}");
    }

    stage.sadopt(&["capture", "-n", &stage.namespace, "--yes"]).success().stdout_has("skip");
    assert_eq!(sides(&stage, "."), ["user:repository", "user:both"]);

    stage
        .kubectl(&[
            "--context=stage",
            "-n",
            &stage.namespace,
            "patch",
            "secret",
            "a",
            "-p",
            r#"{"data": null}"#,
        ])
        .success();
    stage.sadopt(&["capture", "-n", &stage.namespace, "--yes"]).success();
    assert_eq!(stage.sadopt(&["get", "a", "password"]).success().stdout, "rotated");
}

#[test]
#[ignore = "needs the real tools"]
fn a_release_is_undone_only_by_name_and_its_guard_must_be_committed() {
    let stage = Stage::new(Stack::Legacy);
    stage.create("db");
    let capture_all = || stage.sadopt(&["capture", "-n", &stage.namespace, "--yes"]).success();
    capture_all();
    stage.commit();
    stage.git(&["rm", "-q", BLOCKS]).success();
    stage.commit();

    stage.sadopt(&["release", "db"]).success();
    stage.git(&["commit", "-qam", "Release"]).success();
    stage.sadopt(&["check"]).code(1).stdout_has("unstaged-guard");
    stage.commit();
    stage.sadopt(&["check"]).success();

    capture_all().stdout_has("it was released");
    assert!(!stage.read(INVENTORY).contains("name: db"));
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    assert!(stage.read(INVENTORY).contains("name: db"));
}
