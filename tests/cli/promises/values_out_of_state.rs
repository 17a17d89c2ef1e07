//! With write-only arguments or OpenTofu's encryption, no state and no plan holds a value.

use std::fs;

use serde_json::{Value, json};

use crate::support::stage::Stage;
use crate::support::team::{BLOCKS, INVENTORY, UNIT};
use crate::support::{
    ApiServer, HttpBackend, MARKER, Person, Stack, Terminal, holds_marker, secrets,
};

const PAGE: &str = "docs/state.md";
const ENCRYPTION: &str = "live/stage/secrets/sadopt_encryption.tf";

fn live(stage: &Stage) -> Vec<Value> {
    ApiServer::shared().secrets(&stage.namespace)
}

#[track_caller]
fn assert_no_file_holds_marker(stage: &Stage) {
    for (path, (_, content)) in stage.snapshot() {
        assert!(!holds_marker(&content), "{} holds the marker", path.display());
    }
}

/// The files of a zip archive, one after the other.
fn unzipped(archive: &[u8]) -> Vec<u8> {
    let mut files = Vec::new();
    for header in memchr::memmem::find_iter(archive, b"PK\x03\x04").map(|start| &archive[start..]) {
        let length = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let mut file = flate2::read::DeflateDecoder::new(&header[30 + length(26) + length(28)..]);
        std::io::Read::read_to_end(&mut file, &mut files).unwrap();
    }
    files
}

/// A Secret's whole life, in which only what was asked for changes.
fn live_through(stage: &Stage, backend: &HttpBackend) {
    let server = ApiServer::shared();
    let mut awkward = secrets::awkward(&stage.namespace);
    awkward.retain(|secret| secret["metadata"]["name"] != "big-text");
    server.create_secrets(&awkward);
    let original = live(stage);
    let changed_since = |before: &[Value]| {
        let changed = live(stage).into_iter().filter(|secret| !before.contains(secret));
        Vec::from_iter(
            changed.map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned()),
        )
    };
    stage.sadopt(&["capture", "-n", &stage.namespace, "--include-owned", "--yes"]).success();
    stage.sadopt(&["plan"]).success().stdout_has("import");
    assert_eq!(backend.versions("stage").len(), 0);
    stage.apply(&[]).success();
    assert_eq!(live(stage), original);

    stage.sadopt(&["release", "big-binary", "tls"]).success();
    stage.set("plain", "token", MARKER);
    stage.sadopt(&["unset", "mixed", "password", "--yes"]).success();
    stage.sadopt(&["mv", "binary", "renamed"]).success();
    stage.sadopt(&["keys", "rotate", "--yes"]).success();
    server.delete_secret(&stage.namespace, "immutable-binary");
    stage.rotate("nfd-mixed", "password", "drift");
    stage.stops(1, "undoes a change made in the cluster to `password`", || stage.apply(&[]));
    stage.apply(&["--allow", "nfd-mixed"]).success();
    assert_eq!(changed_since(&original), ["immutable-binary", "mixed", "nfd-mixed", "plain"]);
    stage.sadopt(&["diff"]).success();

    stage.set("plain", "token", &format!("new {MARKER}"));
    stage.exec(&[], &["plan", "-out=saved.tfplan"]).success();
    let plan = fs::read(stage.path(UNIT).join("saved.tfplan")).unwrap();
    let unzipped = unzipped(&plan);
    // An encrypted plan is no archive.
    assert!(!holds_marker(&unzipped) && unzipped.is_empty() != plan.starts_with(b"PK"));
    assert_no_file_holds_marker(stage);
    let versions = backend.versions("stage");
    assert!(versions.len() > 1 && !holds_marker(json!(versions).to_string().as_bytes()));
}

#[test]
#[ignore = "needs the real tools"]
fn awkward_secrets_are_write_only_all_their_life() {
    let stage = Stage::with_init(Stack::Current, &["--write-only"]);
    live_through(&stage, &stage.use_http_backend());
    assert!(!stage.read(BLOCKS).contains("import {"));
    stage.sadopt(&["check"]).success();
}

