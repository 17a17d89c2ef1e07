//! Each way in which a plan can harm a Secret while looking harmless.

use std::fs;

use base64::prelude::*;
use serde_json::json;

use crate::support::stage::{DECODED_DATA, Stage};
use crate::support::team::{BLOCKS, INVENTORY, UNIT};
use crate::support::{ApiServer, Output, Stack, secrets};

const UNDOES: &str = "undoes a change made in the cluster";
const APPLY: [&str; 2] = ["apply", "-auto-approve"];

fn own_module(stack: Stack) -> Stage {
    Stage::with_own_module(stack, "secret.name", DECODED_DATA)
}

/// Plans by hand with `options`, whether or not that succeeds, and has `verify` judge the plan.
fn verify(stage: &Stage, options: &[&str]) -> Output {
    stage.exec(&[], &[&["plan", "-out=plan.tfstate.bin"], options].concat());
    let json = stage.terraform(UNIT, &["show", "-json", "plan.tfstate.bin"]).success().stdout;
    stage.sadopt_with_input(&["verify"], json)
}

#[test]
#[ignore = "needs the real tools"]
fn exec_stops_an_apply_that_would_undo_a_rotation_and_backs_up_what_it_lets_through() {
    let stage = Stage::new(Stack::Legacy);
    stage.adopt(&["db"]);
    stage.rotate("db", "user", "rotated");
    stage.stops(1, UNDOES, || stage.exec(&[], &APPLY));
    stage.stops(1, "cancelled", || stage.exec(&["--allow=db"], &["apply"]));
    stage.exec(&["--allow=db"], &APPLY).success().stdout_has("Apply complete");
    assert_eq!(stage.value("db", "user"), "admin");
    assert!(stage.backups_of("apply").concat().contains(&BASE64_STANDARD.encode("rotated")));

    // What sadopt cannot recognise gets one backup, however often it runs.
    stage.rotate("db", "user", "again");
    for _ in 0..2 {
        stage.sadopt(&["exec", "--", "true"]).success();
    }
    let [backup] = &stage.backups_of("exec")[..] else { panic!("not one backup") };
    assert!(backup.contains(&BASE64_STANDARD.encode("again")));

    // The plan has not seen the rotation, but the provider writes every key.
    stage.set("db", "password", "new");
    stage.stops(1, UNDOES, || verify(&stage, &["-refresh=false"]));
    stage.stops(1, UNDOES, || stage.exec(&[], &["apply", "plan.tfstate.bin"]));
}

#[test]
#[ignore = "needs the real tools"]
fn a_rotation_that_was_captured_may_be_replaced() {
    let stage = Stage::new(Stack::Current);
    stage.adopt(&["db"]);
    stage.rotate("db", "user", "rotated");
    stage.sadopt(&["capture", &stage.reference("db"), "--yes"]).success();
    stage.set("db", "user", "chosen");
    stage.apply(&[]).success();
    assert_eq!(stage.value("db", "user"), "chosen");
}

#[test]
#[ignore = "needs the real tools"]
fn a_rotation_that_a_refresh_has_copied_into_the_state_is_not_undone() {
    let stage = Stage::new(Stack::Current);
    stage.adopt(&["db"]);
    stage.commit();
    stage
        .kubectl(&[
            "--context=stage",
            "-n",
            &stage.namespace,
            "patch",
            "secret",
            "db",
            "-p",
            r#"{"stringData": {"user": "rotated"}}"#,
        ])
        .success();
    let by_hand = format!(
        "cd {UNIT} && {} apply -refresh-only -auto-approve",
        Stack::Current.engine().display()
    );
    stage.sadopt(&["exec", "--", "sh", "-c", &by_hand]).success();
    assert!(stage.read(format!("{UNIT}/terraform.tfstate")).contains("rotated"));
    stage.stops(1, UNDOES, || stage.apply(&[]));

    // Once a commit has had the value, taking it back is meant, also for someone with no backups.
    stage.sadopt(&["capture", &stage.reference("db"), "--yes"]).success();
    stage.commit();
    stage.git(&["revert", "--no-edit", "HEAD"]).success();
    stage.run("rm", &["-r", ".sadopt/backups", ".git/sadopt"]).success();
    stage.apply(&[]).success();
    assert_eq!(stage.value("db", "user"), "admin");
}

