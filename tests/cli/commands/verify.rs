//! `sadopt verify`, on real plans.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::team::{BLOCKS, INVENTORY, Team, UNIT};
use crate::support::{ApiServer, MARKER, Stack};

/// The kinds of finding for each Secret in the plan, by name.
fn findings(report: &Value) -> BTreeMap<&str, Vec<&str>> {
    let rows = report["secrets"].as_array().unwrap().iter().map(|row| {
        let findings = row["findings"].as_array().unwrap();
        assert!(
            findings
                .iter()
                .all(|finding| finding["fix"].as_str().is_some_and(|fix| !fix.is_empty()))
        );
        let name = row["secret"].as_str().unwrap().split_once('/').unwrap().1;
        (name, findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect())
    });
    rows.collect()
}

/// A `kubernetes_secret_v1` outside the module, and its import.
fn imported(team: &Team, name: &str, metadata: &str, body: &str) -> String {
    let namespace = &team.namespace;
    format!(
        "import {{\n to = kubernetes_secret_v1.{name}\n id = \"{namespace}/{name}\"\n}}\n\
         resource \"kubernetes_secret_v1\" \"{name}\" {{\n metadata {{\n name = \"{name}\"\n namespace = \"{namespace}\"\n {metadata}\n}}\n{body}\n}}\n"
    )
}

fn remove_import(team: &Team, name: &str) {
    let (to, id) =
        (format!("module.secrets.kubernetes_secret.this[{name:?}]"), team.reference(name));
    team.edit(BLOCKS, &format!("import {{\n  to = {to}\n  id = {id:?}\n}}"), "");
}

fn imports_are_judged(stack: Stack) {
    let team = Team::online(stack);
    team.use_plain_unit();
    team.configure("supports: [k8s_type]");
    for name in ["clean", "rotated", "keyless", "twice", "blockless"] {
        team.create(name, json!({}));
    }
    team.create("labelled", json!({"metadata": {"labels": {"app": "x"}}}));
    team.create("typed", json!({"type": "example.com/x"}));
    team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();
    team.rotate("rotated", "password", "since the capture");
    remove_import(&team, "blockless");
    let mut values = team.stored();
    values.as_object_mut().unwrap().remove("keyless");
    team.hand_over(&values);

    for name in ["waits", "marked", "unknown"] {
        team.create(name, json!({}));
    }
    team.create("hidden", json!({"metadata": {"labels": {"kubernetes.io/legacy": "x"}}}));
    for (name, value) in [("binary", "7+Dw7uv8"), ("decomposed", "ZcyB"), ("lookalike", "8eXq8OXy")]
    {
        team.create(name, json!({"data": {"other": value}}));
    }
    let data = |value: &str| {
        format!("wait_for_service_account_token = false\ndata = {{ password = {value} }}")
    };
    let same = data(&format!("{MARKER:?}"));
    let binary = |value| format!("{same}\nbinary_data = {{ other = \"{value}\" }}");
    let resources = [
        imported(&team, "twice", "", &same),
        imported(&team, "waits", "", &format!("data = {{ password = {MARKER:?} }}")),
        imported(&team, "marked", "", &data(&format!("sensitive({MARKER:?})"))),
        imported(&team, "unknown", "", &data("terraform_data.later.id")),
        imported(&team, "hidden", "labels = { mine = \"x\" }", &same),
        imported(&team, "binary", "", &binary("7+Dw7uv8")),
        imported(&team, "decomposed", "", &binary("ZcyB")),
        imported(&team, "lookalike", "", &binary("7+Dw7uv8")),
        "resource \"terraform_data\" \"later\" {}\n".to_owned(),
    ];
    team.write(format!("{UNIT}/more.tf"), resources.concat());

    let plan = team.plan_json();
    let report = team.sadopt_with_input(&["verify", "-o", "json"], &plan).code(1).json();
    let expected = [
        ("app-settings", vec![]),
        ("binary", vec![]),
        ("blockless", vec!["creates_existing"]),
        ("clean", vec![]),
        ("decomposed", vec![]),
        ("hidden", vec!["drops_metadata"]),
        ("keyless", vec!["changes_on_import", "differs_from_stored"]),
        ("labelled", vec!["drops_metadata"]),
        ("lookalike", vec!["changes_on_import"]),
        ("marked", vec![]),
        ("rotated", vec!["changes_on_import"]),
        ("twice", vec!["two_addresses"]),
        ("typed", vec!["ignores_fields", "replaces"]),
        ("unknown", vec!["unknown_data"]),
        ("waits", vec![]),
    ];
    assert_eq!(findings(&report), expected.into());
    let markdown = team.sadopt_with_input(&["verify", "-o", "markdown"], &plan).code(1);
    assert!(markdown.stdout.starts_with("### Do not apply to `stage`"), "{markdown}");
    markdown
        .stdout_has("Other resources: 1 to create")
        .stdout_has("| create | `terraform_data.later` |");

    let terraform = |args: &[&str]| team.terraform(UNIT, args).success().stdout;
    team.refuses(&["verify", &format!("{UNIT}/plan.tfstate.bin")], "it is a binary plan")
        .stderr_has("terraform show -json");
    for (input, reason) in [
        (terraform(&["show", "plan.tfstate.bin"]), "it is text for people"),
        (terraform(&["show", "-json"]), "it is JSON but no plan"),
        (plan[..plan.find(MARKER).unwrap() + MARKER.len()].to_owned(), "cut short"),
    ] {
        team.sadopt_with_input(&["verify"], input)
            .code(2)
            .stderr_has(reason)
            .stderr_has("terraform show -json");
    }
    team.assert_no_marker();
}

