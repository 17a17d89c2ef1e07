//! `sadopt init --unit`, and the units and folders that `init` finds.

use serde_json::json;

use crate::support::secrets::{list, marked};
use crate::support::{ApiServer, Output, Sandbox, Stack};

const INIT: &[&str] = &["init", "--env", "prod", "--unit", "envs/prod", "--yes"];

/// A root whose names are those that sadopt's own units use, with a Secret of a literal name and one
/// of a computed name.
const ROOT: &str = r#"
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
  backend "local" { path = "own.tfstate" }
}

provider "kubernetes" {
  config_path    = "~/.kube/config"
  config_context = "prod"
}

variable "secret_values_file" { default = "password.txt" }

resource "kubernetes_secret_v1" "literal" {
  metadata {
    name      = "literal"
    namespace = "NAMESPACE"
  }
  data = { password = file(var.secret_values_file) }
}

resource "kubernetes_secret_v1" "adopted" {
  for_each = toset(["computed"])
  metadata {
    name      = each.key
    namespace = "NAMESPACE"
  }
  data = { password = "generated" }
}
"#;

fn with_root(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(format!("{folder}/main.tf"), ROOT.replace("NAMESPACE", "app"));
    sandbox
}

fn capture(sandbox: &Sandbox, name: &str) -> Output {
    let dump = list(&[marked("app", name)]).to_string();
    sandbox.sadopt_with_input(
        &["capture", "-e", "prod", "--from", "-", "--include-owned", &format!("app/{name}")],
        dump,
    )
}

#[track_caller]
fn refuses(sandbox: &Sandbox, reason: &str, run: impl FnOnce() -> Output) {
    let before = sandbox.snapshot();
    run().code(2).stderr_has(reason);
    sandbox.assert_unchanged(&before);
}

#[test]
#[ignore = "needs the real tools"]
fn a_root_adopts_a_secret_and_keeps_its_own() {
    let (mut sandbox, server) = (Sandbox::with_stack(Stack::Current), ApiServer::shared());
    let namespace = server.namespace();
    sandbox.write_kubeconfig(&server.kubeconfig("prod"));
    sandbox.set_env("SADOPT_TF_PATH", Stack::Current.engine());
    let root = ROOT.replace("NAMESPACE", &namespace);
    sandbox.write("envs/prod/main.tf", &root);
    sandbox.write("envs/prod/password.txt", "from a file");
    let catch_all =
        format!("  - encrypted_regex: ^(data|stringData)$\n    age: {}\n", sandbox.recipient());
    sandbox.write(".sops.yaml", format!("creation_rules:\n{catch_all}"));
    sandbox.git(&["init", "-q"]).success();
    sandbox.terraform("envs/prod", &["init"]).success();
    sandbox.terraform("envs/prod", &["apply", "-auto-approve"]).success();
    server.create_secret(&marked(&namespace, "hand-made"));
    let live = server.secrets(&namespace);

    sandbox.sadopt(INIT).success().stdout_has("envs/prod/sadopt_module.tf");
    sandbox.sadopt(INIT).success().stdout_has("Nothing to write");
    assert_eq!(sandbox.read("envs/prod/main.tf"), root);
    assert!(sandbox.read(".sops.yaml").ends_with(&catch_all));
    assert!(!sandbox.path("envs/prod/sadopt_encryption.tf").exists());

    sandbox
        .sadopt(&["capture", "-n", &namespace, "--include-owned", "--yes"])
        .success()
        .stdout_has("the unit has it already, as kubernetes_secret_v1.literal")
        .stdout_has("owned by Terraform");
    sandbox.sadopt(&["check"]).success();
    sandbox.sadopt(&["apply", "--yes"]).success();
    assert_eq!(server.secrets(&namespace), live);
    let state = sandbox.read("envs/prod/own.tfstate");
    assert!(state.contains("module.sadopt") && state.contains("hand-made"));
    sandbox.assert_no_marker();
}

