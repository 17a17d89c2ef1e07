//! `sadopt exec` and `sadopt decrypt`

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{ApiServer, MARKER, Output, Sandbox, secrets};

/// A repository whose `stage` is bound to the shared server and holds one Secret.
fn bound_repository() -> Sandbox {
    let (server, sandbox) = (ApiServer::shared(), Sandbox::new());
    let namespace = server.namespace();
    server.create_secret(&secrets::marked(&namespace, "db"));
    sandbox.write_kubeconfig(&server.kubeconfig("stage-admin"));
    sandbox.sadopt(&["init", "-e", "stage"]).success();
    sandbox.sadopt(&["capture", &format!("{namespace}/db")]).success();
    sandbox
}

#[test]
fn decrypt_quotes_every_string() {
    let sandbox = Sandbox::new();
    sandbox.sadopt(&["init", "-e", "stage"]).success();
    let secret = secrets::with(secrets::marked("app", "007"), json!({"data": {"no": "1234e567"}}));
    sandbox.sadopt_with_input(&["capture", "--from", "-", "app/007"], secret.to_string()).success();
    sandbox
        .sadopt(&["decrypt"])
        .success()
        .stdout_has(r#""007":"#)
        .stdout_has(r#""no": "1234e567""#);

    fs::remove_file(sandbox.key_file()).unwrap();
    assert_eq!(sandbox.sadopt(&["decrypt"]).code(2).stdout, "");
}

#[test]
#[ignore = "needs the real tools"]
fn the_command_gets_the_values_and_the_checked_context_and_nothing_is_left() {
    let mut sandbox = bound_repository();
    sandbox.set_env("KUBE_HOST", "https://127.0.0.1:1");
    let before = sandbox.snapshot();
    let script = r#"cat "$INFRA_SECRET_VALUES_FILE" "$TF_VAR_secret_values_file"
        echo "$KUBE_CONTEXT $KUBE_CTX [$KUBE_HOST] $KUBE_CONFIG_PATHS"; exit 7"#;
    let output =
        Output::of(&mut sandbox.sadopt_command(&["exec", "--", "sh", "-c", script])).code(7);
    assert_eq!(output.stdout.matches(&BASE64_STANDARD.encode(MARKER)).count(), 2);
    output.stdout_has(&format!(
        "stage-admin stage-admin [] {}",
        sandbox.home(".kube/config").display()
    ));
    sandbox.sadopt(&["exec", "--", "env"]).success().no_marker();
    sandbox
        .sadopt(&["exec", "--", "absent-program"])
        .code(2)
        .stderr_has("cannot run absent-program");
    crate::support::wait_until("no file is left", || sandbox.snapshot() == before);

    // The lock is not held, so the command may itself be sadopt.
    sandbox.sadopt(&["exec", "--", env!("CARGO_BIN_EXE_sadopt"), "mv", "db", "other"]).success();
}

#[test]
#[ignore = "needs the real tools"]
fn signals_reach_the_command() {
    let sandbox = bound_repository();
    let script = "trap 'exit 42' INT TERM; echo ready; while :; do sleep 0.05; done";
    for (signal, code) in [(Signal::INT, Some(42)), (Signal::TERM, Some(42)), (Signal::KILL, None)]
    {
        let mut command = sandbox.sadopt_command(&["-q", "exec", "--", "sh", "-c", script]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
    }
    sandbox.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn the_command_does_not_start_in_the_wrong_place_or_without_the_key() {
    let sandbox = bound_repository();
    sandbox.sadopt(&["init", "-e", "prod"]).success();
    let program = sandbox.write_script("program", "touch started; echo $SADOPT_ENV");
    let exec = |options: &[&str], arguments: &[&str]| {
        sandbox
            .sadopt(&[&["exec"], options, &["--", program.to_str().unwrap()], arguments].concat())
    };
    exec(&[], &["-chdir=live/stage/secrets"]).success().stdout_has("stage");
    fs::remove_file(sandbox.path("started")).unwrap();

    exec(&["-e", "prod"], &["-chdir=live/stage/secrets"]).code(2).stderr_has("a folder of stage");
    exec(&["-e", "prod"], &["--working-dir", "live/prod/../stage"])
        .code(2)
        .stderr_has("a folder of stage");
    exec(&["-e", "stage"], &["run", "--all", "apply"]).code(2).stderr_has("every environment");
    exec(&[], &[]).code(2).stderr_has("which environment");

    let other = sandbox.write("other", ApiServer::other().kubeconfig("stage-admin").to_string());
    exec(&["-e", "stage", "--kubeconfig", other.to_str().unwrap()], &[])
        .code(2)
        .stderr_has("is bound to cluster")
        .stderr_has("`stage-admin` is `environments.stage.context`");
    fs::remove_file(sandbox.key_file()).unwrap();
    exec(&["-e", "stage"], &[]).code(2).stderr_has(sandbox.recipient());
    assert!(!sandbox.path("started").exists());
}

#[test]
#[ignore = "needs the real tools"]
fn a_new_environment_is_kept_off_the_cluster_of_another_until_that_is_declared() {
    let sandbox = bound_repository();
    sandbox.sadopt(&["init", "-e", "prod", "--context", "stage-admin"]).success();
    let exec = || sandbox.sadopt(&["exec", "-e", "prod", "--", "sh", "-c", ": > started"]);
    let refusal = exec().code(2).stderr_has("this is the cluster of stage");
    assert!(!sandbox.path("started").exists());

    let setting = refusal.stderr.split('`').nth(1).unwrap();
    let line = setting.strip_prefix("environments.prod.").unwrap();
    let config = sandbox.read("sadopt.yaml");
    sandbox.write("sadopt.yaml", config.replace("  prod:\n", &format!("  prod:\n    {line}\n")));
    exec().success();
    assert!(sandbox.path("started").exists());
}