fn later_plans_are_judged(stack: Stack) {
    let team = Team::online(stack);
    team.use_plain_unit();
    for name in ["edited", "rotated", "keyless", "removed", "moved", "untouched", "deleted"] {
        team.create(name, json!({}));
    }
    team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();
    team.apply().success();

    team.sadopt_with_input(&["set", "edited", "password", "--yes"], "deliberate").success();
    team.sadopt(&["mv", "moved", "elsewhere"]).success();
    let entry = |name| {
        format!("- name: {name}\n        namespace: {}\n        type: opaque\n", team.namespace)
    };
    team.edit(INVENTORY, &(entry("removed") + "        adopt: true\n"), &entry("recent"));
    remove_import(&team, "removed");
    let mut values = team.stored();
    team.hand_over(&values);
    let plan = team.plan_json();
    team.sadopt_with_input(&["verify"], &plan).code(1).stdout_has("deletes the Secret. Fix:");
    team.sadopt_with_input(&["verify", "--allow", "edited"], &plan).code(1);
    team.sadopt_with_input(&["verify", "--allow", "removed"], &plan)
        .success()
        .stdout_has("changes `password`")
        .stdout_has("could not check the computed data of 1 Secret");

    let as_prod = || team.sadopt_with_input(&["verify", "-e", "prod"], &plan);
    as_prod().code(2).stderr_has("the plan is for environment stage");
    team.write("sadopt.yaml", "address: module.secrets.kubernetes_secret.this");
    as_prod().code(1).stdout_has("overwrites a Secret that this environment does not declare");

    team.rotate("rotated", "password", "since the apply");
    ApiServer::shared().delete_secret(&team.namespace, "deleted");
    remove_import(&team, "deleted");
    values.as_object_mut().unwrap().remove("keyless");
    team.hand_over(&values);
    team.edit(
        "modules/k8s-secret/main.tf",
        "  data = try(",
        "  data = each.key == \"untouched\" ? { password = uuid() } : try(",
    );
    let report = team.sadopt_with_input(&["verify", "-o", "json"], team.plan_json()).code(1).json();
    let expected = [
        ("deleted", vec![]),
        ("edited", vec![]),
        ("keyless", vec!["differs_from_stored"]),
        ("moved", vec![]),
        ("recent", vec![]),
        ("removed", vec!["deletes"]),
        ("rotated", vec!["undoes_live_change"]),
        ("untouched", vec!["unknown_data"]),
    ];
    assert_eq!(findings(&report), expected.into());
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn imports_on_terraform_1_5() {
    imports_are_judged(Stack::Legacy);
}

#[test]
#[ignore = "needs the real tools"]
fn imports_on_opentofu() {
    imports_are_judged(Stack::Tofu);
}

#[test]
#[ignore = "needs the real tools"]
fn later_plans_on_terraform_1_5() {
    later_plans_are_judged(Stack::Legacy);
}

#[test]
#[ignore = "needs the real tools"]
fn later_plans_on_opentofu() {
    later_plans_are_judged(Stack::Tofu);
}

#[test]
#[ignore = "needs the real tools"]
fn deleting_a_namespace_deletes_its_secrets() {
    let mut team = Team::online(Stack::Legacy);
    team.use_plain_unit();
    team.adopt("db");
    team.namespace += "-own";
    let namespace = format!(
        "resource \"kubernetes_namespace_v1\" \"own\" {{\n metadata {{\n name = {:?}\n}}\n}}\n",
        team.namespace
    );
    team.write(format!("{UNIT}/namespace.tf"), namespace);
    team.apply().success();
    team.adopt("inside");
    team.hand_over(&team.stored());
    team.write(format!("{UNIT}/namespace.tf"), "");
    let plan = team.plan_json();
    team.sadopt_with_input(&["verify"], &plan)
        .code(1)
        .stdout_has(&format!("and with it `{}`", team.reference("inside")));
    team.sadopt_with_input(&["verify", "--allow", "kubernetes_namespace_v1.own"], &plan).success();

    // Terraform 1.5 saves a plan that failed, and does not mark it.
    team.sadopt(&["release", "db"]).success();
    team.terraform(UNIT, &["plan", "-out=plan.tfstate.bin"]).code(1);
    let failed = team.terraform(UNIT, &["show", "-json", "plan.tfstate.bin"]).success().stdout;
    team.sadopt_with_input(&["verify"], failed).code(2).stderr_has("stopped at an error");
}