#[test]
#[ignore = "needs the real tools"]
fn a_value_that_becomes_empty_is_applied_although_terraform_sees_no_change() {
    let stage = Stage::new(Stack::Legacy);
    stage.adopt(&["alone", "beside"]);
    for name in ["alone", "beside"] {
        stage.sadopt_with_input(&["set", name, "user", "--allow-empty", "--yes"], "").success();
    }
    stage.set("beside", "password", "new");
    verify(&stage, &[]).stderr_has("Terraform does not see that `user`");
    stage.rotate("alone", "user", "rotated");
    stage.stops(1, UNDOES, || stage.apply(&[]));

    stage.apply(&["--allow=alone"]).success().stdout_has("read back as planned: 2 Secrets");
    stage.sadopt(&["diff"]).success();
    assert_eq!(stage.value("alone", "user"), "");
    assert!(!stage.read(format!("{UNIT}/terraform.tfstate")).contains("admin"));
    assert!(stage.backups_of("apply").concat().contains(&BASE64_STANDARD.encode("rotated")));
}

#[test]
#[ignore = "needs the real tools"]
fn the_refresh_is_skipped_only_while_it_could_change_nothing() {
    let stage = Stage::new(Stack::Legacy);
    let names = Vec::from_iter((0..100).map(|number| format!("db-{number}")));
    stage.adopt(&Vec::from_iter(names.iter().map(String::as_str)));
    let plan = || stage.sadopt(&["plan", "-v"]);
    let refreshes = |output: Output| output.stderr.contains("Refreshing state");
    assert!(!refreshes(stage.stops(0, "No changes to 100 Secrets.", plan)));

    // Only Terraform can know of this change.
    stage.write(format!("{UNIT}/extra.tf"), r#"resource "terraform_data" "extra" {}"#);
    assert!(refreshes(stage.stops(0, "Other resources: 1 to create.", plan)));
    fs::remove_file(stage.path(UNIT).join("extra.tf")).unwrap();

    stage.rotate("db-7", "user", "rotated");
    assert!(refreshes(stage.stops(1, UNDOES, plan)));
}

#[test]
#[ignore = "needs the real tools"]
fn a_rotation_after_the_plan_of_a_binary_import_is_not_undone() {
    let stage = Stage::new(Stack::Legacy);
    ApiServer::shared().create_secret(&secrets::secret(
        &stage.namespace,
        "store",
        &[("jks", b"\xff\xfe1")],
    ));
    stage.sadopt(&["capture", &stage.reference("store")]).success();
    stage.sadopt(&["plan", "--out=p"]).success();
    verify(&stage, &[]).success();
    stage.rotate("store", "jks", b"\xfe\xff1");
    stage.stops(2, "changed in the cluster since the plan", || stage.apply(&["--plan=p"]));
    stage.stops(1, "changes `jks` while importing", || {
        stage.exec(&[], &["apply", "plan.tfstate.bin"])
    });
}

#[test]
#[ignore = "needs the real tools"]
fn a_reverted_capture_deletes_nothing() {
    let stage = own_module(Stack::Legacy);
    stage.commit();
    stage.adopt(&["db"]);
    stage.commit();
    stage.git(&["revert", "--no-commit", "HEAD"]).success();
    stage.git(&["checkout", "HEAD", "--", &format!("{UNIT}/.terraform.lock.hcl")]).success();
    stage.stops(1, "deletes the Secret", || stage.exec(&[], &APPLY));
    stage.stops(1, "deletes the Secret", || stage.exec(&[], &["destroy", "-auto-approve"]));
    stage.apply(&["--allow", "db"]).success();
    assert_eq!((stage.live("db"), stage.backups_of("apply").len()), (None, 1));
}

#[test]
#[ignore = "needs the real tools"]
fn the_state_gives_the_address_where_a_module_has_keys_of_its_own() {
    let stage = Stage::with_own_module(
        Stack::Legacy,
        r#""${secret.namespace}/${secret.name}""#,
        DECODED_DATA,
    );
    let original = stage.create("db");
    let db = stage.reference("db");
    stage.sadopt(&["capture", &db]).success();
    stage.edit(BLOCKS, r#"["db"]"#, &format!(r#"["{db}"]"#));
    stage.apply(&[]).success();
    fs::remove_file(stage.path(BLOCKS)).unwrap();

    let before = stage.snapshot();
    stage.stops(2, "only the state can show", || {
        stage.sadopt(&["release", "db", "--tf-path=no-such-tofu"])
    });
    stage.stops(2, "does not go by resource keys", || stage.sadopt(&["mv", "db", "other"]));
    stage.assert_unchanged(&before);
    stage.sadopt(&["release", "db"]).success();
    stage.stops(1, "Instance cannot be destroyed", || stage.exec(&[], &APPLY));
    stage.apply(&[]).success();
    assert_eq!(stage.live("db").unwrap(), original);
}

#[test]
#[ignore = "needs the real tools"]
fn a_resource_of_another_type_cannot_delete_or_overwrite_a_secret() {
    let (stage, server) = (Stage::new(Stack::Current), ApiServer::shared());
    let (namespace, other) = (&stage.namespace, format!("{UNIT}/other.tf"));
    let manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": "made"}, "data": {"k": "dg=="}});
    let made =
        format!("resource \"kubernetes_manifest\" \"made\" {{\n  manifest = {manifest}\n}}\n");
    let second = format!(
        "resource \"kubernetes_namespace_v1\" \"second\" {{\n  metadata {{\n    name = \"{namespace}-2\"\n  }}\n}}\n"
    );
    stage.write(&other, made + &second);
    stage.apply(&[]).success().stdout_has("could not check the computed data");
    server.create_secret(&secrets::marked(&format!("{namespace}-2"), "undeclared"));
    stage.sadopt(&["capture", &stage.reference("made"), "--include-owned"]).success();

    let data = format!(
        "resource \"kubernetes_secret_v1_data\" \"more\" {{\n  metadata {{\n    name = \"made\"\n    namespace = \"{namespace}\"\n  }}\n  data = {{ k = \"w\" }}\n}}\n"
    );
    stage.write(&other, data);
    stage
        .stops(1, "deletes the Secret", || stage.apply(&[]))
        .stdout_has("-2/undeclared")
        .stdout_has("a second resource writes");
}

#[test]
#[ignore = "needs the real tools"]
fn a_plan_that_lacks_a_declared_secret_is_never_safe() {
    let stage = Stage::new(Stack::Legacy);
    stage.create("db");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.exec(&[], &["init"]).success();
    ApiServer::shared().delete_secret(&stage.namespace, "db");
    verify(&stage, &[]).code(1).stdout_has("the plan lacks it");
}

#[test]
#[ignore = "needs the real tools"]
fn a_secret_that_exists_is_imported_and_not_created() {
    let stage = Stage::new(Stack::Current);
    stage.adopt(&["db"]);
    verify(&stage, &[]).success();
    let plan = stage.terraform(UNIT, &["show", "-json", "plan.tfstate.bin"]).stdout;
    stage.sadopt_with_input(&["imports", "--prune", "-"], plan).success().stdout_has("Wrote");
    fs::remove_file(stage.path(UNIT).join("terraform.tfstate")).unwrap();
    stage.stops(1, "creates a Secret that exists", || stage.exec(&[], &["apply", "-auto-approve"]));
    stage.apply(&[]).success().stdout_has("import");

    // A Secret that was made by hand is not taken without a capture.
    stage.create("web");
    let entry = format!(
        "      - {{name: web, namespace: {}, custom_keys: {{a: b}}}}\n      - name: db",
        stage.namespace
    );
    stage.edit(INVENTORY, "      - name: db", &entry);
    stage.stops(1, "creates a Secret that exists", || stage.apply(&[]));
}

#[test]
#[ignore = "needs the real tools"]
fn a_write_only_secret_is_not_emptied() {
    let write_only =
        format!("data_wo_revision = 1\n{}", DECODED_DATA.replacen("data", "data_wo", 1));
    let stage = Stage::with_own_module(Stack::Current, "secret.name", &write_only);
    stage.edit(
        INVENTORY,
        "secrets: []",
        &format!("secrets: [{{name: db, namespace: {}}}]", stage.namespace),
    );
    stage.write("sadopt.yaml", "supports: [base64]\n");
    stage.set("db", "user", "admin");
    stage.exec(&[], &["init"]).success();
    stage.apply(&[]).success().stdout_has("could not check");
    assert_eq!(stage.value("db", "user"), "admin");
    stage.edit(&format!("{UNIT}/main.tf"), &write_only, DECODED_DATA);
    stage.stops(1, "empties the Secret", || stage.apply(&[]));
}

#[test]
#[ignore = "needs the real tools"]
fn an_annotation_that_the_provider_ignores_is_not_dropped() {
    let stage = own_module(Stack::Legacy);
    stage.edit(
        &format!("{UNIT}/main.tf"),
        "\"kubernetes\" {}",
        "\"kubernetes\" {\n  ignore_annotations = [\"^reloader\"]\n}",
    );
    stage.adopt(&["db"]);
    stage
        .kubectl(&[
            "--context=stage",
            "-n",
            &stage.namespace,
            "annotate",
            "secret",
            "db",
            "reloader=on",
        ])
        .success();
    stage.edit(INVENTORY, "adopt: true", "adopt: true\n        annotations: {team: a}");
    stage.stops(1, "drops the live labels or annotations `reloader`", || stage.apply(&[]));
}

#[test]
#[ignore = "needs the real tools"]
fn computed_data_is_never_called_safe_and_an_edit_of_it_is_seen() {
    let stage = Stage::new(Stack::Current);
    let entry = format!(
        "secrets: [{{name: app, namespace: {}, random_keys: {{token: {{length: 20}}}}, custom_keys: {{mode: one}}}}]",
        stage.namespace
    );
    stage.edit(INVENTORY, "secrets: []", &entry);
    let report = stage.apply(&["-o", "json"]).success().json();
    assert_eq!([&report["safe"], &report["stopped"], &report["applied"]], [false, false, true]);
    stage.edit(INVENTORY, "mode: one", "mode: mock");
    stage.stops(1, "writes a mock output to `mode`", || stage.apply(&[]));
    stage.edit(INVENTORY, "mode: mock", "mode: one");

    stage.rotate("app", "token", "edited");
    stage.sadopt(&["diff"]).code(1).stdout_has("`token` is computed, and was edited");
    stage.stops(1, UNDOES, || stage.apply(&[]));
}

#[test]
#[ignore = "needs the real tools"]
fn what_another_state_writes_is_a_change_in_the_cluster() {
    let (stage, other) = (Stage::new(Stack::Current), Stage::new(Stack::Current));
    stage.adopt(&["db"]);
    let data = format!(
        "resource \"kubernetes_secret_v1_data\" \"more\" {{\n  metadata {{\n    name = \"db\"\n    namespace = \"{}\"\n  }}\n  data = {{ user = \"theirs\" }}\n  force = true\n}}\n",
        stage.namespace
    );
    let file = other.write(format!("{UNIT}/other.tf"), data);
    other.apply(&[]).success();
    stage.sadopt(&["diff"]).code(1).stdout_has("cluster, by `Terraform`");
    stage.stops(1, UNDOES, || stage.apply(&[]));
    fs::remove_file(file).unwrap();
    stage.stops(1, "removes the keys that it wrote", || other.apply(&[]));
}
