//! Files in each stored format open whole. The fixtures are never made anew.

use std::fs;
use std::path::Path;

use sadopt::yaml::Document;
use serde_json::{Value, json};

use crate::support::ApiServer;
use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};

#[test]
fn format_1() {
    let (mut team, project) = (Team::offline(), Path::new(env!("CARGO_MANIFEST_DIR")));
    team.set_env("SOPS_AGE_KEY_FILE", project.join("examples/throwaway-age-key.txt"));
    for path in ["backup.yaml", "sadopt.yaml", INVENTORY, VALUES, BLOCKS] {
        let fixture =
            project.join("tests/fixtures/format-1").join(Path::new(path).file_name().unwrap());
        team.write(path, fs::read(fixture).unwrap());
    }
    fs::remove_file(team.path(".sops.yaml")).unwrap();
    let password = |key| team.sadopt(&["get", key, "password"]).success().stdout;
    team.sadopt(&["check"]).success();
    assert_eq!(["added", "elsewhere", "rotated"].map(password), ["first", "first", "second"]);
    team.refuses(&["mv", "rotated", "released"], "may still hold another Secret");

    team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes"]).success();
    assert_eq!(password("rotated"), "first");
    assert!(!team.read(INVENTORY).contains("added"));
    assert_eq!(team.read(BLOCKS).matches("moved {").count(), 3);
}

/// The backups in `every-command`. Each was made by the command of its name.
const BACKUPS: [&str; 7] =
    ["backup", "backup-state", "capture", "release", "rollback", "set", "unset"];

/// The repository as release 0.1.0 left it after those commands, with each backup as `NAME.yaml`.
fn after_every_command() -> Team {
    let (mut team, project) = (Team::offline(), Path::new(env!("CARGO_MANIFEST_DIR")));
    team.set_env("SOPS_AGE_KEY_FILE", project.join("examples/throwaway-age-key.txt"));
    let fixture = project.join("tests/fixtures/format-1/every-command");
    for path in [".sops.yaml", "sadopt.yaml", INVENTORY, VALUES, BLOCKS] {
        team.write(path, fs::read(fixture.join(Path::new(path).file_name().unwrap())).unwrap());
    }
    for name in BACKUPS.map(|name| format!("{name}.yaml")) {
        team.write(&name, fs::read(fixture.join("backups").join(&name)).unwrap());
    }
    team
}

fn stage(yaml: String) -> Value {
    Document::parse(yaml).unwrap().root().unwrap().to_json()["environments"]["stage"].take()
}

/// Stage's entries by name, and its values as base64.
fn contents(team: &Team) -> Value {
    let entries = stage(team.read(INVENTORY))["secrets"].take();
    let entries = entries.as_array().unwrap().iter();
    json!({
        "entries": Value::from_iter(entries.map(|entry| (entry["name"].as_str().unwrap(), entry.clone()))),
        "values": stage(team.sadopt(&["decrypt"]).success().stdout)["secret_values"],
    })
}

#[test]
fn format_1_backups_undo_their_command_in_the_repository() {
    let (first, second) = ("Zmlyc3Q=", "c2Vjb25k");
    let team = after_every_command();
    team.sadopt(&["check"]).success();
    let start = contents(&team);
    assert_eq!(
        start["values"],
        json!({
            "added": {"password": first, "user": "YWRkZWQ="},
            "edited": {"password": second, "user": "ZWRpdGVk"},
            "rotated": {"password": second, "user": "cm90YXRlZA=="},
            "saved": {"password": first, "user": "c2F2ZWQ="},
            "trimmed": {"password": first},
            "undone": {"password": first, "user": "dW5kb25l"},
        })
    );

    for name in BACKUPS {
        let mut expected = start.clone();
        match name {
            "capture" => {
                expected["entries"].as_object_mut().unwrap().remove("added");
                expected["values"].as_object_mut().unwrap().remove("added");
                expected["values"]["rotated"]["password"] = json!(first);
            }
            "release" => {
                expected["entries"].as_object_mut().unwrap().extend(released_entries());
                expected["values"]["keystore"] = json!({"empty": "", "keystore.p12": "//4A"});
                expected["values"]["kafka-login"] = json!({"TOKEN": "c3RvcmVk"});
            }
            "rollback" => expected["values"]["undone"]["password"] = json!(second),
            "set" => expected["values"]["edited"]["password"] = json!(first),
            "unset" => expected["values"]["trimmed"]["user"] = json!("dHJpbW1lZA=="),
            _ => {}
        }
        let team = after_every_command();
        team.sadopt(&["rollback", &format!("{name}.yaml"), "--repo-only", "--yes"]).success();
        assert_eq!(contents(&team), expected, "{name}");
        team.sadopt(&["check"]).success();
    }
}

/// Between them, these use every field that an entry has in format 1.
fn released_entries() -> serde_json::Map<String, Value> {
    let entries = [
        json!({
            "name": "keystore-x7k2p", "namespace": "proc", "resource_key": "keystore",
            "type": "opaque", "adopt": true, "k8s_type": "example.test/keystore",
            "immutable": true, "frozen": true, "generate_name": "keystore-",
            "labels": {"tier": "data"}, "annotations": {"example.test/owner": "payments"},
        }),
        json!({
            "name": "computed", "namespace": "proc", "resource_key": "kafka-login",
            "type": "kafka", "merge": true,
            "dependencies": {"kafka_ref": "main", "kafka_user": "producer"},
            "credential_keys": {"USER": "username"},
            "random_keys": {"SALT": {"length": 16, "special": false}},
            "custom_keys": {"RETRIES": 3, "TLS": true},
            "constant_keys": {"REGION": "region"},
        }),
        json!({
            "name": "chart-filled", "namespace": "proc", "type": "opaque",
            "lifecycle": {"ignore_changes": true},
        }),
    ];
    entries.into_iter().map(|entry| (entry["name"].as_str().unwrap().to_owned(), entry)).collect()
}

#[test]
#[ignore = "needs the real tools"]
fn format_1_backups_restore_their_secrets_in_the_cluster() {
    let (team, server) = (after_every_command(), ApiServer::start());
    server.create_namespace("proc");
    team.write_kubeconfig(&server.kubeconfig("throwaway"));
    let state = team.decrypted("backup-state.yaml")["state"].take();
    assert!(state.as_str().unwrap().contains(r#""lineage": "made-up""#));

    // The fixture's cluster is gone, so its UID is replaced with that of this one.
    let old_id = team.decrypted("backup.yaml")["sadopt_backup"]["cluster"].take();
    team.edit("sadopt.yaml", old_id.as_str().unwrap(), &server.id());
    for (name, count) in [("backup", 1), ("backup-state", 1), ("capture", 2), ("rollback", 1)] {
        let (file, id) = (format!("{name}.yaml"), json!(server.id()).to_string());
        team.sops(&["set", &file, r#"["sadopt_backup"]["cluster"]"#, &id]).success();
        team.sadopt(&["rollback", &file, "--cluster-only", "--yes"]).success();

        let secrets = team.decrypted(&file)["secrets"].take();
        assert_eq!(secrets.as_object().unwrap().len(), count);
        for saved in secrets.as_object().unwrap().values() {
            let saved: Value = serde_json::from_str(saved.as_str().unwrap()).unwrap();
            let live = server.secret("proc", saved["metadata"]["name"].as_str().unwrap()).unwrap();
            for field in
                ["/data", "/type", "/immutable", "/metadata/labels", "/metadata/annotations"]
            {
                assert_eq!(live.pointer(field), saved.pointer(field), "{field} in {name}");
            }
        }
    }
}
