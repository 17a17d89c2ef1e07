//! The first user's repository and cluster before sadopt, on Terraform 1.5.7 and Terragrunt.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use serde_json::{Value, json};

use super::{ApiServer, HttpBackend, MARKER, Output, Sandbox, Stack, secrets, tools};

/// sadopt's root within the git repository.
pub const ROOT: &str = "terraform";
/// The units that the `secrets` unit needs. None of them needs another.
const DEPENDENCIES: [&str; 5] = ["namespace", "s3", "database", "kafka-topics", "rabbitmq"];

/// Where the units keep their states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// In files under `terraform/.state`.
    Local,
    /// On [`Replica::http`], under names such as `stage/secrets`.
    Http,
}

/// `tests/fixtures/team-replica` in a sandbox, with all committed. Its cluster is the context
/// `stage`, and has 35 hand-made Secrets, five Deployments and an Ingress.
pub struct Replica {
    sandbox: Sandbox,
    /// A server that no other test uses.
    pub server: ApiServer,
    http: Option<HttpBackend>,
}

impl Replica {
    /// With no unit applied.
    pub fn new(backend: Backend) -> Self {
        let mut sandbox = Sandbox::with_stack(Stack::Legacy);
        let server = ApiServer::start();
        let kubeconfig = sandbox.write_kubeconfig(&server.kubeconfig("stage"));
        sandbox.set_env("KUBECONFIG", kubeconfig);
        sandbox.set_env("KUBE_CONTEXT", "stage");
        sandbox.set_env("DOCKER_REGISTRY_USERNAME", "json_key");
        sandbox.set_env("DOCKER_REGISTRY_PASSWORD", format!("{MARKER}-registry"));
        let http = (backend == Backend::Http).then(HttpBackend::start);
        let replica = Self { sandbox, server, http };
        replica.create_repository();
        replica.fill_cluster();
        replica
    }

    /// With every unit applied. The `secrets` unit has created nine Secrets and imported one.
    pub fn applied(backend: Backend) -> Self {
        let replica = Self::new(backend);
        replica.apply_units(&DEPENDENCIES);
        replica.apply_units(&["secrets"]);
        replica
    }

    /// With one dependency never applied, so that a plan gets its `mock_outputs`. Terragrunt
    /// refuses to apply with those, so `secrets` is not applied either. For mocks that would
    /// overwrite live values, use [`Self::applied`] and then [`Self::delete_state`].
    pub fn without(backend: Backend, dependency: &str) -> Self {
        assert!(DEPENDENCIES.contains(&dependency), "{dependency} is not a dependency");
        let replica = Self::new(backend);
        let others = Vec::from_iter(DEPENDENCIES.into_iter().filter(|unit| *unit != dependency));
        replica.apply_units(&others);
        replica
    }

    /// Applies these units side by side.
    pub fn apply_units(&self, units: &[&str]) {
        thread::scope(|scope| {
            for unit in units {
                scope.spawn(|| self.in_unit(unit, &["apply", "-auto-approve"]).success());
            }
        });
    }

    /// Runs Terragrunt in a unit, such as `secrets`.
    pub fn in_unit(&self, unit: &str, args: &[&str]) -> Output {
        self.terragrunt(&format!("{ROOT}/live/stage/{unit}"), args)
    }

    /// Runs sadopt in its root.
    pub fn sadopt(&self, args: &[&str]) -> Output {
        self.sandbox.sadopt(&[&["-C", ROOT], args].concat())
    }

    /// The backend that [`Backend::Http`] started.
    #[track_caller]
    pub fn http(&self) -> &HttpBackend {
        self.http.as_ref().expect("use Backend::Http")
    }

    /// A unit's state, from either backend.
    pub fn state(&self, unit: &str) -> Option<Value> {
        match &self.http {
            Some(http) => http.state(&format!("stage/{unit}")),
            None => serde_json::from_slice(&fs::read(self.state_file(unit)).ok()?).ok(),
        }
    }

