//! Any Secret comes through capture, the sops CLI and rollback unchanged.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::team::Team;
use crate::support::{ApiServer, Stack};

fn any_secret() -> impl Strategy<Value = Value> {
    let word = "(true|null|no|y|0x1F|007|1e3|1_0|2024-01-02|sops|-|\\.inf)";
    let key = prop_oneof![word, "[a-zA-Z0-9_-][a-zA-Z0-9._-]{0,30}"];
    let encoded = |bytes: Vec<u8>| BASE64_STANDARD.encode(bytes);
    let value = prop_oneof![
        vec(any::<u8>(), 0..200).prop_map(encoded),
        any::<String>().prop_map(String::into_bytes).prop_map(encoded),
        "(1234|true|null|1e10|0x1F|\\+123|0123|1234e567)",
    ];
    let annotations =
        btree_map("[a-z]{1,6}", prop_oneof![word, "(?s).{0,30}", "[ -~\n\t]{0,30}"], 0..3);
    (btree_map(key, value, 0..6), annotations, any::<bool>(), "(Opaque|[a-z]{1,5}/[ -~]{1,9})").prop_map(
        |(data, annotations, immutable, kind)| json!({"data": data, "immutable": immutable, "type": kind, "metadata": {"annotations": annotations}}),
    )
}

#[test]
#[ignore = "needs the real tools"]
fn any_secret_survives_capture_sops_and_rollback() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    team.configure("supports: [k8s_type, immutable, binary, metadata]");
    let mut runner = TestRunner::deterministic();
    let secrets = (0..200).map(|number| {
        let mut secret = any_secret().new_tree(&mut runner).unwrap().current();
        secret["metadata"]["name"] = number.to_string().into();
        secret["metadata"]["namespace"] = team.namespace.clone().into();
        secret
    });
    server.create_secrets(&secrets.collect::<Vec<_>>());
    let live = || -> BTreeMap<_, _> {
        let content = |secret: Value| {
            let name = secret["metadata"]["name"].as_str().unwrap().to_owned();
            (
                name,
                [
                    &secret["data"],
                    &secret["type"],
                    &secret["immutable"],
                    &secret["metadata"]["annotations"],
                ]
                .map(Value::clone),
            )
        };
        server.secrets(&team.namespace).into_iter().map(content).collect()
    };
    let original = live();

    let capture = ["capture", "-n", &team.namespace, "--yes"];
    team.sadopt(&capture).success();
    let stored = team.stored();
    for (name, [data, ..]) in &original {
        assert_eq!(
            stored[name].as_object(),
            Some(&data.as_object().cloned().unwrap_or_default()),
            "{name}"
        );
    }
    team.sadopt(&capture).success().stdout_has("Nothing to write");
    team.sadopt(&["check"]).success();

    server.call("DELETE", &format!("/api/v1/namespaces/{}/secrets", team.namespace), &Value::Null);
    team.sops(&["rotate", "-i", "backup.yaml"]).success();
    team.sadopt(&["rollback", "backup.yaml", "--yes"]).success();
    assert_eq!(live(), original);
    assert_eq!(team.stored(), json!({}));
}
