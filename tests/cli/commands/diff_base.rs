//! `diff --base`.

use serde_json::json;

use crate::support::team::{INVENTORY, Team, VALUES};
use crate::support::{Person, tools};

#[test]
fn a_reviewer_without_a_key_sees_the_same_changes() {
    let (team, reviewer, newcomer) = (Team::under_git(), Person::new(), Person::new());
    team.sadopt(&["diff", "--base", "HEAD"]).success().stdout_has("No changes since `HEAD`");
    team.capture("db", &[("password", "new"), ("host", "h")]);
    team.capture("cache", &[("tls.crt", "c")]);
    team.edit(INVENTORY, "LOG_LEVEL: info", "LOG_LEVEL: debug");
    team.sadopt(&["keys", "add", &newcomer.recipient]).success();

    let with_key = team.sadopt(&["diff", "--base", "main"]).code(1).stdout;
    let without = reviewer.sadopt(&team, &["diff", "--base", "main"]).code(1).no_marker().stdout;
    assert!(
        without.starts_with(&with_key) && without.contains("without a private key"),
        "{without}"
    );
    let markdown = team.sadopt(&["diff", "--base", "main", "-o", "markdown"]).code(1).stdout;
    insta::assert_snapshot!(markdown.replace(&newcomer.recipient, "age1…"), @r"
    ### 3 Secrets changed since `main`

    | Where | Subject | Change |
    |---|---|---|
    | stage | `proc/app-settings` | entry changed in `custom_keys` |
    | stage | `proc/cache` | entry added; `tls.crt` added |
    | stage | `proc/db` | `host` added; `password` changed; `user` removed |
    | file | `age1…` | recipient added |
    ");

    let report = team.sadopt(&["diff", "--base", "main", "proc/db", "-o", "json"]).code(1).json();
    let keys = json!({"host": "added", "password": "changed", "user": "removed"});
    assert_eq!(
        report["secrets"],
        json!({"stage": {"db": {"secret": "proc/db", "entry": null, "keys": keys}}})
    );
    team.assert_no_marker();
}

#[test]
fn after_a_rotation_only_a_key_tells_what_changed() {
    let (team, reviewer) = (Team::under_git(), Person::new());
    team.sadopt(&["keys", "rotate"]).success();
    team.set("db", "user", "guest");
    let arguments = ["diff", "--base", "HEAD", "-o", "json"];
    assert_eq!(
        team.sadopt(&arguments).code(1).json()["secrets"]["stage"]["db"]["keys"],
        json!({"user": "changed"})
    );
    let blind = reviewer.sadopt(&team, &arguments).code(1).json();
    assert_eq!(
        blind["secrets"]["stage"]["db"]["keys"],
        json!({"password": "unknown", "user": "unknown"})
    );
    reviewer.sadopt(&team, &arguments[..3]).code(1).stdout_has("2 values may have changed unseen");
}

#[test]
#[ignore = "needs the real tools"]
fn changes_made_with_sops_alone_are_shown_too() {
    let (team, leaver) = (Team::under_git(), Person::new());
    team.sadopt(&["keys", "add", &leaver.recipient]).success();
    team.commit();
    team.git(&["checkout", "HEAD~", "--", ".sops.yaml"]).success();
    team.sops(&["updatekeys", "-y", VALUES]).success();
    team.run(tools::current("sops"), &["set", VALUES, r#"["notes"]["owner"]"#, r#""x""#]).success();
    let report = leaver.sadopt(&team, &["diff", "--base", "HEAD"]).code(1);
    report
        .stdout_has("notes.owner")
        .stdout_has("recipient removed")
        .stdout_has("without a new data key");
}

#[test]
fn a_revision_before_the_first_capture_or_an_unknown_one() {
    let team = Team::under_git();
    team.git(&["rm", "-q", "--cached", VALUES]).success();
    team.git(&["commit", "-q", "-m", "without values"]).success();
    team.sadopt(&["diff", "--base", "HEAD"]).code(1).stdout_has("`password`, `user` added");
    team.refuses(&["diff", "--base", "nowhere"], "git knows no commit `nowhere`");
    team.refuses(&["diff", "--base=--output=file"], "git knows no commit");
}