#[test]
fn the_root_may_be_the_working_folder_and_what_it_names_or_imports_is_never_captured() {
    let sandbox = with_root(".");
    let imports = r#"
import {
  to = kubernetes_secret_v1.adopted["imported"]
  id = "app/imported"
}
import {
  for_each = toset(["computed"])
  to       = kubernetes_secret_v1.adopted[each.key]
  id       = "app/${each.key}"
}
"#;
    sandbox.write("imports.tf", imports);
    let lock =
        "provider \"registry.terraform.io/hashicorp/kubernetes\" {\n  version = \"2.23.0\"\n}\n";
    sandbox.write(".terraform.lock.hcl", lock);
    sandbox
        .sadopt(&["init", "-e", "prod", "--unit", ".", "--yes"])
        .success()
        .stderr_has("provider at 2.23");
    for name in ["literal", "imported"] {
        refuses(&sandbox, "the unit has it already", || capture(&sandbox, name));
    }
    capture(&sandbox, "db").success();
    assert!(
        sandbox.read("sadopt.tf").contains(r#"module.sadopt.kubernetes_secret_v1.adopted["db"]"#)
    );
    sandbox.sadopt(&["check"]).success();
}

#[test]
fn each_environment_may_have_its_root_as_long_as_one_setting_finds_all() {
    let sandbox = with_root("envs/prod");
    for folder in ["envs/stage", "elsewhere"] {
        sandbox.write(format!("{folder}/main.tf"), ROOT);
    }
    let catch_all = format!("  - age: {}\n", sandbox.recipient());
    sandbox.write(".sops.yaml", format!("creation_rules:\n{catch_all}"));
    sandbox.sadopt(INIT).success();
    let rules = sandbox.read(".sops.yaml");
    assert!(rules.contains("^secret_values$") && rules.ends_with(&catch_all), "{rules}");
    let stage = |folder| sandbox.sadopt(&["init", "-e", "stage", "--unit", folder, "--yes"]);
    refuses(&sandbox, "the unit of prod is envs/prod", || stage("elsewhere"));
    stage("envs/stage/").success();
    assert!(sandbox.read("envs/stage/sadopt_module.tf").contains("\"stage\""));
    sandbox.sadopt(&["check"]).success();
}

#[test]
fn a_folder_that_cannot_take_the_module_is_refused() {
    let flux = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"});
    for (file, text, reason) in [
        ("envs/prod/more.tf", "module \"sadopt\" {}\n".to_owned(), "has a module.sadopt already"),
        ("envs/prod/sadopt_module.tf", String::new(), "has a sadopt_module.tf already"),
        ("envs/prod/terragrunt.hcl", String::new(), "is a Terragrunt unit"),
        ("envs/prod/sadopt.tf", String::new(), "`sadopt migrate module` moves them"),
        ("infrastructure.yaml", flux.to_string(), "is a Kubernetes manifest"),
    ] {
        let sandbox = with_root("envs/prod");
        sandbox.write(file, text);
        refuses(&sandbox, reason, || sandbox.sadopt(INIT));
    }
    let sandbox = with_root("../home");
    refuses(&sandbox, "holds no Terraform files", || sandbox.sadopt(INIT));
    refuses(&sandbox, "is outside", || {
        sandbox.sadopt(&["init", "-e", "prod", "--unit", "../home"])
    });
}

#[test]
fn a_unit_that_does_not_read_the_inventory_is_named_at_once() {
    let sandbox = with_root("live/prod/secrets");
    let reason = "the Secrets of live/prod/secrets do not come from infrastructure.yaml";
    refuses(&sandbox, reason, || sandbox.sadopt(&["init", "-e", "prod", "--yes"]));

    sandbox.write("infrastructure.yaml", "environments: {prod: {secrets: []}}\n");
    sandbox.write(".sops.yaml", format!("creation_rules: [{{age: {}}}]\n", sandbox.recipient()));
    refuses(&sandbox, reason, || capture(&sandbox, "db"));
    sandbox.sadopt(&["check"]).code(1).stdout_has(reason);

    sandbox.write("live/prod/secrets/remote.tf", "module \"m\" {\n  source = \"a/b/c\"\n}\n");
    sandbox.sadopt(&["init", "--dry-run"]).success().stderr_has("cannot tell whether");
    sandbox.sadopt(&["init", "--unit", "live/prod/secrets", "--yes"]).success();
    capture(&sandbox, "db").success();
    sandbox.sadopt(&["check"]).success();
}

#[test]
fn a_stack_is_named_as_the_reason_that_there_is_no_unit() {
    let sandbox = Sandbox::new();
    sandbox.write("infrastructure.yaml", "environments: {prod: {secrets: []}}\n");
    sandbox.write(".sops.yaml", format!("creation_rules: [{{age: {}}}]\n", sandbox.recipient()));
    sandbox.write("live/prod/terragrunt.stack.hcl", "");
    sandbox.write("live/prod/.terragrunt-stack/secrets/terragrunt.hcl", "");
    for settings in ["", "unit: live/{env}", "unit: live/{env}/.terragrunt-stack/secrets"] {
        sandbox.write("sadopt.yaml", settings);
        refuses(&sandbox, "live/prod/terragrunt.stack.hcl generates", || capture(&sandbox, "db"));
    }
}

#[test]
#[ignore = "needs the real tools"]
fn the_only_folder_of_sadopts_is_found_from_the_top_of_the_work_tree() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "-q"]).success();
    sandbox.write("clusters/prod/infrastructure.yaml", "kind: Kustomization\n");
    let init = |folder: &str| {
        sandbox.write(format!("{folder}/README"), "");
        sandbox.sadopt(&["-C", folder, "init", "-e", "prod", "--yes"]).success();
    };
    sandbox.sadopt(&["check"]).code(2).stderr_has("found no sadopt.yaml");
    init("terraform");
    capture(&sandbox, "db").success().stdout_has("terraform/infrastructure.yaml");
    sandbox.sadopt(&["init"]).success().stdout_has("Nothing to write");

    init("second");
    refuses(&sandbox, "second, terraform", || sandbox.sadopt(&["init", "-e", "prod", "--yes"]));
}
