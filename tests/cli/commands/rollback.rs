//! `sadopt rollback` and `sadopt backup`

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::secrets::{awkward, marked, secret, with};
use crate::support::team::{BLOCKS, INVENTORY, Team, UNIT};
use crate::support::{ApiServer, Fault, FaultProxy, Grant, Stack};

const ROLLBACK: [&str; 3] = ["rollback", "backup.yaml", "--yes"];

/// What a restore must bring back.
fn content(secret: &Value) -> Value {
    let metadata = &secret["metadata"];
    json!([
        secret["type"],
        secret["immutable"],
        secret["data"],
        metadata["labels"],
        metadata["annotations"]
    ])
}

fn newest_backup(team: &Team) -> String {
    let kept = team.sadopt(&["backup", "--list", "-o", "json"]).success().json();
    kept["backups"].as_array().unwrap().last().unwrap()["path"].as_str().unwrap().to_owned()
}

#[test]
fn later_work_survives() {
    let team = Team::offline();
    team.with_dump(
        &["capture", "--yes", "--backup", "first.yaml"],
        &[marked("proc", "a"), marked("proc", "b")],
    )
    .success();
    let later = [secret("proc", "b", &[("password", "rotated")]), marked("proc", "c")];
    team.with_dump(&["capture", "--yes"], &later).success();
    team.edit(INVENTORY, "  prod:", "  # later\n  prod:");

    team.sadopt(&["rollback", "first.yaml", "--repo-only", "--yes"])
        .code(1)
        .stdout_has("edited after this backup");
    team.with_dump(&["diff", "proc/b", "proc/c"], &later).success();
    assert!(
        !team.read(INVENTORY).contains("name: a\n") && team.read(INVENTORY).contains("# later")
    );
    let before = team.snapshot();
    team.sadopt(&["rollback", "first.yaml", "--repo-only", "--yes"])
        .code(1)
        .stdout_has("Nothing to write");
    team.assert_unchanged(&before);
}

#[test]
fn a_second_capture_is_undone_to_the_first() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    team.with_dump(&["capture", "--yes"], &[secret("proc", "a", &[("token", "new")])]).success();
    team.refuses(&["rollback", "backup.yaml", "--repo-only"], "pass --yes");
    team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes"])
        .success()
        .stderr_has("the next apply would write them");
    team.with_dump(&["diff", "proc/a"], &[marked("proc", "a")]).success();
    team.assert_no_marker();
}

#[test]
fn the_guard_suits_the_version_and_can_be_left_out() {
    for (setting, flag, expected) in [
        ("", "-v", Some("prevent_destroy = true")),
        ("terraform_version: 1.10", "-v", Some("destroy = false")),
        ("", "--never-applied", None),
    ] {
        let team = Team::offline();
        team.configure(setting);
        team.with_dump(&["capture"], &[marked("proc", "a")]).success();
        team.sadopt(&["rollback", "backup.yaml", "--repo-only", flag]).success();
        match expected {
            Some(guard) => assert!(
                team.read(BLOCKS).contains(guard) && !team.read(BLOCKS).contains("import {")
            ),
            None => assert!(!team.path(BLOCKS).exists()),
        }
    }
}

#[test]
fn the_wrong_file_environment_or_name_is_refused() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    team.refuses(
        &["rollback", "backup.yaml", "-e", "prod"],
        "the backup is of environment stage, not prod",
    );
    team.refuses(&["rollback", "backup.yaml", "proc/b"], "matches no Secret in the backup");
    team.refuses(&["rollback", "infrastructure-secrets.yaml"], "not one that `sadopt capture`");
    team.refuses(&["rollback", INVENTORY], "as a backup");
    team.refuses(&["rollback", "absent.yaml"], "cannot read absent.yaml");
}