    /// Deletes a unit's state, from either backend.
    pub fn delete_state(&self, unit: &str) {
        match &self.http {
            Some(http) => http.delete(&format!("stage/{unit}")),
            None => fs::remove_file(self.state_file(unit)).unwrap(),
        }
    }

    fn state_file(&self, unit: &str) -> PathBuf {
        self.path(format!("{ROOT}/.state/stage/{unit}/terraform.tfstate"))
    }

    fn create_repository(&self) {
        let files = fixture("repository/.");
        self.run("cp", &["-R", files.to_str().unwrap(), "."]).success();
        self.replace_in(".sops.yaml", "AGE_RECIPIENTS", self.recipient());
        let [config, values] =
            [".sops.yaml", "infrastructure-secrets.yaml"].map(|name| format!("{ROOT}/{name}"));
        self.sops(&["--config", &config, "encrypt", "--in-place", &values]).success();
        if let Some(http) = &self.http {
            let path =
                r#"path = "${local.state_root}/${path_relative_to_include()}/terraform.tfstate""#;
            let settings = http.settings("${path_relative_to_include()}");
            self.replace_in("live/terragrunt.hcl", r#"backend = "local""#, r#"backend = "http""#);
            self.replace_in("live/terragrunt.hcl", path, &settings);
        }
        self.git(&["init", "--initial-branch=main"]).success();
        self.git(&["add", "--all"]).success();
        self.git(&["commit", "--message=Describe stage"]).success();
    }

    fn replace_in(&self, file: &str, old: &str, new: &str) {
        let path = Path::new(ROOT).join(file);
        let text = self.read(&path);
        assert!(text.contains(old), "no {old:?} in {file}");
        self.write(path, text.replace(old, new));
    }

    fn fill_cluster(&self) {
        for (verb, file) in [("create", "created.yaml"), ("apply", "applied.yaml")] {
            let manifests = fs::read_to_string(fixture("cluster").join(file)).unwrap();
            let path = self.write(self.home(file), manifests.replace("$MARKER", MARKER));
            let path = path.to_str().unwrap();
            self.kubectl(&["--context=stage", verb, "--validate=false", "-f", path]).success();
        }
        self.server.create_secrets(&self.certificate_secrets());
    }

    /// The wildcard certificate expires in nine days, and cert-manager owns the other.
    fn certificate_secrets(&self) -> Vec<Value> {
        let openssl = |args: &str| {
            let mut command = self.command(tools::everyday("openssl"));
            Output::of(command.args(args.split_whitespace()).current_dir(self.home(""))).success();
        };
        for (name, days) in [("wildcard", 9), ("api", 300)] {
            openssl(&format!("ecparam -name prime256v1 -genkey -noout -out {name}.key"));
            openssl(&format!(
                "req -x509 -key {name}.key -subj /CN={name}.stage.example.invalid -days {days}
                -out {name}.crt"
            ));
        }
        openssl("pkcs12 -export -in api.crt -inkey api.key -passout pass:changeit -out api.p12");

        let read = |file: &str| fs::read(self.home(file)).unwrap();
        let tls = |namespace, name| {
            let values = [
                ("tls.crt", read(&format!("{name}.crt"))),
                ("tls.key", read(&format!("{name}.key"))),
            ];
            let secret = secrets::secret(namespace, &format!("{name}-tls"), &values);
            secrets::with(secret, json!({"type": "kubernetes.io/tls"}))
        };
        let annotations =
            json!({"cert-manager.io/certificate-name": "api", "cert-manager.io/issuer-name": "le"});
        let keystore = [("keystore.p12", read("api.p12")), ("password", "changeit".into())];
        vec![
            tls("proc", "wildcard"),
            tls("eav", "wildcard"),
            tls("flows", "wildcard"),
            secrets::with(tls("issues", "api"), json!({"metadata": {"annotations": annotations}})),
            secrets::secret("flows", "camunda-keystore", &keystore),
            secrets::secret("flows", "kafka-ca", &[("ca.crt", read("wildcard.crt"))]),
        ]
    }
}

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/team-replica").join(path)
}

impl Deref for Replica {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
