//! Adopting Secrets of every kind changes none of them.

use serde_json::json;

use super::*;
use crate::support::secrets;

fn adopts_a_whole_cluster(stack: Stack) {
    let server = ApiServer::start();
    let namespace = server.namespace();
    server.create_secrets(&secrets::awkward(&namespace));
    let before = server.secrets(&namespace);
    let project = Project::terraform(stack, &server);
    let sandbox = &project.sandbox;

    sandbox.sadopt(&["capture", "-A", "--include-owned", "--yes"]).success();
    // Only the seven mutable Secrets with a value that is not text take an update, which writes nothing.
    project.apply().stdout_has("34 imported, 0 added, 7 changed, 0 destroyed");
    assert!(server.secrets(&namespace) == before, "a Secret changed");
    project.assert_settled();

    // What sops decrypts serves as well, though it leaves some base64 unquoted.
    let decrypted = sandbox.write(
        "decrypted.yaml",
        sandbox.sops(&["decrypt", "infrastructure-secrets.yaml"]).success().stdout,
    );
    project
        .run(&[
            "plan",
            "-detailed-exitcode",
            &format!("-var=secret_values_file={}", decrypted.display()),
        ])
        .success();

    // An edit reaches the cluster and spares the other keys; deleted Secrets come back.
    let live = |name: &str| server.secret(&namespace, name).unwrap();
    let mut expected = BTreeMap::new();
    for (name, key, value) in [("nfd-mixed", "password", "eA=="), ("mixed", "keystore.jks", "//4A")]
    {
        let data = secrets::with(live(name)["data"].take(), json!({key: value}));
        project.store(name, data.clone());
        expected.insert(name, data);
    }
    for name in ["immutable-binary", "labelled", "tls"] {
        expected.insert(name, live(name)["data"].take());
        server.delete_secret(&namespace, name);
    }
    project.apply().stdout_has("3 added, 2 changed, 0 destroyed");
    for (name, data) in expected {
        assert_eq!(live(name)["data"], data, "{name}");
    }
    assert_eq!(live("labelled")["metadata"]["labels"]["app"], "shop");
    sandbox.sadopt(&["diff"]).success();
    sandbox.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_1_5_adopts_a_whole_cluster() {
    adopts_a_whole_cluster(Stack::Legacy);
}

#[test]
#[ignore = "needs the real tools"]
fn current_terraform_adopts_a_whole_cluster() {
    adopts_a_whole_cluster(Stack::Current);
}

#[test]
#[ignore = "needs the real tools"]
fn opentofu_adopts_a_whole_cluster() {
    adopts_a_whole_cluster(Stack::Tofu);
}

#[test]
#[ignore = "needs the real tools"]
fn a_plan_saved_under_one_exec_applies_under_another() {
    let server = ApiServer::shared();
    for project in [
        Project::terragrunt(Stack::Legacy, server),
        Project::terragrunt(Stack::Current, server),
        Project::terraform(Stack::Current, server),
    ] {
        let namespace = server.namespace();
        // Larger than Terragrunt could pass as an input.
        let large = secrets::secret(&namespace, "large", &[("text", "x".repeat(200_000))]);
        server.create_secrets(&[large, secrets::marked(&namespace, "db")]);
        let before = server.secret(&namespace, "large");
        project.sandbox.sadopt(&["capture", "-n", &namespace, "--yes"]).success();
        project.store("db", json!({"password": "eA=="}));

        project
            .run(&["plan", "-out=tfplan"])
            .success()
            .stdout_has("2 to import, 0 to add, 1 to change, 0 to destroy");
        project.run(&["apply", "tfplan"]).success();
        assert!(server.secret(&namespace, "large") == before);
        assert_eq!(text_of(server, &namespace, "db")["password"], "x");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn no_change_of_an_entry_destroys_its_secret() {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let project = Project::terraform(Stack::Legacy, server);
    let entry = |name: &str| match name {
        "a" => json!({"name": name, "namespace": namespace, "custom_keys": {"host": "db"}}),
        _ => json!({"name": name, "namespace": namespace, "random_keys": {"password": {}}}),
    };
    let declare = |entries| {
        project.sandbox.write(
            "infrastructure.yaml",
            format!("{:#}", json!({"environments": {"stage": {"secrets": entries}}})),
        )
    };
    let all = json!([entry("a"), entry("b"), entry("c"), entry("d")]);
    declare(all.clone());
    project.apply();
    let before = server.secrets(&namespace);

    let changed = |name, fields| secrets::with(entry(name), fields);
    declare(json!([
        changed("a", json!({"lifecycle": {"ignore_changes": true}})),
        changed("b", json!({"k8s_type": "other"})),
        changed("c", json!({"resource_key": "renamed"})),
    ]));
    let refusal = project.run(&["apply", "-auto-approve"]).code(1);
    assert_eq!(refusal.stderr.matches("Instance cannot be destroyed").count(), 4, "{refusal}");

    // sadopt's own changes move the Secret, and its generated password stays.
    declare(all);
    let capture = |name: &str| {
        project.sandbox.sadopt(&["capture", &format!("{namespace}/{name}"), "--yes"]).success()
    };
    project.sandbox.sadopt(&["mv", "c", "renamed"]).success();
    capture("a");
    project.apply().stdout_has("0 added").stdout_has("0 destroyed");
    project.sandbox.sadopt(&["rollback", "backup.yaml", "--yes"]).success();
    project.apply().stdout_has("0 added").stdout_has("0 destroyed");

    // Another module may draw a new password, so its stored one stays.
    capture("b");
    project.apply();
    project
        .sandbox
        .sadopt(&["rollback", "backup.yaml", "--yes"])
        .code(1)
        .stdout_has("Nothing to write");

    // The manual's way to have an adopted Secret's data ignored.
    project.replace(
        "infrastructure.yaml",
        r#""name": "b","#,
        r#""name": "b", "lifecycle": {"ignore_changes": true},"#,
    );
    let [from, to] = ["adopted", "frozen"]
        .map(|name| format!(r#"module.secrets.kubernetes_secret_v1.{name}["b"]"#));
    project.run(&["state", "mv", &from, &to]).success();
    capture("b");
    project.assert_settled();
    assert_eq!(server.secrets(&namespace), before);
}
