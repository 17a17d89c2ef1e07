//! What sadopt takes an apply to write, against what the real module writes.

use serde_json::json;

use super::*;
use crate::support::secrets::secret;

/// The fields of an entry, and whether values are stored for it. Each also computes the key `c`.
const ENTRIES: [(&str, bool); 14] = [
    ("", false),
    ("", true),
    ("merge: true", false),
    ("merge: true", true),
    ("merge: 'YES'", true),
    ("merge: 'off'", true),
    ("adopt: true", true),
    ("adopt: 'true', merge: true", true),
    ("lifecycle: {ignore_changes: true}", false),
    ("lifecycle: {ignore_changes: all}", false),
    ("lifecycle: {ignore_changes: 'ALL'}, merge: true", true),
    ("lifecycle: {ignore_changes: [data]}, adopt: true", true),
    ("lifecycle: {ignore_changes: []}", false),
    ("lifecycle: {ignore_changes: 'no'}", false),
];

#[test]
#[ignore = "needs the real tools"]
fn diff_names_exactly_the_keys_that_an_apply_then_changes() {
    let server = ApiServer::shared();
    let (project, namespace) = (Project::terraform(Stack::Legacy, server), server.namespace());
    let names = Vec::from_iter((0..ENTRIES.len()).map(|index| format!("s{index}")));
    // With a byte-order mark, as some editors save it.
    let mut inventory = "\u{feff}environments:\n  stage:\n    secrets:\n".to_owned();
    for (name, (fields, is_stored)) in names.iter().zip(ENTRIES) {
        inventory += &format!(
            "      - {{name: {name}, namespace: {namespace}, custom_keys: {{c: x}}, {fields}}}\n"
        );
        if is_stored {
            project.store(name, json!({"s": "eA=="}));
        }
        if fields.contains("adopt") {
            server.create_secret(&secret(&namespace, name, &[("s", "x")]));
        }
    }
    project.sandbox.write("infrastructure.yaml", inventory);
    project
        .sandbox
        .write(format!("{UNIT}/imports.tf"), project.sandbox.sadopt(&["imports"]).success().stdout);
    let findings = project.sandbox.sadopt(&["check", "-o", "json"]).json()["findings"].take();
    // Both are right: two entries have stored values that replace the computed key.
    assert_eq!(
        Vec::from_iter(findings.as_array().unwrap().iter().map(|finding| &finding["rule"])),
        ["override"; 2]
    );
    project.apply();
    project.sandbox.sadopt(&["diff"]).success();

    for name in &names {
        ["c", "s", "extra"]
            .into_iter()
            .for_each(|key| server.set_value(&namespace, name, key, "edited"));
    }
    let report = project.sandbox.sadopt(&["diff", "-o", "json"]).code(1).json();
    project.run(&["apply", "-refresh-only", "-auto-approve"]).success();
    project.apply();
    for compared in report["secrets"].as_array().unwrap() {
        let differences = compared["differences"].as_array().unwrap().iter();
        let mut predicted = Vec::from_iter(differences.map(|found| found["key"].as_str().unwrap()));
        predicted.sort();
        let live = text_of(server, &namespace, compared["key"].as_str().unwrap());
        let mut changed = vec!["c", "extra", "s"];
        changed.retain(|key| live.get(*key).is_none_or(|value| value != "edited"));
        assert_eq!(predicted, changed, "{compared}");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn every_resource_key_that_is_accepted_reaches_its_values() {
    let server = ApiServer::shared();
    let (project, namespace) = (Project::terraform(Stack::Legacy, server), server.namespace());
    let keys =
        ["<<", "~", "null", "=", "sops", "no", "1e3", "0x1F", "2024-01-01", "*a", "a: b", "#"];
    for (index, key) in keys.into_iter().enumerate() {
        server.create_secret(&secret(&namespace, &format!("s{index}"), &[("k", key)]));
        let captured =
            project.sandbox.sadopt(&["capture", &format!("{namespace}/s{index}"), "--key", key]);
        captured.code(if key == "<<" { 2 } else { 0 });
    }
    project.run(&["plan"]).success().stdout_has("11 to import, 0 to add, 0 to change");
}
