//! `sadopt init`

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{MARKER, Sandbox, Terminal, secrets};

const INIT: &[&str] = &["init", "--env", "stage", "--yes"];

/// Adopts a Secret that only sadopt's own module can hold, which shows that all parts fit.
fn capture(sandbox: &Sandbox, env: &str) {
    let secret =
        secrets::secret("app", "db", &[("pw_unencrypted", [MARKER.as_bytes(), b"\xff"].concat())]);
    sandbox
        .sadopt_with_input(&["capture", "-e", env, "--from", "-", "app/db"], secret.to_string())
        .success();
    sandbox.assert_no_marker();
}

#[test]
fn makes_a_working_repository_and_a_repeat_writes_nothing() {
    let sandbox = Sandbox::new();
    let empty = sandbox.snapshot();
    sandbox.sadopt(&["init", "--env", "stage", "--dry-run"]).success().stdout_has("Would write");
    sandbox.sadopt(&["init"]).code(2).stderr_has("pass --env");
    sandbox.assert_unchanged(&empty);

    sandbox.sadopt(INIT).success().stdout_has("live/stage/secrets/main.tf");
    assert!(sandbox.read(".sops.yaml").contains(sandbox.recipient()));
    capture(&sandbox, "stage");
    assert!(
        sandbox
            .read("live/stage/secrets/sadopt.tf")
            .contains(r#"module.secrets.kubernetes_secret_v1.adopted["db"]"#)
    );

    let before = sandbox.snapshot();
    sandbox.sadopt(INIT).success().stdout_has("Nothing to write");
    sandbox.sadopt(&["-C", "live/stage", "init"]).success().stdout_has("Nothing to write");
    sandbox.assert_unchanged(&before);
}

#[test]
#[ignore = "needs the real tools"]
fn makes_a_private_key_where_sops_finds_it() {
    let sandbox = Sandbox::new();
    fs::remove_dir_all(sandbox.home(".config")).unwrap();
    let output = sandbox.sadopt(INIT).success().stderr_has("keep a copy somewhere safe");
    assert!(!output.to_string().contains("AGE-SECRET-KEY"));
    assert_eq!(fs::metadata(sandbox.key_file()).unwrap().permissions().mode() & 0o777, 0o600);
    let values = sandbox.sops(&["decrypt", "--output-type", "json", "infrastructure-secrets.yaml"]);
    assert_eq!(values.success().json(), json!({"environments": {"stage": {"secret_values": {}}}}));
}

#[test]
fn takes_the_key_that_sops_would_and_never_replaces_one() {
    let (mut sandbox, colleague) = (Sandbox::new(), Sandbox::new());
    sandbox.set_env("SOPS_AGE_KEY", colleague.read(colleague.key_file()));
    sandbox.sadopt(INIT).success();
    assert!(sandbox.read(".sops.yaml").contains(colleague.recipient()));

    let sandbox = Sandbox::new();
    sandbox.write(sandbox.key_file(), "damaged\n");
    let before = sandbox.snapshot();
    sandbox.sadopt(INIT).code(2).stderr_has("keys.txt: line 1").stderr_has("--age");
    sandbox.sadopt(&["init", "-e", "stage", "--age", "age1nonsense"]).code(2);
    sandbox.assert_unchanged(&before);
    sandbox.sadopt(&["init", "-e", "stage", "--age", colleague.recipient()]).success();
}

#[test]
fn a_second_environment_follows_the_first_and_needs_no_key() {
    let sandbox = Sandbox::new();
    sandbox.sadopt(&["init", "-e", "stage", "--terragrunt"]).success();
    let key = sandbox.read(sandbox.key_file());
    fs::remove_file(sandbox.key_file()).unwrap();
    let plan =
        sandbox.sadopt(&["init", "-e", "007", "--context", "no", "-o", "json"]).success().json();
    assert_eq!(
        plan["files"],
        json!(["live/007/secrets/terragrunt.hcl", "infrastructure.yaml", "sadopt.yaml"])
    );
    assert!(sandbox.read("sadopt.yaml").contains(r#"context: "no""#));

    sandbox.write(sandbox.key_file(), key);
    capture(&sandbox, "007");
}

#[test]
fn files_that_are_there_only_gain_what_they_lack() {
    let sandbox = Sandbox::new();
    let files = [
        (".gitignore", "# наше\r\n**/.terraform\r\n*.log"),
        (".sops.yaml", "creation_rules:\n- path_regex: other\\.yaml # theirs\n  pgp: ABCD\n"),
        ("infrastructure.yaml", "environments:\n    prod: {buckets: []}  # наше\n"),
    ];
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.git(&["init", "-q"]).success();
    sandbox.sadopt(INIT).success();
    for (path, text) in files {
        assert!(sandbox.read(path).starts_with(text), "{}", sandbox.read(path));
    }
    let ignores = sandbox.read(".gitignore");
    assert!(
        ignores.contains("*.log\r\n.sadopt/\r\n") && ignores.matches(".terraform").count() == 1
    );
    capture(&sandbox, "stage");
}

#[test]
fn a_rule_that_would_leave_values_in_clear_gets_another_above_it() {
    let sandbox = Sandbox::new();
    let rule =
        json!({"creation_rules": [{"encrypted_regex": "^data$", "age": sandbox.recipient()}]});
    sandbox.write(".sops.yaml", rule.to_string());
    sandbox.sadopt(INIT).success();
    let rules: serde_json::Value = serde_json::from_str(&sandbox.read(".sops.yaml")).unwrap();
    assert_eq!(rules["creation_rules"][0]["encrypted_regex"], "^secret_values$");
    assert_eq!(rules["creation_rules"][1], rule["creation_rules"][0]);
}

#[test]
fn a_module_of_the_users_own_is_kept_and_not_taken_for_sadopts() {
    let sandbox = Sandbox::new();
    let theirs = "resource \"kubernetes_secret\" \"this\" {\n  for_each = var.secrets\n}\n";
    let calling = |module| format!("terraform {{\n  source = \"../../../modules/{module}\"\n}}\n");
    sandbox.write("infrastructure.yaml", "environments:\n  stage: {}\n");
    sandbox.write("modules/k8s-secret/main.tf", theirs);
    sandbox.write("live/stage/secrets/terragrunt.hcl", calling("k8s-secret"));

    sandbox
        .sadopt(&["init", "-e", "prod"])
        .success()
        .stderr_has("copy live/stage/secrets to live/prod/secrets");
    sandbox
        .sadopt(&["init", "--module"])
        .success()
        .stdout_has("modules/sadopt-k8s-secret")
        .stderr_has("would destroy");
    assert_eq!(sandbox.read("modules/k8s-secret/main.tf"), theirs);
    assert!(!sandbox.path("sadopt.yaml").exists());

    sandbox.write("live/stage/secrets/terragrunt.hcl", calling("sadopt-k8s-secret"));
    sandbox.sadopt(&["init", "--module"]).success().stdout_has("sadopt.yaml");
    capture(&sandbox, "stage");
}

#[test]
fn asks_on_a_terminal() {
    let mut sandbox = Sandbox::new();
    // With a Terraform at hand, there would be one more question.
    sandbox.set_env("SADOPT_TF_PATH", "absent");
    sandbox.write_kubeconfig(
        &json!({"contexts": [{"name": "east"}, {"name": "west"}], "current-context": "east"}),
    );
    let answer = |last: &str| {
        let mut terminal = Terminal::start(&sandbox.sadopt_command(&["init"]), 100);
        terminal.expect("Environment").send("a/b\n").expect("cannot name an environment");
        terminal.expect("Environment").send("qa\n");
        terminal
            .expect("What runs the unit?")
            .expect("Terragrunt")
            .send(Terminal::DOWN)
            .send(Terminal::DOWN)
            .send("\n");
        terminal
            .expect("Which context is qa?")
            .expect("west")
            .send(Terminal::DOWN)
            .send(Terminal::DOWN)
            .send("\n");
        terminal
            .expect("live/qa/secrets/terragrunt.hcl")
            .expect("Write these files?")
            .send(last)
            .finish()
    };
    let before = sandbox.snapshot();
    answer("n\n").code(2).stdout_has("nothing was changed");
    sandbox.assert_unchanged(&before);
    answer("y\n").success();
    assert!(sandbox.read("sadopt.yaml").contains("context: west"));

    let mut unasked = Terminal::start(&sandbox.sadopt_command(INIT), 100);
    unasked.finish().success().stdout_has("Wrote");
}

#[test]
fn rules_further_up_stay_in_force_and_a_key_in_the_repository_is_ignored() {
    let mut sandbox = Sandbox::new();
    fs::remove_file(sandbox.key_file()).unwrap();
    sandbox.set_env("SOPS_AGE_KEY_FILE", sandbox.path("infra/age.key"));
    sandbox.write(
        ".sops.yaml",
        format!("creation_rules:\n  - path_regex: other\n    age: {}\n", sandbox.recipient()),
    );
    sandbox.write("infra/README", "");
    sandbox.sadopt(&["-C", "infra", "init", "-e", "stage", "--yes"]).success();
    assert!(
        !sandbox.path("infra/.sops.yaml").exists()
            && sandbox.read(".sops.yaml").contains("infra/infrastructure")
    );
    sandbox.git(&["init", "-q"]).success();
    sandbox.git(&["check-ignore", "infra/age.key"]).success();
}

#[test]
fn a_context_that_is_unknown_or_not_recorded_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write_kubeconfig(&json!({"contexts": [{"name": "stage-admin"}]}));
    let init = |context| sandbox.sadopt(&[INIT, &["--context", context]].concat()).success();
    init("stage-admn").stderr_has("the kubeconfig has no context `stage-admn`");
    init("stage-admin").stderr_has("stage keeps its context `stage-admn`");
    assert!(sandbox.read("sadopt.yaml").contains("stage-admn"));
}
