//! Which environment and which cluster a command works on.

use serde_json::json;

use crate::support::secrets::{marked, secret, with};
use crate::support::team::Team;
use crate::support::{ApiServer, Fault, FaultProxy, Grant, Stack, Terminal};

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
    team.sadopt(&["capture", &team.reference("db"), "-e", "prod", "--yes"]).success();
    team.sadopt(&["diff", "-e", "prod"]).success();
}

#[test]
#[ignore = "needs the real tools"]
fn no_command_takes_an_unbound_environment_to_the_cluster_of_another() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    team.adopt("db");
    team.with_dump(&["capture", "-e", "prod"], &[marked(&team.namespace, "of-prod")]).success();
    let db = team.reference("db");
    let restricted =
        server.user_with(&[Grant::secrets(&team.namespace, &["get", "list", "create"])]);
    for kubeconfig in [server.kubeconfig("any"), server.kubeconfig_for("any", &restricted)] {
        team.write_kubeconfig(&kubeconfig);
        for command in [
            &["rollback", "backup.yaml", "--cluster-only", "--yes"][..],
            &["capture", &db, "--yes"],
            &["diff"],
            &["scan"],
            &["backup"],
            &["exec", "true"],
        ] {
            let options = ["-e", "prod", "--context", "any", "--trust-cluster"];
            team.refuses(&[&options, command].concat(), "this is the cluster of stage");
        }
    }

    // With nothing bound, nothing tells the clusters apart.
    team.write("sadopt.yaml", "");
    team.refuses(
        &["rollback", "backup.yaml", "--cluster-only", "--yes", "-e", "prod", "--context", "any"],
        "--trust-cluster",
    );
    assert_eq!(team.live("of-prod"), None);
}

#[test]
#[ignore = "needs the real tools"]
fn the_context_is_picked_before_a_passphrase_is_asked_for() {
    let mut team = Team::online(Stack::Current);
    team.with_dump(&["capture"], &[marked(&team.namespace, "db")]).success();
    team.write_contexts(&["a", "b"].map(|context| ApiServer::shared().kubeconfig(context)));
    let asked = team.home("asked");
    let key = team.write(team.home("key"), team.read(team.key_file()));
    std::fs::remove_file(team.key_file()).unwrap();
    let ask = team.write_script(
        team.home("ask"),
        &format!("touch {}; cat {}", asked.display(), key.display()),
    );
    team.set_env("SOPS_AGE_KEY_CMD", ask);
    team.set_env("KUBE_CONTEXT", "");

    let mut scan = Terminal::start(&team.sadopt_command(&["scan", "-n", &team.namespace]), 200);
    scan.expect("Which context");
    // Long enough for a decryption that runs beside the question to reach the key.
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(!asked.exists());
    scan.send(Terminal::DOWN).send("\n").finish().success();
    assert!(asked.exists());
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

#[test]
#[ignore = "needs the real tools"]
fn a_context_left_over_from_another_environment_is_named_as_the_cause() {
    let team = Team::online(Stack::Current);
    team.configure("environments: {prod: {context: big}}");
    team.adopt("db");
    let refusal = team.refuses(&["diff", "-e", "prod"], "KUBE_CONTEXT says `stage`");
    assert!(!refusal.stderr.contains("environments.prod.cluster"), "{refusal}");
}
