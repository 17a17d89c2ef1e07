//! The CI jobs and the CronJob in `examples/ci`.

use std::path::Path;
use std::{env, fs};

use sadopt::yaml::Document;
use serde_json::{Value, json};

use crate::support::secrets::marked;
use crate::support::team::{INVENTORY, Team};
use crate::support::{ApiServer, Person, Sandbox, Stack, tools};

fn example(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// A job of the GitLab example, with the fields of the template that it extends.
fn gitlab_job(name: &str) -> Value {
    let pipeline =
        Document::parse(example("examples/ci/gitlab-ci.yml")).unwrap().root().unwrap().to_json();
    let mut job = pipeline[pipeline[name]["extends"].as_str().unwrap()].clone();
    job.as_object_mut().unwrap().extend(pipeline[name].as_object().unwrap().clone());
    job
}

#[test]
fn each_gitlab_job_asks_for_the_variables_of_its_own_environment_only() {
    assert!(gitlab_job("secrets:review")["environment"].is_null());
    for name in ["stage:preview", "stage:plan", "stage:apply", "prod:plan", "prod:apply"] {
        let job = gitlab_job(name);
        assert_eq!(job["environment"]["name"], "$SADOPT_ENV");
        assert_eq!(job["variables"]["SADOPT_ENV"], name.split_once(':').unwrap().0);
    }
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
    let (mut sandbox, server) = (Sandbox::with_stack(Stack::Legacy), ApiServer::shared());
    let namespace = server.namespace();
    sandbox.write_kubeconfig(&server.kubeconfig("stage"));
    sandbox.set_env("SADOPT_ENV", "stage");
    sandbox.set_env("CI_MERGE_REQUEST_DIFF_BASE_SHA", "HEAD");
    // Each job starts in a new checkout, in which the unit is not initialised.
    let job = |name: &str| {
        let job = gitlab_job(name);
        let lines = job["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
        let scope = match job["environment"] {
            Value::Null => {
                "unset SADOPT_ENV SOPS_AGE_KEY_FILE KUBECONFIG XDG_CONFIG_HOME; HOME=$PWD/no-home"
            }
            _ => "",
        };
        let script = format!(
            "PATH=${{0%/*}}:$PATH\n{scope}\nrm -rf terraform/.sadopt terraform/live/stage/secrets/.terraform\n{}",
            lines.collect::<Vec<_>>().join("\n")
        );
        sandbox.run("bash", &["-eo", "pipefail", "-c", &script, env!("CARGO_BIN_EXE_sadopt")])
    };
    let artifact =
        |name: &str| gitlab_job(name)["artifacts"]["paths"][0].as_str().unwrap().to_owned();
    server.create_secret(&marked(&namespace, "db"));
    sandbox.git(&["init"]).success();
    // The jobs run at the top of the checkout, above sadopt's files.
    fs::create_dir(sandbox.path("terraform")).unwrap();
    sandbox.sadopt(&["-C", "terraform", "init", "--yes"]).success();
    // No job below holds the key of prod.
    sandbox.sadopt(&["init", "-e", "prod", "--age", &Person::new().recipient, "--yes"]).success();
    sandbox.git(&["add", "."]).success();
    sandbox.git(&["commit", "-m", "Start"]).success();
    sandbox.sadopt(&["capture", "-n", &namespace, "--yes"]).success();
    job("secrets:review").success().no_marker();
    assert!(sandbox.read("changes.md").contains(&format!("{namespace}/db")));
    assert!(sandbox.read("check.md").contains("infrastructure-secrets.yaml, since no key"));
    job("stage:preview").success().no_marker();
    assert!(sandbox.read("plan.md").starts_with("### Safe to apply"));
    job("stage:plan").success().no_marker();
    sandbox.run("cat", &[&artifact("stage:plan")]).success().stdout_has("ENC[").no_marker();
    job("stage:apply").success().stdout_has("Applied.").no_marker();

    sandbox.sadopt(&["set", "db", "password", "--generate", "32", "--yes"]).success();
    job("stage:plan").success();
    job("stage:apply").success().stdout_has("read back as planned").no_marker();
    let backups = format!("shopt -s globstar; cat {}", artifact("stage:apply"));
    sandbox.run("bash", &["-c", &backups]).success().stdout_has("ENC[").no_marker();

    sandbox.sadopt(&["set", "db", "password", "--generate", "32", "--yes"]).success();
    job("stage:plan").success();
    server.set_value(&namespace, "db", "password", "rotated");
    let rotated = server.secret(&namespace, "db");
    job("stage:apply").code(2).stderr_has("changed in the cluster since the plan");
    job("stage:preview").code(1);
    assert!(sandbox.read("diff.md").contains("`password` changed"));
    assert!(sandbox.read("plan.md").contains("undoes a change made in the cluster"));
    job("stage:plan").code(1);
    job("stage:apply").code(1);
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
    let ingress = ["create", "ingress", "web", "--rule=web.test/=web:80,tls=app-settings"];
    let admin = team.write(team.home("admin.json"), server.kubeconfig("stage").to_string());
    kubectl(
        &[&ingress[..], &["-n", &team.namespace, "--kubeconfig", admin.to_str().unwrap()]].concat(),
    );
    team.sadopt(&["audit"]).success().stdout_has("No findings");
    server.delete_secret(&team.namespace, "app-settings");
    team.sadopt(&["audit"])
        .code(1)
        .stdout_has("`Ingress/web` refers to a Secret that does not exist");
    team.edit(INVENTORY, "name: app-settings", "name: other");
    team.sadopt(&["diff"]).code(2).stderr_has("other");
}

#[test]
fn a_pull_request_shares_no_concurrency_group_with_an_apply() {
    let workflow = Document::parse(example("examples/ci/github-workflow.yaml")).unwrap();
    let group = workflow.root().unwrap().to_json()["concurrency"].take();
    let (of_apply, of_pull_request) = group.as_str().unwrap().split_once("||").unwrap();
    assert!(of_apply.contains("inputs.environment"));
    assert!(of_pull_request.contains("github.event.number"));
}
