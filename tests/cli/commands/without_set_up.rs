//! Repositories of the shapes that people have, before and after `init --unit`.

use std::fs;

use serde_json::json;

use crate::support::secrets::{marked, with};
use crate::support::{ApiServer, MARKER, Person, Sandbox, Stack};

const PROVIDER: &str = r#"
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}
provider "kubernetes" {}
"#;

/// A git repository with one Terraform root, whose Secrets `db` and `web` are applied.
struct Ordinary {
    sandbox: Sandbox,
    namespace: String,
    root: &'static str,
}

impl Ordinary {
    /// `files` are encrypted with sops. `resources` read them through `clear/`, which git ignores and
    /// a pipeline's first step fills.
    fn new(
        stack: Stack,
        root: &'static str,
        rule: &str,
        files: &[(&str, String)],
        resources: &str,
    ) -> Self {
        let (mut sandbox, server) = (Sandbox::with_stack(stack), ApiServer::shared());
        let (namespace, kubeconfig) =
            (server.namespace(), sandbox.write_kubeconfig(&server.kubeconfig("stage")));
        sandbox.set_env("KUBE_CONFIG_PATH", kubeconfig);
        sandbox.set_env("SADOPT_TF_PATH", stack.engine());
        sandbox.write(
            ".sops.yaml",
            format!("creation_rules:\n  - {rule}\n    age: {}\n", sandbox.recipient()),
        );
        sandbox.write(".gitignore", "clear/\n.terraform*\n*.tfstate*\n");
        sandbox.write(
            format!("{root}/main.tf"),
            format!("{PROVIDER}{}", resources.replace("NAMESPACE", &namespace)),
        );
        for (path, text) in files {
            sandbox.write(path, text);
            sandbox.sops(&["encrypt", "--in-place", path]).success();
            sandbox.write(format!("clear/{path}"), text);
        }
        sandbox.git(&["init", "-q"]).success();
        sandbox.git(&["add", "--all"]).success();
        sandbox.git(&["commit", "-qm", "Describe the cluster"]).success();
        let repository = Self { sandbox, namespace, root };
        repository.sadopt(&["apply", "--yes"]).success();
        repository
    }

    fn sadopt(&self, args: &[&str]) -> crate::support::Output {
        self.sandbox.sadopt(&[&["-C", self.root], args].concat()).no_marker()
    }

    fn live(&self) -> Vec<serde_json::Value> {
        ApiServer::shared().secrets(&self.namespace)
    }

    /// The plan that `harm` leads to is stopped for `reason`.
    fn stops(&self, reason: &str, harm: impl FnOnce()) {
        harm();
        let before = self.live();
        self.sadopt(&["apply", "--yes"]).code(1).stdout_has(reason);
        assert_eq!(self.live(), before);
    }

