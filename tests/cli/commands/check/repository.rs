//! The values file, the import blocks, and values in clear.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::assert_finding;
use crate::support::secrets::{list, marked};
use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};
use crate::support::{MARKER, Stack};

/// A sound repository in git, with `proc/db` adopted.
fn adopted() -> Team {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "db")]).success();
    team.git(&["init", "-q"]).success();
    team.git(&["add", "-A"]).success();
    assert_eq!(team.sadopt(&["check"]).success().stdout, "No findings.\n");
    team
}

#[test]
fn entries_are_held_against_the_values() {
    let values_in = |old, new| {
        let team = adopted();
        team.edit(INVENTORY, old, new);
        team
    };
    let team =
        values_in("    buckets", "      - {name: new, namespace: proc, adopt: true}\n    buckets");
    team.configure("import_blocks: false");
    assert_finding(
        &team,
        &[],
        (INVENTORY, "name: new"),
        "adopt-without-values",
        "sadopt capture proc/new",
    );

    let team = values_in("type: opaque\n        adopt: true", "type: s3");
    assert_finding(&team, &[], (INVENTORY, "name: db"), "override", "`access_key`, `bucket`");

    let team = values_in("adopt: true", "adopt: true\n        k8s_type: kubernetes.io/tls");
    team.configure("supports: [k8s_type]");
    team.set("db", "tls.key", "key");
    assert_finding(&team, &[], (INVENTORY, "k8s_type"), "required-key", "needs `tls.crt`");

    let team = values_in("adopt: true", "adopt: true\n        merge: true");
    assert_finding(&team, &[], (INVENTORY, "merge"), "override", "supports: [merge]");

    let team = values_in("adopt: true", "resource_key: dbs");
    fs::remove_file(team.path(BLOCKS)).unwrap();
    assert_finding(&team, &[], (VALUES, " db:"), "values-without-entry", "did you mean `dbs`?");
}

#[test]
fn damage_to_the_values_file_is_found_and_its_lines_are_never_shown() {
    let team = adopted();
    let sound = team.read(VALUES);
    let password = sound.lines().find(|line| line.contains("password:")).unwrap();
    let indent = &password[..password.find('p').unwrap()];
    for (new, marker, rule, words) in [
        (
            format!("{password}\n{indent}pasted: {}", BASE64_STANDARD.encode(MARKER)),
            "pasted",
            "clear-value",
            "not encrypted",
        ),
        (format!("{indent}other: \"\""), " mac:", "mac", "merge"),
        (password.replace("password", "renamed"), "renamed", "mac", "renamed or moved"),
        (format!("{password}\n{indent}broken: {MARKER}: x"), "broken", "syntax", "invalid YAML"),
    ] {
        team.write(VALUES, sound.replace(password, &new));
        assert_finding(&team, &[], (VALUES, marker), rule, words);
        team.sadopt(&["check"]).code(1).no_marker();
    }
}

#[test]
fn import_blocks_are_held_against_the_entries() {
    let block = |key: &str| {
        format!(
            "\nimport {{ # added\n  to = kubernetes_secret.this[\"{key}\"]\n  id = \"proc/{key}\"\n}}\n"
        )
    };
    let team = adopted();
    let sound = team.read(BLOCKS);
    team.write(BLOCKS, sound.clone() + &block("db"));
    assert_finding(&team, &[], (BLOCKS, "added"), "duplicate-import", "also imported on line 3");
    team.write(BLOCKS, sound.clone() + &block("gone"));
    assert_finding(
        &team,
        &[],
        (BLOCKS, "added"),
        "dangling-import",
        "no entry declares `proc/gone`",
    );
    team.write(BLOCKS, sound.replace("this[\"db\"]", "this[\"other\"]"));
    assert_finding(
        &team,
        &[],
        (BLOCKS, "import {"),
        "dangling-import",
        "is at `kubernetes_secret.this[\"db\"]`",
    );
    let moved =
        "moved {\n from = kubernetes_secret.this[\"a\"]\n to = kubernetes_secret.this[\"b\"]\n}\n";
    for (more, words) in
        [("# imported: proc/gone\n", "`proc/gone` was imported"), (moved, "is moved to")]
    {
        team.write(BLOCKS, sound.clone() + more);
        team.git(&["add", BLOCKS]).success();
        assert_finding(&team, &[], (BLOCKS, "Written by"), "dangling-import", words);
    }
    team.write(BLOCKS, "");
    assert_finding(
        &team,
        &[],
        (INVENTORY, "adopt: true"),
        "missing-import",
        "sadopt capture proc/db",
    );

    team.write("live/stage/secrets/own.tf", block("db"));
    team.sadopt(&["check"]).success();
    team.write(BLOCKS, &sound);
    assert_finding(
        &team,
        &[],
        (BLOCKS, "import {"),
        "duplicate-import",
        "line 2 of `live/stage/secrets/own.tf`",
    );
    team.write("live/stage/secrets/own.tf", "import {\n for_each = local.all\n to = kubernetes_secret.this[each.key]\n id = each.value\n}\n");
    assert_finding(
        &team,
        &[],
        (BLOCKS, "import {"),
        "duplicate-import",
        "generates an import block",
    );
}

#[test]
fn an_entry_put_back_under_its_guard_is_found() {
    let team = adopted();
    let inventory = team.read(INVENTORY);
    team.sadopt(&["release", "app-settings"]).success();
    team.write(INVENTORY, inventory);
    team.git(&["add", BLOCKS]).success();
    assert_finding(&team, &[], (INVENTORY, "app-settings"), "moved-away", "fails the plan");
}

