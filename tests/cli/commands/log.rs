//! `log`, `get --rev` and `rollback --rev`.

use serde_json::Value;

use crate::support::team::{BLOCKS, Team};
use crate::support::{MARKER, Person};

/// The kinds of change in each commit of `proc/db`, oldest first.
fn kinds(report: &Value) -> Vec<String> {
    let commits = report["secrets"]["proc/db"].as_array().unwrap().iter().rev();
    let kinds = |commit: &Value| {
        Vec::from_iter(
            commit["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|change| change["kind"].as_str().unwrap()),
        )
        .join(" ")
    };
    commits.map(kinds).collect()
}

#[test]
fn the_history_goes_through_a_rename_a_rotation_a_revert_and_a_new_values_file() {
    let team = Team::under_git();
    let step = |args: &[&str]| {
        team.sadopt(&[args, &["--yes"]].concat()).success();
        team.commit();
    };
    team.set("db", "user", "second");
    team.commit();
    team.git(&["revert", "--no-edit", "HEAD"]).success();
    team.capture("db-other", &[("k", "v")]);
    team.commit();
    step(&["mv", "db", "postgres"]);
    step(&["keys", "rotate"]);
    step(&["migrate", "values", "--age", team.recipient()]);
    team.set("postgres", "login", "admin");
    step(&["unset", "postgres", "user"]);
    step(&["release", "postgres"]);

    let expected = [
        "declared added added",
        "changed",
        "changed",
        "moved",
        "renamed",
        "undeclared removed removed",
    ];
    for selector in ["proc/db", "db", "proc/*"] {
        assert_eq!(
            kinds(&team.sadopt(&["log", selector, "-o", "json"]).success().json()),
            expected
        );
    }
    team.sadopt(&["log"])
        .success()
        .stdout_has("Test")
        .stdout_has("`user` renamed to `login`")
        .no_marker();
    team.refuses(&["log", "proc/typo"], "matches no Secret");

    let get =
        |name, key, revision| team.sadopt(&["get", name, key, "--rev", revision]).success().stdout;
    assert_eq!(
        [get("proc/db", "user", "HEAD~7"), get("postgres", "login", "HEAD~1")],
        ["second", "admin"]
    );
    team.sadopt(&["rollback", "--rev", "HEAD~7", "proc/db"]).code(2).stderr_has("pass --yes");
    team.sadopt(&["rollback", "--rev", "HEAD~7", "proc/db", "--yes"]).success();
    assert_eq!(team.sadopt(&["get", "db", "user"]).success().stdout, "second");
    assert_eq!(team.sadopt(&["get", "db-other", "k"]).success().stdout, "v");
    team.sadopt(&["check"]).success();
}

#[test]
fn a_colleague_undoes_a_capture_without_its_backup_and_leaves_a_guard() {
    let team = Team::under_git();
    team.capture("cache", &[("k", MARKER)]);
    team.commit();
    team.sadopt(&["rollback", "--rev=HEAD~1", "--yes"]).success().stdout_has("unadopt");
    assert!(team.read(BLOCKS).contains("sadopt_released[\"proc/cache\"]"));
    team.refuses(&["get", "cache", "k"], "no entry");
    team.sadopt(&["rollback", "--rev=HEAD~1", "--yes"]).success().stdout_has("Nothing to write");
}

#[test]
fn without_a_key_the_names_still_show_and_a_shallow_clone_says_what_it_lacks() {
    let team = Team::under_git();
    team.set("db", "user", "other");
    team.commit();
    let report = Person::new().sadopt(&team, &["log", "proc/db", "-o", "json"]).success().json();
    assert_eq!(kinds(&report), ["declared added added", "changed"]);

    let (origin, clone) = (format!("file://{}", team.path("").display()), team.home("clone"));
    team.git(&["clone", "-q", "--depth=1", &origin, clone.to_str().unwrap()]).success();
    let in_clone = |args: &[&str]| {
        team.sadopt(&[&["-C", clone.to_str().unwrap()], args].concat()).stderr_has("shallow clone")
    };
    assert_eq!(in_clone(&["log", "-o", "json"]).success().json()["complete"], false);
    in_clone(&["get", "db", "user", "--rev=HEAD~1"]).code(2);
    in_clone(&["rollback", "--rev=HEAD~1", "--yes"]).code(2);
    Team::offline().refuses(&["log"], "not in a git repository");
}
