//! The CI jobs and the CronJob in `examples/ci`.

use std::path::Path;
use std::{env, fs};

use sadopt::yaml::Document;
use serde_json::json;

use crate::support::secrets::marked;
use crate::support::team::{INVENTORY, Team};
use crate::support::{ApiServer, Sandbox, Stack, tools};

fn example(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

#[test]
#[ignore = "needs the real tools"]
fn the_workflows_pass_actionlint() {
    let sandbox = Sandbox::new();
    for workflow in ["examples/ci/github-workflow.yaml", ".github/workflows/release.yaml"] {
        sandbox.write("workflow.yaml", example(workflow));
        sandbox.run(tools::current("actionlint"), &["workflow.yaml"]).success();
    }
}

#[test]
#[ignore = "needs the real tools"]
fn the_gitlab_jobs_review_and_apply_with_the_own_module() {
    let pipeline =
        Document::parse(example("examples/ci/gitlab-ci.yml")).unwrap().root().unwrap().to_json();
    let (mut sandbox, server) = (Sandbox::with_stack(Stack::Legacy), ApiServer::shared());
    let namespace = server.namespace();
    sandbox.write_kubeconfig(&server.kubeconfig("stage"));
    for (name, value) in pipeline[".secrets"]["variables"].as_object().unwrap() {
        sandbox.set_env(name, value.as_str().unwrap());
    }
    // Each job starts in a new checkout, in which the unit is not initialised.
    let job = |name: &str| {
        let lines =
            pipeline[name]["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
        let script = format!(
            "PATH=${{0%/*}}:$PATH\nrm -rf .sadopt live/stage/secrets/.terraform\n{}",
            lines.collect::<Vec<_>>().join("\n")
        );
        sandbox.run("bash", &["-eo", "pipefail", "-c", &script, env!("CARGO_BIN_EXE_sadopt")])
    };
    let artifact = |name: &str| pipeline[name]["artifacts"]["paths"][0].as_str().unwrap();
    server.create_secret(&marked(&namespace, "db"));
    sandbox.sadopt(&["init", "--yes"]).success();
    sandbox.sadopt(&["capture", "-n", &namespace, "--yes"]).success();
    job("secrets:review").success().no_marker();
    assert!(sandbox.read("plan.md").starts_with("### Safe to apply"));
    job("secrets:plan").success().no_marker();
    sandbox.run("cat", &[artifact("secrets:plan")]).success().stdout_has("ENC[").no_marker();
    job("secrets:apply").success().stdout_has("No Secret was written to").no_marker();

    sandbox.sadopt(&["set", "db", "password", "--generate", "32", "--yes"]).success();
    job("secrets:plan").success();
    job("secrets:apply").success().stdout_has("read back as planned").no_marker();
    let backups = format!("cat {}*.yaml", artifact("secrets:apply"));
    sandbox.run("bash", &["-c", &backups]).success().stdout_has("ENC[").no_marker();

    sandbox.sadopt(&["set", "db", "password", "--generate", "32", "--yes"]).success();
    job("secrets:plan").success();
    server.set_value(&namespace, "db", "password", "rotated");
    let rotated = server.secret(&namespace, "db");
    job("secrets:apply").code(2).stderr_has("changed in the cluster since the plan");
    job("secrets:review").code(1);
    assert!(sandbox.read("diff.md").contains("`password` changed"));
    assert!(sandbox.read("plan.md").contains("undoes a change made in the cluster"));
    job("secrets:plan").code(1);
    job("secrets:apply").code(1);
    assert_eq!(server.secret(&namespace, "db"), rotated);
}

#[test]
#[ignore = "needs the real tools"]
fn the_cronjob_is_accepted_and_its_rights_suffice() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let home = server.namespace();
    let manifests = example("examples/ci/drift-cronjob.yaml")
        .replace("namespace: sadopt", &format!("namespace: {home}"))
        .replace("namespace: proc", &format!("namespace: {}", team.namespace));
    team.write("drift.yaml", manifests);
    let kubectl = |args: &[&str]| team.kubectl(&[&["--context=stage"], args].concat()).success();
    kubectl(&["label", "namespace", &home, "pod-security.kubernetes.io/warn=restricted"]);
    kubectl(&["create", "--validate=strict", "--warnings-as-errors", "-f", "drift.yaml"]);

    team.create("app-settings", json!({"data": null, "stringData": {"LOG_LEVEL": "info"}}));
    team.adopt("checklists-kafka-secret");
    team.create("other", json!({}));
    let token = kubectl(&["create", "token", "sadopt-drift", "-n", &home]).stdout;
    team.write_kubeconfig(&server.kubeconfig_for("stage", token.trim()));
    team.sadopt(&["diff"]).success().stdout_has("No differences in 2 Secrets");
    team.edit(INVENTORY, "name: app-settings", "name: other");
    team.sadopt(&["diff"]).code(2).stderr_has("other");
}
