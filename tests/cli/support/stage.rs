//! A repository that `sadopt init` made, with one environment that sadopt applies.

use std::fs;
use std::ops::{Deref, DerefMut};

use base64::prelude::*;
use serde_json::{Value, json};

use super::team::UNIT;
use super::{ApiServer, HttpBackend, Output, Sandbox, Stack, secrets};

pub struct Stage {
    sandbox: Sandbox,
    pub namespace: String,
    stack: Stack,
}

impl Stage {
    /// With sadopt's module, a local state, and a unit that is not initialised.
    pub fn new(stack: Stack) -> Self {
        Self::with_init(stack, &[])
    }

    /// Likewise, with more `options` for `init`.
    pub fn with_init(stack: Stack, options: &[&str]) -> Self {
        let (mut sandbox, server) = (Sandbox::with_stack(stack), ApiServer::shared());
        sandbox.write_kubeconfig(&server.kubeconfig("stage"));
        sandbox.set_env("SADOPT_TF_PATH", stack.engine());
        sandbox.git(&["init", "-q", "-b", "main"]).success();
        sandbox.sadopt(&[&["init", "--env", "stage", "--yes"], options].concat()).success();
        Self { sandbox, namespace: server.namespace(), stack }
    }

    /// With a hand-written root module that has no guards. `key` is the `for_each` key of `secret`,
    /// and `body` goes into the resource.
    pub fn with_own_module(stack: Stack, key: &str, body: &str) -> Self {
        let stage = Self::new(stack);
        fs::remove_dir_all(stage.path("modules")).unwrap();
        stage.write("sadopt.yaml", "");
        stage.write(
            format!("{UNIT}/main.tf"),
            OWN_MODULE.replace("@KEY@", key).replace("@BODY@", body),
        );
        stage
    }

    /// Keeps the state on a new backend, under the name `stage`.
    pub fn use_http_backend(&self) -> HttpBackend {
        let backend = HttpBackend::start();
        self.write(format!("{UNIT}/backend.tf"), backend.hcl("stage"));
        backend
    }

    /// With the unit run by the engine of `stack` from now on.
    pub fn switched_to(mut self, stack: Stack) -> Self {
        self.set_env("SADOPT_TF_PATH", stack.engine());
        Self { stack, ..self }
    }

    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// Creates a live Secret whose `password` is the marker and whose `user` is `admin`.
    pub fn create(&self, name: &str) -> Value {
        let user = json!({"stringData": {"user": "admin"}});
        ApiServer::shared()
            .create_secret(&secrets::with(secrets::marked(&self.namespace, name), user))
    }

    /// Creates, captures and applies such Secrets.
    pub fn adopt(&self, names: &[&str]) {
        names.iter().for_each(|name| drop(self.create(name)));
        self.sadopt(&["capture", "-n", &self.namespace, "--yes"]).success();
        self.apply(&[]).success();
    }

    pub fn apply(&self, args: &[&str]) -> Output {
        self.sadopt(&[&["apply", "--yes"], args].concat())
    }

    /// Runs Terraform in the unit, under `sadopt exec` with `options`.
    pub fn exec(&self, options: &[&str], args: &[&str]) -> Output {
        let (engine, chdir) = (self.stack.engine(), format!("-chdir={UNIT}"));
        self.sadopt(&[&["exec"], options, &["--", engine.to_str().unwrap(), &chdir], args].concat())
    }

    pub fn set(&self, name: &str, key: &str, value: &str) {
        self.sadopt_with_input(&["set", &self.reference(name), key, "--yes"], value).success();
    }

    pub fn rotate(&self, name: &str, key: &str, value: impl AsRef<[u8]>) {
        ApiServer::shared().set_value(&self.namespace, name, key, value);
    }

    pub fn live(&self, name: &str) -> Option<Value> {
        ApiServer::shared().secret(&self.namespace, name)
    }

    #[track_caller]
    pub fn value(&self, name: &str, key: &str) -> String {
        let encoded = self.live(name).unwrap()["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    }

    /// Runs sadopt, and kills it just `before` or `after` the engine first runs `subcommand`.
    #[track_caller]
    pub fn kill(&self, moment: &str, subcommand: &str, args: &[&str]) {
        let engine = self.stack.engine();
        let kill = format!("case \"$*\" in '{subcommand} '*) kill -9 $PPID; exit;; esac");
        let run = format!("{} \"$@\"", engine.display());
        let body = if moment == "before" {
            format!("{kill}\n{run}")
        } else {
            format!("{run} || exit\n{kill}")
        };
        let wrapper = self.write_script(self.home(engine.file_name().unwrap()), &body);
        let output =
            self.sadopt(&[args, &["--yes", "--tf-path", wrapper.to_str().unwrap()]].concat());
        assert_eq!(output.status, None, "{moment} {subcommand}:\n{output}");
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]).success();
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change Secrets"]).success();
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in {path}:\n{text}");
        fs::write(self.path(path), text.replacen(old, new, 1)).unwrap();
    }

    /// The text of every backup that `command` made, as the sops CLI decrypts it.
    pub fn backups_of(&self, command: &str) -> Vec<String> {
        let files =
            fs::read_dir(self.path(".sadopt/backups")).unwrap().map(|file| file.unwrap().path());
        let files =
            files.filter(|path| path.to_str().unwrap().ends_with(&format!("{command}.yaml")));
        files.map(|path| self.sops(&["decrypt", path.to_str().unwrap()]).success().stdout).collect()
    }

    /// Asserts that `run` exits with `code`, says `reason`, and changes neither a Secret nor the
    /// local state.
    #[track_caller]
    pub fn stops(&self, code: i32, reason: &str, run: impl FnOnce() -> Output) -> Output {
        let all = || {
            let state = fs::read(self.path(UNIT).join("terraform.tfstate")).ok();
            (ApiServer::shared().secrets(&self.namespace), state)
        };
        let before = all();
        let output = run().code(code).no_marker();
        assert!(output.to_string().contains(reason), "no {reason:?} in:\n{output}");
        assert!(all() == before, "something changed:\n{output}");
        output
    }
}

const OWN_MODULE: &str = r#"
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "secret_values_file" {}

provider "kubernetes" {}

locals {
  secrets = yamldecode(file("../../../infrastructure.yaml")).environments.stage.secrets
  values  = try(yamldecode(file(var.secret_values_file)).environments.stage.secret_values, {})
}

resource "kubernetes_secret_v1" "own" {
  for_each = { for secret in local.secrets : @KEY@ => secret }

  metadata {
    name        = each.value.name
    namespace   = each.value.namespace
    annotations = try(each.value.annotations, null)
  }

  wait_for_service_account_token = false
  @BODY@
}
"#;

/// The usual body of such a module's resource.
pub const DECODED_DATA: &str =
    "data = { for key, value in local.values[each.value.name] : key => base64decode(value) }";

impl Deref for Stage {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