#[test]
#[ignore = "needs the real tools"]
fn every_kind_of_secret_returns_after_it_was_deleted() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let mut secrets = awkward(&team.namespace);
    secrets.retain(|secret| {
        secret["metadata"]["finalizers"].is_null() && !secret["type"].to_string().contains("-token")
    });
    server.create_secrets(&secrets);
    let original = server.secrets(&team.namespace);
    team.sadopt(&["backup", "-n", &team.namespace]).success();
    server.call("DELETE", &format!("/api/v1/namespaces/{}/secrets", team.namespace), &Value::Null);

    team.sadopt(&ROLLBACK).success().stderr_has("was created without the owner");
    let restored = server.secrets(&team.namespace);
    assert_eq!(restored.len(), original.len());
    for (restored, original) in restored.iter().zip(&original) {
        assert!(content(restored) == content(original), "{}", original["metadata"]["name"]);
    }
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn a_rollback_is_undone_by_the_backup_that_it_made() {
    let team = Team::online(Stack::Current);
    let original = team.adopt("db");
    let (inventory, blocks, stored) = (team.read(INVENTORY), team.read(BLOCKS), team.stored());
    team.rotate("db", "added", "later");
    let rotated = team.live("db").unwrap();

    team.refuses(&ROLLBACK[..2], "pass --yes").stdout_has("`added` goes");
    let before = team.snapshot();
    team.sadopt(&["rollback", "backup.yaml", "--dry-run"]).success();
    team.assert_unchanged(&before);
    assert_eq!(team.live("db").unwrap(), rotated);

    team.sadopt(&ROLLBACK).success();
    assert_eq!(content(&team.live("db").unwrap()), content(&original));
    team.sadopt(&["rollback", &newest_backup(&team), "--yes"]).success();
    assert_eq!(content(&team.live("db").unwrap()), content(&rotated));
    assert_eq!(
        (team.read(INVENTORY), team.read(BLOCKS), team.stored()),
        (inventory, blocks, stored)
    );
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn an_immutable_or_retyped_secret_is_recreated_only_when_told() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let originals =
        [team.create("locked", json!({"immutable": true})), team.create("typed", json!({}))];
    team.create("plain", json!({}));
    team.sadopt(&["backup", "-n", &team.namespace]).success();
    for (name, extra) in [
        ("locked", json!({"immutable": true, "stringData": {"password": "x"}})),
        ("typed", json!({"type": "a/b"})),
    ] {
        server.delete_secret(&team.namespace, name);
        team.create(name, extra);
    }
    team.rotate("plain", "password", "rotated");
    let live = server.secrets(&team.namespace);

    team.refuses(&ROLLBACK, "--recreate");
    assert_eq!(server.secrets(&team.namespace), live);
    team.sadopt(&["rollback", "backup.yaml", "--yes", "--recreate"]).success();
    assert_eq!(
        ["locked", "typed"].map(|name| content(&team.live(name).unwrap())),
        originals.map(|secret| content(&secret))
    );
}

#[test]
#[ignore = "needs the real tools"]
fn no_write_is_made_unless_all_pass_the_dry_run() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let names = ["a", "b"];
    names.iter().for_each(|name| drop(team.create(name, json!({}))));
    team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();
    names.iter().for_each(|name| team.rotate(name, "password", "rotated"));
    let live = server.secrets(&team.namespace);
    let grants = [
        Grant::secrets(&team.namespace, &["get"]),
        Grant::secrets(&team.namespace, &["update"]).named(&["a"]),
    ];
    team.write_kubeconfig(&server.kubeconfig_for("stage", &server.user_with(&grants)));
    team.refuses(&ROLLBACK, "a dry run failed");
    assert_eq!(server.secrets(&team.namespace), live);
}

#[test]
#[ignore = "needs the real tools"]
fn what_kubectl_saved_is_a_backup_too() {
    let team = Team::online(Stack::Current);
    let original = team.create("db", json!({}));
    let saved = team.kubectl(&[
        "--context=stage",
        "get",
        "secret",
        "db",
        "-n",
        &team.namespace,
        "-o",
        "yaml",
    ]);
    team.write("saved.yaml", saved.success().stdout);
    team.rotate("db", "password", "rotated");
    team.sadopt(&["capture", &team.reference("db")]).success();
    team.sadopt(&["rollback", "saved.yaml", "--yes"])
        .success()
        .stderr_has("disagree with the backup (`password` changed)");
    assert_eq!(content(&team.live("db").unwrap()), content(&original));

    ApiServer::shared().delete_secret(&team.namespace, "db");
    team.create("db", json!({"stringData": {"password": "another object"}}));
    team.refuses(&["rollback", "saved.yaml", "--yes"], "--trust-cluster");
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn each_secret_has_its_outcome_when_one_changes_in_the_middle() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let originals = ["a", "b"].map(|name| team.create(name, json!({})));
    team.sadopt(&["backup", "-n", &team.namespace]).success();
    ["a", "b"].iter().for_each(|name| team.rotate(name, "password", "rotated"));
    let meddler = Mutex::new(Some(team.namespace.clone()));
    let proxy = FaultProxy::start(server, move |request| {
        if !request.is_write() {
            return Fault::None;
        } else if request.target.contains("/secrets/a") {
            return Fault::LoseReply;
        } else if let Some(namespace) = meddler.lock().unwrap().take() {
            server.set_value(&namespace, "b", "password", "meanwhile");
        }
        Fault::None
    });
    team.write_kubeconfig(&proxy.kubeconfig("stage"));

    let report = team.sadopt(&["rollback", "backup.yaml", "--yes", "-o", "json"]).code(2).json();
    assert!(
        report["cluster"][0]["error"].is_null() && report["cluster"][1]["error"].is_string(),
        "{report}"
    );
    assert_eq!(team.live("b").unwrap()["data"]["password"], "bWVhbndoaWxl");
    team.sadopt(&ROLLBACK).success();
    assert_eq!(
        ["a", "b"].map(|name| content(&team.live(name).unwrap())),
        originals.map(|secret| content(&secret))
    );
}