#[test]
fn values_in_clear_are_found_once_git_tracks_them() {
    let value = BASE64_STANDARD.encode(MARKER);
    for (file, text) in [
        (
            "old/dump.json",
            format!("{:#}", list(&[marked("proc", "db")])),
        ),
        ("terraform.tfstate", json!({"terraform_version": "1.5.7", "resources": [{"type": "kubernetes_secret", "password": MARKER}]}).to_string()),
        ("db.txt",
            format!("apiVersion: v1\nkind: Secret\nstringData:\n  password: {MARKER}\n"),
        ),
        (
            "plain.yaml",
            format!(
                "environments:\n  stage:\n    secret_values:\n      db:\n        password: {value}\n"
            ),
        ),
    ] {
        let team = adopted();
        team.write(file, text);
        team.write(
            "chart.yaml",
            "kind: Secret\ndata:\n  password: \"{{ .Values.password }}\"\n",
        );
        team.git(&["add", "chart.yaml"]).success();
        team.sadopt(&["check"]).success();
        team.git(&["add", file]).success();
        assert_finding(
            &team,
            &[],
            (file, "password"),
            "tracked-plaintext",
            "git rm --cached",
        );
        team.sadopt(&["check", file]).code(1).no_marker();
    }
}

#[test]
#[ignore = "needs the real tools"]
fn values_that_people_encrypted_are_checked_with_and_without_the_key() {
    let large = json!(BASE64_STANDARD.encode(vec![0; 1024 * 1024 + 3])).to_string();
    for (key, value, marker, rule, words, needs_key) in [
        ("k", "p@ssword", " k:", "base64", "is not base64", true),
        ("k", "hunter2", " k:", "base64", "base64 with padding", false),
        ("k", "\"cGFz\\ncGFz\\n\"", " k:", "base64", "line", false),
        ("k", "1234", " k:", "base64", "is not a string", false),
        ("k", &large, " db:", "too-large", "over 1 MiB", false),
        ("a/b", "eA==", "a/b", "name", "a data key is", false),
        ("k_unencrypted", "eA==", "k_unencrypted", "clear-value", "not encrypted", false),
    ] {
        let team = Team::offline();
        team.edit(INVENTORY, "    buckets", "      - {name: db, namespace: proc}\n    buckets");
        team.write(
            VALUES,
            format!(
                "environments:\n  stage:\n    secret_values:\n      db:\n        {key}: {value}\n"
            ),
        );
        team.run(Stack::Current.program("sops"), &["encrypt", "-i", VALUES]).success();
        assert_finding(&team, &[], (VALUES, marker), rule, words);
        fs::remove_file(team.key_file()).unwrap();
        if needs_key {
            team.sadopt(&["check"]).success().stdout_has("Not checked: the MAC and the base64");
        } else {
            assert_finding(&team, &[], (VALUES, marker), rule, words);
        }
    }
}

#[test]
fn a_git_that_fails_is_an_error_and_never_a_pass() {
    let mut team = adopted();
    team.set_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    for command in [&["check"][..], &["mv", "db", "new"], &["decrypt"]] {
        team.refuses(command, "dubious ownership");
    }
    team.set_env("PATH", "/nonexistent");
    team.refuses(&["check"], "cannot run git");
}

#[test]
fn a_hook_finds_a_staged_leak_in_a_linked_worktree_and_a_subfolder() {
    let team = Team::under_git();
    fs::create_dir(team.path("infra")).unwrap();
    team.git(&["mv", INVENTORY, VALUES, "live", "modules", "infra"]).success();
    team.commit();
    team.write_script(".git/hooks/pre-commit", "cd infra && sadopt check");
    team.git(&["worktree", "add", "-q", "../linked"]).success();
    let commit = || team.git(&["-C", "../linked", "commit", "--allow-empty", "-m", "change"]);
    commit().success();

    let dump = team.write("../linked/infra/dump.json", marked("proc", "db").to_string());
    team.git(&["-C", "../linked", "add", "-A"]).success();
    commit().code(1).stderr_has("dump.json:1");
    fs::remove_file(dump).unwrap();
    commit().code(1).stderr_has("dump.json:1");
}

#[test]
#[ignore = "needs the real tools"]
fn a_template_is_no_leak_and_a_path_can_be_ignored() {
    let team = Team::under_git();
    let track = |path: &str, values: serde_json::Value| {
        team.write(path, format!("{:#}", json!({"kind": "Secret", "stringData": values})));
        team.git(&["add", path]).success();
    };
    for placeholder in ["${PASSWORD}", "$PASSWORD", "op://ops/db/password", "<path:db#password>"] {
        track("k8s/db.yaml", json!({"username": "admin", "port": "5432", "password": placeholder}));
        team.sadopt(&["check"]).success();
    }
    track("k8s/db.yaml", json!({"username": "${USER}", "password": MARKER}));
    assert_finding(&team, &[], ("k8s/db.yaml", "password"), "tracked-plaintext", "check_ignore");

    for (glob, code) in [("k8s/", 0), ("**/db.*", 0), ("*.yaml", 1), ("k8", 1), ("[", 2)] {
        team.write("sadopt.yaml", format!("check_ignore: ['{glob}']\n"));
        let output = team.sadopt(&["check"]).code(code);
        assert_eq!(output.stdout.contains("with its 1 finding"), code == 0, "{output}");
    }
}
