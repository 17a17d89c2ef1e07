//! `plan` and `apply`, and the gate that they share with `verify` and `exec`.

mod failures;
mod gate;
mod replica;
mod sides;

use base64::prelude::*;
use serde_json::json;

use crate::support::stage::Stage;
use crate::support::team::{BLOCKS, UNIT};
use crate::support::{ApiServer, Stack, Terminal, holds_marker};

/// Capture, change, rotate and release, with nothing but sadopt's own commands.
fn the_usual_days(stage: &Stage) {
    let original = stage.create("db");
    let (db, web) = (stage.reference("db"), stage.reference("web"));
    stage.create("web");
    stage.sadopt(&["capture", &db, &web]).success();
    stage.apply(&[]).success().stdout_has("import").stdout_has("Safe to apply to `stage`");
    assert_eq!(stage.live("db").unwrap(), original);

    stage.set("db", "user", "root");
    stage.rotate("db", "password", "rotated");
    let advice = format!("sadopt capture {db} --only=password");
    stage.stops(1, &advice, || stage.apply(&[]));
    stage.sadopt(&["capture", &db, "--only=password", "--yes"]).success();

    stage.sadopt(&["release", &web]).success().stderr_has("`sadopt apply` makes Terraform forget");
    let released = stage.live("web");
    let report = stage.apply(&["-o", "json"]).success().json();
    assert_eq!((&report["applied"], &report["written"]), (&json!(true), &json!([db])));
    assert_eq!([stage.value("db", "user"), stage.value("db", "password")], ["root", "rotated"]);
    assert_eq!(stage.live("web"), released);
    assert!(!stage.exec(&[], &["state", "list"]).success().stdout.contains("web"));
    assert!(
        stage
            .backups_of("apply")
            .iter()
            .any(|backup| backup.contains(&BASE64_STANDARD.encode("admin")))
    );
    stage.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn the_usual_days_on_terraform_1_5() {
    let stage = Stage::new(Stack::Legacy);
    the_usual_days(&stage);
    assert!(stage.backups_of("apply").iter().any(|backup| backup.contains("\nstate:")));
    let files = std::fs::read_dir(stage.path(UNIT)).unwrap().map(|file| file.unwrap().file_name());
    let copies = files.filter(|name| {
        name.to_str().unwrap().ends_with(".backup") && name != "terraform.tfstate.backup"
    });
    assert_eq!(copies.count(), 0);
}

#[test]
#[ignore = "needs the real tools"]
fn the_usual_days_on_current_terraform_with_an_http_backend() {
    let stage = Stage::new(Stack::Current);
    stage.write("sadopt.yaml", stage.read("sadopt.yaml") + "terraform_version: \"1.7\"\n");
    let backend = stage.use_http_backend();
    the_usual_days(&stage);
    assert!(stage.read(BLOCKS).contains("removed {"));
    assert!(backend.state("stage").is_some() && !backend.is_locked("stage"));
}

#[test]
#[ignore = "needs the real tools"]
fn the_usual_days_on_opentofu_which_gets_no_removed_block_before_1_10() {
    let stage = Stage::new(Stack::Tofu);
    stage.write("sadopt.yaml", stage.read("sadopt.yaml") + "terraform_version: \"1.9\"\n");
    let _backend = stage.use_http_backend();
    the_usual_days(&stage);
    assert!(stage.read(BLOCKS).contains("prevent_destroy"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_saved_plan_is_encrypted_and_applies_only_what_was_reviewed() {
    let mut stage = Stage::new(Stack::Current);
    stage.set_env("TF_IN_AUTOMATION", "1");
    stage.adopt(&["db"]);
    stage.set("db", "user", "root");
    let plan =
        || stage.stops(0, "changes `user`", || stage.sadopt(&["plan", "--out", "stage.plan"]));
    let apply = || stage.apply(&["--plan", "stage.plan"]);
    plan();
    assert!(!holds_marker(stage.read("stage.plan").as_bytes()));
    stage.sops(&["decrypt", "--input-type=yaml", "--output-type=yaml", "stage.plan"]).success();
    stage.stops(2, "is not a saved plan", || {
        stage.sadopt(&["plan", "--out", "infrastructure.yaml"])
    });
    stage.stops(2, "cannot use backup.yaml as a plan", || stage.apply(&["--plan", "backup.yaml"]));

    stage.rotate("db", "password", "rotated");
    stage.stops(2, "changed in the cluster since the plan", apply);
    stage.sadopt(&["capture", &stage.reference("db"), "--only=password", "--yes"]).success();
    stage.stops(2, "the repository has changed since the plan", apply);

    plan();
    // The job that applies starts from a fresh checkout.
    std::fs::remove_dir_all(stage.path(UNIT).join(".terraform")).unwrap();
    apply().success().stdout_has("read back as planned");
    assert_eq!(stage.value("db", "user"), "root");
}

#[test]
#[ignore = "needs the real tools"]
fn a_plan_shows_what_waits_behind_a_release() {
    let stage = Stage::new(Stack::Legacy);
    stage.adopt(&["db", "old"]);
    stage.sadopt(&["release", "old"]).success();
    stage.set("db", "user", "root");
    stage.rotate("db", "password", "rotated");
    stage.stops(1, "undoes a change made in the cluster to `password`", || stage.apply(&[]));
    let allow = ["--allow", "*/d?"];
    let plan =
        stage.stops(0, "forget", || stage.sadopt(&[&["plan", "--out=p"], &allow[..]].concat()));
    plan.stdout_has("could not check computed data and other resources yet");
    stage.apply(&[&["--plan=p"], &allow[..]].concat()).success();
    assert_eq!(stage.value("db", "user"), "root");
    assert!(stage.backups_of("apply").concat().contains(&BASE64_STANDARD.encode("rotated")));
    assert!(stage.live("old").is_some());
}

#[test]
#[ignore = "needs the real tools"]
fn selectors_narrow_the_apply_and_its_workloads_restart() {
    let stage = Stage::new(Stack::Legacy);
    stage.adopt(&["db", "other", "moved"]);
    let deployments = format!("/apis/apps/v1/namespaces/{}/deployments", stage.namespace);
    let pod = json!({"containers": [{"name": "a", "image": "a", "envFrom": [{"secretRef": {"name": "db"}}]}]});
    let labels = json!({"app": "web"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let server = ApiServer::shared();
    server.call("POST", &deployments, &json!({"metadata": {"name": "web"}, "spec": spec}));
    let annotations = || {
        server.call("GET", &format!("{deployments}/web"), &json!(null))["spec"]["template"]["metadata"]["annotations"].take()
    };

    stage.set("db", "user", "first");
    stage.rotate("other", "user", "rotated");
    stage.sadopt(&["mv", "moved", "renamed"]).success();
    let db = stage.reference("db");
    stage.stops(2, "typo", || stage.apply(&[&stage.reference("typo")]));
    stage
        .apply(&[&db])
        .success()
        .stdout_has("were not looked at")
        .stdout_has("Deployment/web")
        .stderr_has("deployment/web")
        .stderr_has("--context=stage");
    assert_eq!([stage.value("db", "user"), stage.value("other", "user")], ["first", "rotated"]);
    assert!(annotations().is_null());

    stage.set("db", "user", "second");
    stage.apply(&[&db, "--restart"]).success();
    assert!(annotations()["kubectl.kubernetes.io/restartedAt"].is_string());
}

#[test]
#[ignore = "needs the real tools"]
fn it_asks_and_then_checks_that_nothing_has_changed() {
    let stage = Stage::new(Stack::Current);
    stage.adopt(&["db"]);
    stage.set("db", "user", "root");
    stage.stops(2, "pass --yes", || stage.sadopt(&["apply"]));
    stage.stops(0, "Safe to apply", || stage.apply(&["--dry-run"]));

    let mut terminal = Terminal::start(&stage.sadopt_command(&["apply"]), 120);
    terminal.expect("Apply to stage?");
    stage.rotate("db", "password", "rotated");
    terminal.send("y\n").expect("changed in the cluster since the plan").finish().code(2);
    assert_eq!([stage.value("db", "user"), stage.value("db", "password")], ["admin", "rotated"]);
}