#[test]
#[ignore = "needs the real tools"]
fn awkward_secrets_are_encrypted_all_their_life_under_opentofu() {
    let stage = Stage::new(Stack::Tofu);
    let backend = stage.use_http_backend();
    live_through(&stage, &backend);
    let versions = backend.versions("stage").len();
    let variables = ["-var=kube_context=stage", "-var=secret_values_file=/dev/null"];
    stage.terraform(UNIT, &[&["apply", "-auto-approve"], &variables[..]].concat()).code(1);
    stage.apply(&["--tf-path=terraform"]).code(2).stderr_has("Unsupported block type");
    assert_eq!(backend.versions("stage").len(), versions);
    let opened = stage.follow("", PAGE, "Opening an encrypted state without sadopt").success();
    assert!(opened.stdout.contains("adopted[\"plain\"]"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_failed_or_killed_write_only_apply_is_finished_by_the_next() {
    let stage = Stage::with_init(Stack::Current, &["--write-only"]);
    stage.create("db");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.set("db", "user", "root");
    for (moment, subcommand) in
        [("before", "state push"), ("after", "state push"), ("before", "apply")]
    {
        stage.kill(moment, subcommand, &["apply"]);
        assert_eq!(stage.value("db", "user"), "admin");
    }
    // The state takes the new revision although the write fails.
    let server = ApiServer::shared();
    let locked = |immutable| {
        server.delete_secret(&stage.namespace, "db");
        server.create_secret(&secrets::with(
            secrets::marked(&stage.namespace, "db"),
            json!({"immutable": immutable, "stringData": {"user": "admin"}}),
        ));
    };
    let patch = format!(
        "kubectl --context=stage -n {} patch secret db -p '{{\"immutable\": true}}'",
        stage.namespace
    );
    let wrapper = stage.write_script(
        stage.home("terraform"),
        &format!("[ \"$1\" != apply ] || {patch}\nterraform \"$@\""),
    );
    stage
        .apply(&["--tf-path", wrapper.to_str().unwrap()])
        .code(2)
        .stderr_has("the apply did not finish");
    locked(false);
    stage.stops(1, "Terraform does not see it", || stage.exec(&[], &["apply", "-auto-approve"]));
    stage.kill("after", "apply", &["apply", "--allow=db"]);
    assert_eq!(stage.value("db", "user"), "root");
    assert_no_file_holds_marker(&stage);
}

#[test]
#[ignore = "needs the real tools"]
fn a_unit_becomes_write_only_and_goes_back_with_no_write_to_the_cluster() {
    let mut stage = Stage::new(Stack::Current);
    stage.set_env("DOCKER_REGISTRY_USERNAME", "robot");
    stage.set_env("DOCKER_REGISTRY_PASSWORD", "computed");
    let entry = |fields: &str| format!("      - {{namespace: {}, {fields}}}\n", stage.namespace);
    let computed =
        entry("name: session, random_keys: {key: {length: 20}}, custom_keys: {level: 1}")
            + &entry("name: pull, type: dockerconfigjson");
    stage.edit(INVENTORY, "secrets: []\n", &format!("secrets:\n{computed}"));
    stage.adopt(&["db"]);
    stage.commit();
    let (before, key) = (live(&stage), stage.value("session", "key"));

    let migrate = ["migrate", "state", "--write-only"];
    for (moment, subcommand) in
        [("before", "state push"), ("after", "state push"), ("after", "show")]
    {
        stage.kill(moment, subcommand, &migrate);
    }
    stage
        .follow("", PAGE, "Write-only arguments")
        .success()
        .stderr_has(&format!("still holds the values of `{}`", stage.reference("pull")));
    assert_eq!(live(&stage), before);
    assert_no_file_holds_marker(&stage);
    assert!(!stage.read(format!("{UNIT}/terraform.tfstate")).contains(&key));
    stage.commit();

    stage.git(&["revert", "--no-edit", "HEAD"]).success();
    stage.exec(&[], &["plan"]).code(1).stderr_has("Instance cannot be destroyed");
    stage.git(&["revert", "--no-edit", "HEAD"]).success();

    stage.edit(INVENTORY, "random_keys: {", "random_keys: {salt: {special: true}, ");
    stage.apply(&[]).success().stderr_has("commit the inventory and the values file");
    assert_eq!(
        stage.sadopt(&["get", "session", "salt"]).success().stdout,
        stage.value("session", "salt")
    );
    assert_eq!(stage.value("session", "key"), key);

    let before = live(&stage);
    stage.follow("", PAGE, "Going back from write-only").success();
    assert_eq!(live(&stage), before);
    assert!(stage.read(BLOCKS).contains("import {"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_state_is_encrypted_and_gets_a_new_passphrase_even_if_that_is_killed() {
    let stage = Stage::new(Stack::Current).switched_to(Stack::Tofu);
    stage.adopt(&["db"]);
    let (before, migrate) = (live(&stage), ["migrate", "state", "--encrypted"]);
    stage.kill("before", "state push", &migrate);
    stage.kill("after", "state push", &migrate);
    stage.follow("", PAGE, "Encrypted state").success().stderr_has("older versions");
    assert_no_file_holds_marker(&stage);

    let leaver = Person::new();
    stage.sadopt(&["keys", "add", &leaver.recipient]).success();
    stage
        .sadopt(&["keys", "remove", &leaver.recipient, "--yes"])
        .success()
        .stderr_has("migrate state --encrypted");
    stage.kill("after", "state push", &migrate);
    stage.sadopt(&[&migrate[..], &["--yes"]].concat()).success();
    assert!(
        stage.read(ENCRYPTION).contains("sadopt_2") && !stage.read(ENCRYPTION).contains("sadopt_1")
    );
    assert!(!stage.read(format!("{UNIT}/terraform.tfstate.backup")).contains("sadopt_1"));
    assert_eq!(stage.sadopt(&["plan", "-o", "json"]).success().json()["unchanged_secrets"], 1);
    assert_eq!(live(&stage), before);
    assert_no_file_holds_marker(&stage);
}

#[test]
#[ignore = "needs the real tools"]
fn older_terraform_is_refused_with_the_reason_and_a_newer_one_gets_the_offer() {
    let stage = Stage::new(Stack::Legacy);
    let before = stage.snapshot();
    stage
        .sadopt(&["init", "-e", "prod", "--write-only", "--yes"])
        .code(2)
        .stderr_has("1.11 or later, and this unit is run by terraform 1.5");
    stage
        .sadopt(&["migrate", "state", "--write-only", "--yes"])
        .code(2)
        .stderr_has("1.11 or later");
    stage.sadopt(&["migrate", "state", "--encrypted", "--yes"]).code(2).stderr_has("only OpenTofu");
    stage.assert_unchanged(&before);

    let stage = stage.switched_to(Stack::Current);
    let mut terminal = Terminal::start(&stage.sadopt_command(&["init", "-e", "prod"]), 200);
    terminal
        .expect("write-only arguments?")
        .send("y\n")
        .expect("Write these files?")
        .send("y\n")
        .finish()
        .success();
    assert!(stage.read("sadopt.yaml").contains("module: write_only"));
}
