//! Commands that share a rule agree on it.

use std::fs;

use serde_json::json;

use crate::support::secrets::{marked, secret, with};
use crate::support::team::{INVENTORY, Team, UNIT, VALUES};
use crate::support::{ApiServer, Stack};

const MODULE: &str = "modules/k8s-secret/main.tf";

#[test]
#[ignore = "needs the real tools"]
fn a_field_that_the_module_ignores_is_an_error_for_check_diff_and_verify() {
    let team = Team::online(Stack::Legacy);
    team.use_plain_unit();
    team.adopt("db");
    team.apply().success();
    team.hand_over(&team.stored());
    let inventory = team.read(INVENTORY);
    for (field, value) in [("k8s_type", "a/b"), ("immutable", "true"), ("merge", "true")] {
        team.write(
            INVENTORY,
            inventory.replace("adopt: true", &format!("adopt: true\n        {field}: {value}")),
        );
        team.sadopt(&["check"]).code(1).stdout_has(&format!("not known to use `{field}`"));
        let ignores = format!("ignores the entry's `{field}`");
        team.sadopt(&["diff"]).code(1).stdout_has(&ignores);
        team.sadopt_with_input(&["verify"], team.plan_json()).code(1).stdout_has(&ignores);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn set_unset_and_check_refuse_what_the_api_server_refuses() {
    let server = ApiServer::shared();
    // The type, the key that it needs, and the new value. `None` removes the key.
    for (kind, key, value) in [
        ("basic-auth", "username", None),
        ("basic-auth", "username", Some("")),
        ("ssh-auth", "ssh-privatekey", None),
        ("ssh-auth", "ssh-privatekey", Some("")),
        ("dockerconfigjson", ".dockerconfigjson", Some("[]")),
        ("dockerconfigjson", ".dockerconfigjson", Some("null")),
        ("dockercfg", ".dockercfg", Some("{")),
        ("dockercfg", ".dockercfg", Some(" {} ")),
    ] {
        let team = Team::online(Stack::Current);
        team.configure("supports: [k8s_type]");
        let typed = |values: &[(&str, &str)]| {
            with(
                secret(&team.namespace, "s", values),
                json!({"type": format!("kubernetes.io/{kind}")}),
            )
        };
        team.with_dump(&["capture"], &[typed(&[("other", "x"), (key, "{}")])]).success();
        let wanted = typed(&Vec::from_iter(
            [("other", "x")].into_iter().chain(value.map(|value| (key, value))),
        ));
        let is_valid = server.accepts(&wanted);

        let before = team.snapshot();
        let edited = match value {
            Some(value) => {
                team.sadopt_with_input(&["set", "s", key, "--yes", "--allow-empty"], value)
            }
            None => team.sadopt(&["unset", "s", key, "--yes"]),
        };
        edited.code(if is_valid { 0 } else { 2 });
        if !is_valid {
            team.assert_unchanged(&before);
        }
        let path = r#"["environments"]["stage"]["secret_values"]["s"]"#;
        team.sops(&["set", VALUES, path, &wanted["data"].to_string()]).success();
        team.sadopt(&["check"]).code(if is_valid { 0 } else { 1 });
    }
}

#[test]
fn scan_calls_adoptable_only_what_capture_takes() {
    let team = Team::offline();
    let clear_key = [secret("proc", "db", &[("dsn_unencrypted", "x")])];
    let agree = |secrets: &[_], reason: &str| {
        let before = team.snapshot();
        team.with_dump(&["scan", "proc/db"], secrets)
            .success()
            .stdout_has("1 blocked")
            .stdout_has(reason);
        team.with_dump(&["capture", "proc/db"], secrets).code(2).stderr_has(reason);
        team.assert_unchanged(&before);
    };
    agree(&clear_key, "would leave `dsn_unencrypted` in clear");
    team.edit(".sops.yaml", "- age", "- unencrypted_regex: ^db$\n    age");
    agree(&[marked("proc", "db")], "would leave `password` in clear");
}

#[test]
#[ignore = "needs the real tools"]
fn base64_with_line_breaks_is_a_difference_that_capture_mends() {
    let team = Team::online(Stack::Current);
    team.create("db", json!({"data": {"password": "eHl6eHl6"}}));
    let name = team.reference("db");
    team.sadopt(&["capture", &name]).success();
    let path = r#"["environments"]["stage"]["secret_values"]["db"]["password"]"#;
    team.sops(&["set", VALUES, path, r#""eHl6\neHl6\n""#]).success();
    team.sadopt(&["diff", &name]).code(1).stdout_has("has line breaks");
    team.sadopt(&["capture", &name, "--yes"]).success();
    assert_eq!(team.stored()["db"]["password"], "eHl6eHl6");
}

#[test]
#[ignore = "needs the real tools"]
fn no_base64_is_stored_for_a_module_that_expects_plain_text() {
    let team = Team::online(Stack::Current);
    team.adopt("old");
    team.create("db", json!({}));
    let name = team.reference("db");
    let is_refused = |reason| {
        team.refuses(&["capture", &name], reason);
        team.refuses(&["capture", "-n", &team.namespace, "--yes"], reason);
        team.refuses(&["set", "old", "new", "--generate"], reason);
        team.sadopt(&["scan", &name]).success().stdout_has("1 blocked");
    };
    team.edit(MODULE, "base64decode(value)", "value");
    is_refused("the module does not decode");

    // A remote module cannot be read, so the stored values are the only evidence.
    team.edit(
        &format!("{UNIT}/terragrunt.hcl"),
        "../../../modules",
        "git::https://git.invalid/modules",
    );
    team.configure("address: kubernetes_secret.this");
    let path = r#"["environments"]["stage"]["secret_values"]["old"]["password"]"#;
    team.sops(&["set", VALUES, path, r#""p@ss""#]).success();
    is_refused("the values file holds plain text");
    team.configure("supports: [base64]");
    team.sadopt(&["capture", &name]).success();
}

#[test]
fn a_name_never_means_two_secrets() {
    let team = Team::offline();
    team.capture("a", &[("k", "of a")]);
    team.capture("b", &[("k", "of b")]);
    team.refuses(&["mv", "a", "proc/b"], "would be taken for the Secret of that name");
    team.refuses(&["mv", "a", "<<"], "has a meaning in YAML");

    team.sadopt(&["mv", "a", "other/c"]).success();
    team.write("c.json", marked("other", "c").to_string());
    team.refuses(
        &["capture", "--from", "c.json", "--key", "free"],
        "is both a Secret and the resource key",
    );
    team.refuses(&["capture", "--from", "c.json", "other/c"], "belongs to proc/a");

    team.edit(INVENTORY, "other/c", "proc/b");
    team.refuses(&["get", "proc/b", "k"], "is both a Secret and the resource key of proc/a");
    team.sadopt(&["check"]).code(1).stdout_has("is both a Secret and the resource key");
}

#[test]
fn every_edit_has_a_backup_that_undoes_it() {
    let team = Team::offline();
    team.capture("db", &[("password", "old"), ("user", "admin")]);
    let stored =
        || (team.read(INVENTORY), team.sadopt_command(&["decrypt"]).output().unwrap().stdout.len());
    for command in [
        &["mv", "db", "postgres"][..],
        &["set", "db", "added", "--generate"],
        &["set", "db", "password", "--generate"],
        &["set", "app-settings", "first", "--generate"],
        &["unset", "db", "user"],
    ] {
        if command[1] == "app-settings" {
            team.configure("supports: [merge]");
            team.edit(INVENTORY, "type: opaque", "type: opaque\n        merge: true");
        }
        let before = stored();
        team.sadopt(&[command, &["--yes"]].concat()).success();
        assert_ne!(stored(), before);
        let backups = fs::read_dir(team.path(".sadopt/backups")).unwrap();
        let newest = backups.map(|file| file.unwrap().path()).max().unwrap().display().to_string();
        assert!(newest.ends_with(&format!("-{}.yaml", command[0])), "{newest}");
        team.sadopt(&["rollback", &newest, "--yes"]).success();
        assert_eq!(stored(), before, "{command:?}");
        team.sadopt(&["check"]).success();
    }
    assert_eq!(team.sadopt(&["get", "db", "password"]).success().stdout, "old");
}

#[test]
fn a_file_that_terraform_cannot_read_as_utf16_is_a_finding_and_is_never_edited() {
    for path in [INVENTORY, MODULE, "live/stage/secrets/sadopt.tf"] {
        let team = Team::offline();
        team.capture("db", &[("k", "v")]);
        let text = format!("\u{feff}{}", team.read(path));
        team.write(path, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
        team.sadopt(&["check"]).code(1).stdout_has("it is UTF-16, which Terraform cannot read");
        team.refuses(&["mv", "db", "new"], "save the file as UTF-8");
    }
}
