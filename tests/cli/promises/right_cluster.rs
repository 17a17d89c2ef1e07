//! Which environment and which cluster a command works on.

use serde_json::json;

use crate::support::secrets::{marked, secret, with};
use crate::support::team::Team;
use crate::support::{ApiServer, Fault, FaultProxy, Grant, Stack};

#[test]
fn the_environment_is_named_or_evident() {
    let mut team = Team::offline();
    team.set_env("SADOPT_ENV", "");
    let environment = |args: &[&str]| {
        team.with_dump(&[&["scan", "-o", "json"], args].concat(), &[marked("proc", "a")])
    };
    environment(&[]).code(2).stderr_has("the repository has [`prod`, `stage`]");
    environment(&["-e", "stag"]).code(2).stderr_has("there is no environment `stag`");
    assert_eq!(environment(&["-C", "live/prod/secrets"]).json()["environment"], "prod");
    assert_eq!(environment(&["-C", "live/prod", "-e", "stage"]).json()["environment"], "stage");
    team.configure("environments: {prod: {context: big}}");
    assert_eq!(environment(&["--context", "big"]).json()["environment"], "prod");
}

#[test]
#[ignore = "needs the real tools"]
fn the_current_context_never_decides() {
    let mut team = Team::online(Stack::Current);
    let prod = FaultProxy::start(ApiServer::other(), |_| Fault::None);
    team.write_contexts(&[prod.kubeconfig("prod"), ApiServer::shared().kubeconfig("stage")]);
    team.set_env("KUBE_CONTEXT", "");
    team.create("db", json!({}));
    let secret = team.reference("db");
    team.refuses(&["capture", &secret], "the current context is never used");
    team.refuses(&["capture", &secret, "--context", "stag"], "stag");

    team.sadopt(&["capture", &secret, "--context", "stage"]).success();
    team.sadopt(&["diff", &secret]).success().stdout_has("context `stage`");
    team.write_contexts(&[prod.kubeconfig("prod")]);
    team.refuses(&["diff"], "stage");
    assert!(prod.requests().is_empty());
}

#[test]
#[ignore = "needs the real tools"]
fn another_cluster_is_refused_whatever_its_context_is_called() {
    let (team, other) = (Team::online(Stack::Current), ApiServer::other());
    team.adopt("db");
    other.create_namespace(&team.namespace);
    let theirs = other.create_secret(&secret(&team.namespace, "db", &[("password", "theirs")]));
    team.write_kubeconfig(&other.kubeconfig("stage"));
    let secret = team.reference("db");
    for command in [
        &["capture", &secret, "--yes"][..],
        &["diff"],
        &["scan"],
        &["backup"],
        &["rollback", "backup.yaml", "--yes"],
    ] {
        team.refuses(
            &[command, &["--trust-cluster"]].concat(),
            "environment stage is bound to cluster",
        );
    }
    team.write("sadopt.yaml", "");
    team.refuses(&["rollback", "backup.yaml", "--yes"], "the backup is of cluster");
    assert_eq!(other.secret(&team.namespace, "db").unwrap(), theirs);
}

#[test]
#[ignore = "needs the real tools"]
fn a_second_environment_on_the_same_cluster_needs_consent() {
    let team = Team::online(Stack::Current);
    team.adopt("db");
    team.refuses(&["capture", &team.reference("db"), "-e", "prod"], "this is the cluster of stage");
}

#[test]
#[ignore = "needs the real tools"]
fn a_user_who_cannot_read_kube_system_is_held_to_the_cluster_by_a_secret() {
    let (team, server, other) =
        (Team::online(Stack::Current), ApiServer::shared(), ApiServer::other());
    other.create_namespace(&team.namespace);
    other.create_secret(&marked(&team.namespace, "db"));
    let sign_in = |server: &ApiServer| {
        let token =
            server.user_with(&[Grant::secrets(&team.namespace, &["get", "update"]).named(&["db"])]);
        team.write_kubeconfig(&server.kubeconfig_for("stage", &token));
    };
    sign_in(server);
    let (original, secret) = (team.adopt("db"), team.reference("db"));
    team.rotate("db", "password", "rotated");
    team.sadopt(&["diff", &secret]).code(1);
    team.sadopt(&["rollback", "backup.yaml", "--cluster-only", "--yes"]).success();
    assert_eq!(team.live("db").unwrap()["data"], original["data"]);
    let forbidden = team.refuses(&["diff"], "app-settings");
    assert!(!forbidden.stdout.contains("missing"));

    sign_in(other);
    team.refuses(&["diff", &secret], "--trust-cluster");
    team.sadopt(&["diff", &secret, "--trust-cluster"]).success();
    team.write_kubeconfig(&other.kubeconfig("stage"));
    team.refuses(&["capture", &secret], "cannot tell that");
}

#[test]
fn a_dump_that_contradicts_the_witness_is_refused() {
    let team = Team::offline();
    team.configure("environments: {stage: {witnesses: {proc/db: stage-uid}}}");
    team.write(
        "db.json",
        with(marked("proc", "db"), json!({"metadata": {"uid": "prod-uid"}})).to_string(),
    );
    team.refuses(&["capture", "--from", "db.json"], "may be of another cluster");
    team.sadopt(&["capture", "--from", "db.json", "--trust-cluster"]).success();
}
