//! sadopt's Terraform module, applied for real.

mod adoption;
mod data_source;
mod sources;

use std::collections::BTreeMap;
use std::fs;

use base64::prelude::*;

use crate::support::{ApiServer, Output, Sandbox, Stack};

const UNIT: &str = "live/stage/secrets";

/// A repository that `sadopt init` made, with its unit initialised.
struct Project {
    sandbox: Sandbox,
    /// The program and the option that runs it in the unit.
    runner: [String; 2],
}

impl Project {
    fn terraform(stack: Stack, server: &ApiServer) -> Self {
        let engine = stack.engine().display().to_string();
        Self::new(stack, server, &[], [engine, format!("-chdir={UNIT}")])
    }

    fn terragrunt(stack: Stack, server: &ApiServer) -> Self {
        Self::new(
            stack,
            server,
            &["--terragrunt"],
            ["terragrunt".into(), format!("--working-dir={UNIT}")],
        )
    }

    fn new(stack: Stack, server: &ApiServer, options: &[&str], runner: [String; 2]) -> Self {
        let sandbox = Sandbox::with_stack(stack);
        sandbox.write_kubeconfig(&server.kubeconfig("stage-admin"));
        sandbox.sadopt(&[&["init", "--env", "stage", "--yes"], options].concat()).success();
        let project = Self { sandbox, runner };
        project.run(&["init"]).success();
        project
    }

    /// Runs Terraform through `sadopt exec`, with its messages each on one line.
    /// These tests are of the module, so the gate lets through all that it can.
    fn run(&self, arguments: &[&str]) -> Output {
        let mut output = self.sandbox.sadopt(
            &[&["exec", "--allow=*/*", "--", &self.runner[0], &self.runner[1]], arguments].concat(),
        );
        output.stderr = Vec::from_iter(output.stderr.split_whitespace()).join(" ");
        output
    }

    fn apply(&self) -> Output {
        self.run(&["apply", "-auto-approve"]).success()
    }

    #[track_caller]
    fn assert_settled(&self) {
        self.run(&["plan", "-detailed-exitcode"]).success();
    }

    /// Edits a file as a person would.
    #[track_caller]
    fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.sandbox.read(path);
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        fs::write(self.sandbox.path(path), text.replacen(old, new, 1)).unwrap();
    }

    /// Stores base64 values with the sops CLI.
    fn store(&self, key: &str, values: serde_json::Value) {
        let path = format!(r#"["environments"]["stage"]["secret_values"]["{key}"]"#);
        self.sandbox
            .sops(&["set", "infrastructure-secrets.yaml", &path, &values.to_string()])
            .success();
    }
}

/// A live Secret's values, which must be text.
fn text_of(server: &ApiServer, namespace: &str, name: &str) -> BTreeMap<String, String> {
    let secret = server.secret(namespace, name).unwrap();
    let decode = |value: &serde_json::Value| {
        String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
    };
    let data = secret["data"].as_object().into_iter().flatten();
    data.map(|(key, value)| (key.clone(), decode(value))).collect()
}

#[test]
#[ignore = "needs the real tools"]
fn a_unit_stops_under_the_exec_of_another_environment() {
    let server = ApiServer::shared();
    let (project, namespace) = (Project::terraform(Stack::Legacy, server), server.namespace());
    project.replace(
        "infrastructure.yaml",
        "secrets: []",
        &format!("secrets: [{{name: a, namespace: {namespace}}}]"),
    );
    project.sandbox.sadopt(&["init", "-e", "prod", "--yes"]).success();
    let script = format!("cd {UNIT} && terraform apply -auto-approve");
    project
        .sandbox
        .sadopt(&["exec", "-e", "prod", "--", "sh", "-c", &script])
        .code(1)
        .stderr_has("This unit is of stage");
    assert_eq!(server.secret(&namespace, "a"), None);
}

#[test]
#[ignore = "needs the real tools"]
fn a_saved_plan_is_kept_out_of_git_and_passes_for_no_other_environment() {
    for stack in [Stack::Legacy, Stack::Current, Stack::Tofu] {
        let project = Project::terraform(stack, ApiServer::shared());
        let sandbox = &project.sandbox;
        sandbox.sadopt(&["init", "-e", "prod", "--yes"]).success();
        project.run(&["plan", "-out=plan.out"]).success();
        let plan = project.run(&["show", "-json", "plan.out"]).success().stdout;

        let verify = |env| sandbox.sadopt_with_input(&["verify", "-e", env], &plan);
        verify("stage").success();
        verify("prod").code(2).stderr_has("the plan is for environment stage");

        sandbox.git(&["init", "-q"]).success();
        sandbox.git(&["add", "-A"]).success();
        sandbox.sadopt(&["check"]).success();
        sandbox.git(&["add", "--force", "*plan.out"]).success();
        sandbox.sadopt(&["check"]).code(1).stdout_has("plan.out:1:1: error: git tracks this file");
    }
}