    /// Adopts a hand-made Secret into the root, and changes nothing that was there.
    fn adopts(&self) {
        let Self { sandbox, namespace, root } = self;
        assert_eq!(sandbox.git(&["status", "--porcelain"]).success().stdout, "");
        ApiServer::shared().create_secret(&marked(namespace, "by-hand"));
        let before = self.live();
        self.sadopt(&["capture", "-n", namespace, "--yes"])
            .code(2)
            .stderr_has("`sadopt init --unit . --env NAME`");
        sandbox.sadopt(&["init", "--unit", root, "--env", "stage", "--yes"]).success();
        self.sadopt(&["capture", "-n", namespace, "--yes"]).success();
        let report = self.sadopt(&["apply", "--yes", "-o", "json"]).success().json();
        assert_eq!(
            (&report["secrets"][0]["secret"], &report["unchanged_secrets"]),
            (&json!(format!("{namespace}/by-hand")), &json!(2))
        );
        assert_eq!(self.live(), before);
        // Only these two files change, and only by new lines.
        let changes = sandbox.git(&["diff", "--numstat"]).success().stdout;
        let changes = Vec::from_iter(changes.lines().map(|line| line.split_once('\t').unwrap().1));
        assert_eq!(changes, ["0\t.gitignore", "0\t.sops.yaml"]);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_resource_for_each_secret_with_a_flat_sops_file() {
    let resource = |name: &str| {
        format!(
            "resource \"kubernetes_secret_v1\" \"{name}\" {{\n  metadata {{\n    name = \"{name}\"\n    namespace = \"NAMESPACE\"\n  }}\n  data = {{ password = local.values.{name}_password }}\n}}\n"
        )
    };
    let resources = format!(
        "locals {{\n  values = yamldecode(file(\"clear/secrets.yaml\"))\n}}\n{}{}",
        resource("db"),
        resource("web")
    );
    let files = [("secrets.yaml", format!("db_password: {MARKER}\nweb_password: other\n"))];
    let repository =
        Ordinary::new(Stack::Legacy, ".", "path_regex: ^secrets\\.yaml$", &files, &resources);
    let (server, namespace) = (ApiServer::shared(), &repository.namespace);
    let db = format!("{namespace}/db");
    repository
        .sadopt(&["scan", "-n", namespace])
        .success()
        .stdout_has("at `kubernetes_secret_v1.db`");

    repository.stops("undoes a change made in the cluster to `password`", || {
        server.set_value(namespace, "db", "password", "rotated")
    });
    let difference =
        repository.sadopt(&["diff", "-o", "json"]).code(1).json()["secrets"][0]["differences"][0]
            .take();
    assert_eq!(
        (&difference["key"], &difference["changed_in"]),
        (&json!("password"), &json!("cluster"))
    );
    let report =
        repository.sadopt(&["apply", &db, "--allow", &db, "--yes", "-o", "json"]).success().json();
    assert_eq!(report["written"], json!([db]));
    assert!(
        repository
            .sandbox
            .sops(&["decrypt", report["backups"][0].as_str().unwrap()])
            .success()
            .stdout
            .contains("cm90YXRlZA==")
    );

    let other = repository.sandbox.write(
        repository.sandbox.home("other"),
        ApiServer::other().kubeconfig("other").to_string(),
    );
    for command in ["diff", "plan"] {
        repository
            .sadopt(&[command, "--kubeconfig", other.to_str().unwrap()])
            .code(2)
            .stderr_has("the state describes another cluster");
    }
    repository.adopts();
}

#[test]
#[ignore = "needs the real tools"]
fn a_sops_file_for_each_secret_under_for_each() {
    let resources = r#"
resource "kubernetes_secret_v1" "app" {
  for_each = fileset("../clear/infra/secrets", "*.yaml")
  metadata {
    name      = trimsuffix(each.key, ".yaml")
    namespace = "NAMESPACE"
  }
  data = yamldecode(file("../clear/infra/secrets/${each.key}"))
}
"#;
    let files = ["infra/secrets/db.yaml", "infra/secrets/web.yaml"]
        .map(|path| (path, format!("password: {MARKER}\n")));
    let repository = Ordinary::new(Stack::Tofu, "infra", "path_regex: secrets/", &files, resources);
    let (sandbox, clear) = (&repository.sandbox, "clear/infra/secrets/web.yaml");
    repository.stops("keep its resource", || fs::remove_file(sandbox.path(clear)).unwrap());
    sandbox.write(clear, &files[1].1);
    repository.adopts();
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_beside_flux_manifests_with_a_catch_all_rule() {
    let resources = r#"
resource "kubernetes_secret_v1" "flux" {
  for_each = toset(["db", "web"])
  metadata {
    name      = each.key
    namespace = "NAMESPACE"
  }
  data = yamldecode(file("../clear/clusters/stage/app.yaml")).stringData
}
"#;
    let manifest = format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: app\nstringData:\n  token: {MARKER}\n"
    );
    let repository = Ordinary::new(
        Stack::Current,
        "terraform",
        "encrypted_regex: ^(data|stringData)$",
        &[("clusters/stage/app.yaml", manifest.clone())],
        resources,
    );
    let (sandbox, namespace) = (&repository.sandbox, &repository.namespace);
    let label = |change| {
        drop(
            sandbox
                .kubectl(&["--context=stage", "-n", namespace, "label", "secret", "db", change])
                .success(),
        )
    };
    repository.stops("drops the live labels or annotations `team`", || label("team=a"));
    label("team-");
    repository.sadopt(&["backup", "-n", namespace]).success();
    assert!(!crate::support::holds_marker(sandbox.read("terraform/backup.yaml").as_bytes()));
    repository.adopts();

    sandbox.write("clusters/stage/later.yaml", manifest);
    let encrypted = sandbox.sops(&["encrypt", "clusters/stage/later.yaml"]).success().no_marker();
    encrypted.stdout_has("name: app");
}

#[test]
#[ignore = "needs the real tools"]
fn an_empty_folder_and_a_context_are_enough_to_scan_back_up_and_roll_back() {
    let (sandbox, server) = (Sandbox::with_stack(Stack::Current), ApiServer::shared());
    let namespace = server.namespace();
    let original = server.create_secret(&marked(&namespace, "db"));
    sandbox.write_kubeconfig(&server.kubeconfig("stage"));
    fs::remove_file(sandbox.key_file()).unwrap();
    server.create_secret(&with(
        marked(&namespace, "state"),
        json!({"metadata": {"labels": {"tfstate": "true"}}}),
    ));
    sandbox.write(
        "infrastructure.yaml",
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n",
    );
    let before = sandbox.snapshot();
    sandbox.sadopt(&["scan", "-n", &namespace]).success().stdout_has("adoptable");
    sandbox.sadopt(&["backup", "-n", &namespace, "--dry-run"]).success();
    sandbox.sadopt(&["plan"]).code(2).stderr_has("no Terraform files");
    sandbox.sadopt(&["set", "db", "k", "--generate"]).code(2).stderr_has("`sadopt init`");
    sandbox.assert_unchanged(&before);

    sandbox.sadopt(&["backup", "-n", &namespace]).success().stderr_has("a new age key");
    server.set_value(&namespace, "db", "password", "changed");
    server.set_value(&namespace, "state", "password", "later");
    let state = server.secret(&namespace, "state");
    let other =
        sandbox.write(sandbox.home("other"), ApiServer::other().kubeconfig("other").to_string());
    sandbox
        .sadopt(&["rollback", "backup.yaml", "--yes", "--kubeconfig", other.to_str().unwrap()])
        .code(2)
        .stderr_has("the backup is of cluster");
    sandbox.sadopt(&["rollback", "backup.yaml", "--yes"]).success();
    assert_eq!(server.secret(&namespace, "db").unwrap()["data"], original["data"]);

    assert_eq!(server.secret(&namespace, "state"), state);

    let team = Person::new();
    sandbox.write(".sops.yaml", format!("creation_rules:\n  - age: {}\n", team.recipient));
    sandbox.sadopt(&["backup", "-n", &namespace]).success().stderr_has("you hold none of its keys");
    assert!(team.can_read(&sandbox, "backup.yaml"));
    sandbox.assert_no_marker();
}
