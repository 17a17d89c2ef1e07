//! A team's own repository, with a module that sadopt did not write.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use serde_json::{Value, json};

use super::{ApiServer, Output, Sandbox, Stack, secrets};

/// The stage environment's unit.
pub const UNIT: &str = "live/stage/secrets";
/// The generated blocks of that unit.
pub const BLOCKS: &str = "live/stage/secrets/sadopt.tf";
/// The inventory.
pub const INVENTORY: &str = "infrastructure.yaml";
/// The values file.
pub const VALUES: &str = "infrastructure-secrets.yaml";

/// `tests/fixtures/team-repository` in a sandbox, with stage selected.
pub struct Team {
    sandbox: Sandbox,
    /// What stands for the namespace `proc`.
    pub namespace: String,
}

impl Team {
    /// With no cluster, and no need of the real tools.
    pub fn offline() -> Self {
        Self::new(Sandbox::new(), "proc".to_owned())
    }

    /// With a namespace of its own on the shared server, which is the context `stage`.
    pub fn online(stack: Stack) -> Self {
        let server = ApiServer::shared();
        let mut team = Self::new(Sandbox::with_stack(stack), server.namespace());
        team.write_kubeconfig(&server.kubeconfig("stage"));
        team.set_env("KUBE_CONTEXT", "stage");
        team
    }

    fn new(mut sandbox: Sandbox, namespace: String) -> Self {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/team-repository");
        let mut folders = vec![fixture.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let text = fs::read_to_string(&path).unwrap();
                    let text = text.replace("namespace: proc", &format!("namespace: {namespace}"));
                    sandbox.write(path.strip_prefix(&fixture).unwrap(), text);
                }
            }
        }
        sandbox.write(".sops.yaml", format!("creation_rules:\n  - age: {}\n", sandbox.recipient()));
        sandbox.set_env("SADOPT_ENV", "stage");
        Self { sandbox, namespace }
    }

    /// `name` in this team's namespace, as `namespace/name`.
    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// Creates a live Secret whose `password` is the marker, with `extra` laid over it.
    pub fn create(&self, name: &str, extra: Value) -> Value {
        ApiServer::shared()
            .create_secret(&secrets::with(secrets::marked(&self.namespace, name), extra))
    }

    /// Creates such a Secret and captures it.
    pub fn adopt(&self, name: &str) -> Value {
        let created = self.create(name, json!({}));
        self.sadopt(&["capture", &self.reference(name)]).success();
        created
    }

    /// The live Secret.
    pub fn live(&self, name: &str) -> Option<Value> {
        ApiServer::shared().secret(&self.namespace, name)
    }

    /// Changes one live value.
    pub fn rotate(&self, name: &str, key: &str, value: impl AsRef<[u8]>) {
        ApiServer::shared().set_value(&self.namespace, name, key, value);
    }

    /// Runs a command that reads `secrets` as a dump on standard input.
    pub fn with_dump(&self, args: &[&str], secrets: &[Value]) -> Output {
        self.sadopt_with_input(
            &[args, &["--from", "-"]].concat(),
            secrets::list(secrets).to_string(),
        )
    }

    /// Replaces the first `old` in a file.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in {path}:\n{text}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// Writes one kubeconfig with the contexts of all `configs`. The first is the current one.
    pub fn write_contexts(&self, configs: &[Value]) {
        let mut merged = json!({"apiVersion": "v1", "kind": "Config", "current-context": configs[0]["contexts"][0]["name"]});
        for part in ["clusters", "users", "contexts"] {
            merged[part] = configs.iter().map(|config| config[part][0].clone()).collect();
        }
        self.write_kubeconfig(&merged);
    }

    /// Adds lines to `sadopt.yaml`.
    pub fn configure(&self, lines: &str) {
        let old = fs::read_to_string(self.path("sadopt.yaml")).unwrap_or_default();
        self.write("sadopt.yaml", format!("{old}{lines}\n"));
    }

    /// A whole file, as the sops CLI decrypts it.
    #[track_caller]
    pub fn decrypted(&self, path: &str) -> Value {
        self.sops(&["decrypt", "--output-type", "json", path]).success().json()
    }

    /// Stage's values, as the sops CLI decrypts them.
    #[track_caller]
    pub fn stored(&self) -> Value {
        self.decrypted(VALUES)["environments"]["stage"]["secret_values"].take()
    }

    /// Asserts that sadopt exits with 2, says `reason`, and changes no file.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], reason: &str) -> Output {
        let before = self.snapshot();
        let output = self.sadopt(args).code(2).stderr_has(reason).no_marker();
        self.assert_unchanged(&before);
        output
    }

    /// Turns the Terragrunt unit into a plain root module, which plans faster.
    pub fn use_plain_unit(&self) {
        fs::remove_file(self.path(UNIT).join("terragrunt.hcl")).unwrap();
        self.write(Path::new(UNIT).join("main.tf"), PLAIN_UNIT);
        self.terraform(UNIT, &["init"]).success();
    }

    /// Hands the plain unit these values, as a CI job does after decrypting.
    pub fn hand_over(&self, values: &Value) {
        self.write(self.home("values.json"), values.to_string());
    }

    /// Plans the plain unit with the values last handed over, and returns the plan's JSON.
    pub fn plan_json(&self) -> String {
        self.terraform(UNIT, &["plan", "-out=plan.tfstate.bin"]).success();
        self.terraform(UNIT, &["show", "-json", "plan.tfstate.bin"]).success().stdout
    }

    /// Applies the plain unit with the stored values.
    pub fn apply(&self) -> Output {
        self.hand_over(&self.stored());
        self.terraform(UNIT, &["apply", "-auto-approve"])
    }
}

const PLAIN_UNIT: &str = r#"
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

provider "kubernetes" {
  config_path    = "~/.kube/config"
  config_context = "stage"
}

module "secrets" {
  source        = "../../../modules/k8s-secret"
  secrets       = yamldecode(file("../../../infrastructure.yaml")).environments.stage.secrets
  secret_values = jsondecode(file(pathexpand("~/values.json")))
}
"#;

impl Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Team {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