#[test]
#[ignore = "needs the real tools"]
fn backup_saves_the_declared_secrets_and_lists_what_is_kept() {
    let team = Team::online(Stack::Current);
    team.adopt("db");
    team.create("undeclared", json!({}));
    team.sadopt(&["backup"]).success().stdout_has("it is not in the cluster");
    let saved: Vec<_> =
        team.decrypted("backup.yaml")["secrets"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(saved, [team.reference("db")]);
    assert_eq!(team.read(newest_backup(&team)), team.read("backup.yaml"));
    team.sadopt(&["backup", "--list"])
        .success()
        .stdout_has("stage        capture")
        .stdout_has("2 backups kept");

    let inventory = team.read(INVENTORY);
    team.rotate("db", "password", "rotated");
    team.sadopt(&ROLLBACK).success();
    team.sadopt(&["diff", &team.reference("db")]).success();
    assert_eq!(team.read(INVENTORY), inventory);
}

#[test]
#[ignore = "needs the real tools"]
fn the_state_is_saved_encrypted_and_comes_out_with_sops() {
    for (stack, is_terragrunt, flag) in
        [(Stack::Legacy, true, "--state"), (Stack::Tofu, false, "--state=tofu")]
    {
        let team = Team::online(stack);
        if is_terragrunt {
            team.adopt("db");
            team.terragrunt(UNIT, &["apply", "-auto-approve"]).success();
        } else {
            team.use_plain_unit();
            team.adopt("db");
            team.refuses(&["backup", flag], "printed no state");
            team.apply().success();
        }
        team.sadopt(&["backup", flag]).success().stdout_has("its state");
        let saved =
            team.sops(&["decrypt", "--extract", r#"["state"]"#, "backup.yaml"]).success().json();
        let state: Value =
            serde_json::from_str(&team.read(format!("{UNIT}/terraform.tfstate"))).unwrap();
        assert_eq!(saved["resources"], state["resources"]);
        team.refuses(&["backup", "--state=absent"], "cannot run `absent`");
        team.assert_no_marker();
    }
}

#[test]
fn a_secret_that_may_be_in_the_state_from_earlier_is_guarded_all_the_same() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    team.sadopt(&["release", "a"]).success();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--never-applied"]).success();
    assert!(team.read(BLOCKS).contains("sadopt_released"));
}

#[test]
fn computed_data_returns_only_where_terraform_alone_wrote_the_secret() {
    for (writers, outcome) in
        [(&["HashiCorp"][..], "revert"), (&["HashiCorp", "kubectl-edit"], "keep")]
    {
        let team = Team::offline();
        let fields = Vec::from_iter(
            writers.iter().map(|name| json!({"manager": name, "fieldsV1": {"f:data": {}}})),
        );
        let live = with(
            secret("proc", "app-settings", &[("LOG_LEVEL", "info")]),
            json!({"metadata": {"managedFields": fields}}),
        );
        team.with_dump(&["capture", "proc/app-settings", "--yes"], &[live]).success();
        let report =
            team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes", "-o", "json"]).json();
        assert_eq!(report["steps"][0]["action"], outcome);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_recreation_outlasts_a_failing_server() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let original = team.create("db", json!({"immutable": true}));
    team.sadopt(&["backup", "-n", &team.namespace]).success();
    server.delete_secret(&team.namespace, "db");
    team.create("db", json!({"immutable": true, "stringData": {"password": "other"}}));
    let failures = Mutex::new(0..4);
    let proxy = FaultProxy::start(server, move |request| {
        let fails = request.is_write()
            && request.method == "POST"
            && failures.lock().unwrap().next().is_some();
        if fails { Fault::status(500, "InternalError") } else { Fault::None }
    });
    team.write_kubeconfig(&proxy.kubeconfig("stage"));
    team.sadopt(&["rollback", "backup.yaml", "--yes", "--recreate"]).success();
    assert_eq!(content(&team.live("db").unwrap()), content(&original));
}
