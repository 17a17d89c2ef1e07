//! Checks that the other tests can fail, and that none is left out.

use std::fs;
use std::path::Path;

use base64::prelude::*;

use crate::support::replica::{Backend, Replica};
use crate::support::{
    ApiServer, Grant, HttpBackend, MARKER, Sandbox, Stack, holds_marker, secrets,
};

fn assert_declared(parent: &Path) {
    let declarations = fs::read_to_string(parent).unwrap();
    for entry in fs::read_dir(parent.parent().unwrap()).unwrap() {
        let path = entry.unwrap().path();
        let is_folder_module = path.join("mod.rs").exists();
        if path == parent || !(is_folder_module || path.extension() == Some("rs".as_ref())) {
            continue;
        }
        let declaration = format!("mod {};", path.file_stem().unwrap().display());
        assert!(declarations.contains(&declaration), "{} lacks `{declaration}`", parent.display());
        if is_folder_module {
            assert_declared(&path.join("mod.rs"));
        }
    }
}

#[test]
fn no_test_file_is_forgotten() {
    assert_declared(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/main.rs"));
}

#[test]
fn the_marker_is_found_raw_and_at_any_offset_in_base64() {
    assert!(holds_marker(MARKER.as_bytes()));
    for prefix in ["", "a", "ab"] {
        let encoded = BASE64_STANDARD.encode(format!("{prefix}{MARKER}z"));
        assert!(holds_marker(encoded.as_bytes()));
        assert!(holds_marker(BASE64_STANDARD.encode(encoded).as_bytes()));
    }
    assert!(!holds_marker(b"nothing to see"));
}

#[test]
#[should_panic(expected = "leak.txt holds the marker")]
fn a_leak_into_a_file_fails_the_test() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", MARKER);
    fs::write(sandbox.path("leak.txt"), MARKER).unwrap();
    sandbox.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn a_limited_user_has_only_the_rights_given() {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    server.create_secrets(&secrets::awkward(&namespace));
    assert_eq!(server.secrets(&namespace).len(), 36);

    let token = server.user_with(&[Grant::secrets(&namespace, &["get"]).named(&["plain"])]);
    let sandbox = Sandbox::new();
    sandbox.write_kubeconfig(&server.kubeconfig_for("stage", &token));
    let get = |name| sandbox.kubectl(&["--context=stage", "-n", &namespace, "get", "secret", name]);
    get("plain").success();
    get("tls").code(1).stderr_has("Forbidden");
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_stores_and_locks_its_state_on_the_http_backend() {
    let (sandbox, backend) = (Sandbox::with_stack(Stack::Legacy), HttpBackend::start());
    sandbox.write("backend.tf", backend.hcl("stage"));
    sandbox.terraform("", &["init"]).success();
    let apply = |value: &str| {
        sandbox.write("main.tf", format!("output \"word\" {{ value = {value:?} }}"));
        sandbox.terraform("", &["apply", "-auto-approve"])
    };
    apply("first").success();
    assert!(!backend.is_locked("stage"));

    backend.lock("stage");
    apply("locked out").code(1).stderr_has(HttpBackend::OTHER_LOCK_ID);
    assert!(backend.is_locked("stage"));
    backend.unlock("stage");

    backend.fail_writes("stage", 1);
    apply("refused").code(1).stderr_has("Failed to save state");
    apply("second").success();

    backend.delete("stage");
    assert_eq!(sandbox.terraform("", &["output", "-json"]).success().stdout, "{}\n");
    let versions = backend.versions("stage");
    let words = Vec::from_iter(versions.iter().map(|state| &state["outputs"]["word"]["value"]));
    assert_eq!(words, ["first", "second"]);
}

#[test]
#[ignore = "needs the real tools"]
fn the_replica_applies_and_a_lost_state_brings_in_the_mocks() {
    let replica = Replica::applied(Backend::Http);
    let all = replica.server.call("GET", "/api/v1/secrets", &serde_json::Value::Null);
    assert_eq!(all["items"].as_array().unwrap().len(), 35 + 9);
    assert!(replica.state("secrets").unwrap().to_string().contains("proc/legacy-smtp"));
    assert!(!replica.http().versions("stage/secrets").is_empty());
    assert_eq!(replica.git(&["status", "--porcelain"]).success().stdout, "");
    replica.sadopt(&["get", "--env=stage", "legacy-smtp", "user"]).success().stdout_has("noreply");

    replica.delete_state("database");
    let plan = replica.in_unit("secrets", &["plan"]).success();
    plan.stdout_has(r#"["pulse-postgresql-secret"] will be updated"#).stdout_has(" 1 to change");
}

#[test]
#[ignore = "needs the real tools"]
fn the_replica_plans_with_the_mocks_of_a_unit_that_is_left_out() {
    let replica = Replica::without(Backend::Local, "database");
    assert!(replica.state("s3").is_some() && replica.state("database").is_none());
    let plan = replica.in_unit("secrets", &["plan"]).success();
    plan.stderr_has("mock outputs provided").stdout_has("1 to import");
}
