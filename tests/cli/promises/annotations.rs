//! No value reaches the inventory, or stays behind, in an annotation.

use serde_json::{Value, json};

use crate::support::secrets::{marked, with};
use crate::support::stage::Stage;
use crate::support::team::{INVENTORY, Team, VALUES};
use crate::support::{ApiServer, Stack, Terminal};

fn annotated(namespace: &str) -> Value {
    let annotations = json!({"note": "pw: 7-bytes", "reloader.stakater.com/match": "true"});
    with(marked(namespace, "db"), json!({"metadata": {"annotations": annotations}}))
}

#[test]
#[ignore = "needs the real tools"]
fn free_text_is_kept_encrypted_and_comes_back_with_the_secret() {
    let (stage, server) = (Stage::new(Stack::Legacy), ApiServer::shared());
    let original = server.create_secret(&annotated(&stage.namespace));
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    assert!(
        stage.read(INVENTORY).contains("reloader") && !stage.read(INVENTORY).contains("7-bytes")
    );
    stage.sadopt(&["check"]).success();
    stage.apply(&[]).success();

    stage.sadopt(&["mv", "db", "renamed"]).success();
    let released = stage.sadopt(&["release", "renamed", "-o", "json"]).success().json();
    assert!(!stage.read(VALUES).contains(".db:"));
    stage.sadopt(&["rollback", released["files"][0].as_str().unwrap(), "--yes"]).success();
    stage.apply(&[]).success();
    server.delete_secret(&stage.namespace, "db");
    stage.apply(&["--allow", "db"]).success();
    assert_eq!(
        stage.live("db").unwrap()["metadata"]["annotations"],
        original["metadata"]["annotations"]
    );
}

#[test]
fn a_module_of_the_users_gets_free_text_only_with_consent() {
    let team = Team::offline();
    let dump = team.write(team.home("dump.json"), annotated("proc").to_string());
    let capture = ["capture", "proc/db", "--from", dump.to_str().unwrap()];
    team.sadopt(&capture).success().stderr_has("pass --annotations");
    assert!(!team.read(INVENTORY).contains("7-bytes"));
    team.sadopt(&[&capture[..], &["--annotations"]].concat()).success();
    assert!(team.read(INVENTORY).contains("7-bytes"));
    team.sadopt(&["release", "db"]).success();

    Terminal::start(&team.sadopt_command(&capture), 200)
        .expect("annotations `note`")
        .send("y\n")
        .finish()
        .success();
    assert!(team.read(INVENTORY).contains("7-bytes"));
    team.sadopt(&capture).success().stdout_has("Nothing to write");
}

#[test]
#[ignore = "needs the real tools"]
fn the_old_value_leaves_the_last_applied_annotation() {
    let stage = Stage::new(Stack::Legacy);
    let manifest = stage.write(stage.home("db.json"), marked(&stage.namespace, "db").to_string());
    stage
        .kubectl(&[
            "--context=stage",
            "apply",
            "--validate=false",
            "-f",
            manifest.to_str().unwrap(),
        ])
        .success();
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.set("db", "password", "new");
    assert!(stage.live("db").unwrap()["metadata"]["annotations"].is_object());
    stage.apply(&[]).success();
    assert!(stage.live("db").unwrap()["metadata"]["annotations"].is_null());
}
