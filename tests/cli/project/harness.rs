//! Checks that the other tests can fail, and that none is left out.

use std::fs;
use std::path::Path;

use base64::prelude::*;

use crate::support::{ApiServer, Grant, MARKER, Sandbox, holds_marker, secrets};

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
