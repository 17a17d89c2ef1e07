//! `sadopt diff`

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::secrets::{marked, secret, with};
use crate::support::team::{INVENTORY, Team, VALUES};
use crate::support::{ApiServer, MARKER, Stack};

/// A team with stored values, and live Secrets that depart from them in every way.
fn drifted() -> (Team, Vec<Value>) {
    let team = Team::offline();
    let newline = format!("{MARKER}\n");
    let stored = secret(
        "proc",
        "db",
        &[("same", MARKER), ("changed", MARKER), ("newline", MARKER), ("gone", "x"), ("pw", "")],
    );
    let live = secret(
        "proc",
        "db",
        &[
            ("same", MARKER),
            ("changed", "other"),
            ("newline", &newline),
            ("new", MARKER),
            ("pw", "x"),
        ],
    );
    let others = ["deleted", "equal", "retyped"].map(|name| marked("proc", name));
    team.with_dump(&["capture", "--yes"], &[&[stored], &others[..]].concat()).success();
    let retyped =
        with(marked("proc", "retyped"), json!({"type": "example.com/x", "immutable": true}));
    let settings = secret("proc", "app-settings", &[("LOG_LEVEL", "debug")]);
    (team, vec![live, marked("proc", "equal"), retyped, settings])
}

#[test]
fn every_difference_is_named_and_no_value_is_shown() {
    let (team, live) = drifted();
    assert_snapshot!(team.with_dump(&["diff"], &live), @r#"
    --- stdout
    Environment `stage`, dump `standard input`
    SECRET             DIFFERENCE                                                CHANGED IN
    proc/app-settings  `LOG_LEVEL` changed                                       unknown
    proc/db            `changed` changed                                         cluster
    proc/db            `gone` only stored                                        cluster
    proc/db            `newline` changed: the live value has a trailing newline  cluster
    proc/db            `pw` changed: the stored value is empty                   cluster
    proc/db            `new` only live                                           cluster
    proc/deleted       the Secret is missing                                     cluster
    proc/retyped       type is `example.com/x`, declared `Opaque`                cluster
    proc/retyped       it is immutable, declared mutable                         cluster
    Differences in 4 of 5 Secrets (1 with computed or ignored data, compared in part).
    --- stderr
    Next: `sadopt capture proc/db` keeps the cluster's change; `sadopt apply --allow proc/db` undoes it
    Next: `sadopt apply` creates proc/deleted from its entry and its stored values
    Next: `sadopt plan proc/app-settings` reads Terraform's state, which shows the side that changed
    --- exit 1
    "#);
    assert_snapshot!(team.with_dump(&["diff", "proc/re*", "-o", "markdown"], &live).stdout, @r#"
    ### Differences in 1 of 1 Secret

    Environment `stage`, dump `standard input`

    | Secret | Difference | Changed in |
    |---|---|---|
    | `proc/retyped` | type is `example.com/x`, declared `Opaque` | cluster |
    | `proc/retyped` | it is immutable, declared mutable | cluster |
    "#);
    let report = team.with_dump(&["diff", "proc/db", "-o", "json"], &live).code(1).json();
    assert_eq!(
        report["secrets"][0]["differences"][2],
        json!({"kind": "changed", "key": "newline", "slip": "live_trailing_newline", "changed_in": "cluster"})
    );
    team.with_dump(&["diff", "proc/equal"], &live).success();
    team.assert_no_marker();
}

#[test]
fn values_are_shown_on_request() {
    let (team, live) = drifted();
    team.with_dump(&["diff", "proc/db", "--show-values"], &live)
        .code(1)
        .stdout_has(&format!(r#"stored "{MARKER}", live "{MARKER}\n""#));
}

#[test]
fn ignore_changes_leaves_the_data_out() {
    let (team, live) = drifted();
    team.edit(INVENTORY, "- name: db\n", "- name: db\n        lifecycle: {ignore_changes: true}\n");
    team.with_dump(&["diff", "proc/db"], &live).success().stdout_has("compared in part");
}

#[test]
fn what_cannot_be_compared_is_an_error_and_not_a_pass() {
    let (team, live) = drifted();
    team.with_dump(&["diff", "proc/typo"], &live).code(2).stderr_has("matches no declared Secret");
    team.with_dump(&["diff", "-l", "app=typo"], &live).code(2).stderr_has("has those labels");
    team.with_dump(&["diff", "-n", "typo"], &live).code(2).stderr_has("matches no declared Secret");

    let text = team.read(VALUES);
    let line = |key| text.lines().find(|line| line.trim().starts_with(key)).unwrap();
    team.edit(
        VALUES,
        &format!("{}\n{}", line("changed"), line("gone")),
        &format!("{}\n{}", line("gone"), line("changed")),
    );
    team.with_dump(&["diff"], &live).code(2).stderr_has("MAC").stderr_has("reorder");
}

#[test]
#[ignore = "needs the real tools"]
fn all_environments_are_compared_each_with_its_own_cluster() {
    let (team, other) = (Team::online(Stack::Current), ApiServer::other());
    team.create("app-settings", json!({"data": null, "stringData": {"LOG_LEVEL": "info"}}));
    team.adopt("db");
    other.create_namespace(&team.namespace);
    other.create_secret(&marked(&team.namespace, "db"));
    team.write_contexts(&[ApiServer::shared().kubeconfig("stage"), other.kubeconfig("prod")]);
    team.sadopt(&["capture", &team.reference("db"), "-e", "prod", "--context", "prod"]).success();
    team.sadopt(&["diff", "--all-envs"]).success().stdout_has("No differences in 2 environments");

    other.set_value(&team.namespace, "db", "password", "rotated");
    let output = team.sadopt(&["diff", "--all-envs"]).code(1);
    let row: Vec<_> =
        output.stdout.lines().find(|line| line.contains("/db")).unwrap().split("  ").collect();
    assert!(
        row[1].starts_with("`password` changed (changed in: cluster") && row[2] == "same",
        "{row:?}"
    );

    team.write_kubeconfig(&ApiServer::shared().kubeconfig("stage"));
    team.sadopt(&["diff", "--all-envs"])
        .code(2)
        .stdout_has("Could not compare `prod`")
        .stdout_has("Environment `stage`");
}

#[test]
fn no_apply_is_promised_for_an_immutable_secret() {
    let team = Team::offline();
    team.configure("supports: [immutable]");
    let live = |value| [with(secret("proc", "db", &[("k", value)]), json!({"immutable": true}))];
    team.with_dump(&["capture", "proc/db"], &live("old")).success();
    team.with_dump(&["diff", "proc/db"], &live("new")).code(1).stderr_has("an apply cannot change");
}
