//! The jobs that include Terraform, against a hand-written module under plain Terraform.
//!
//! Each side has its own API server with the same Secrets, and starts from an initialised unit.

use std::fs;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::inputs::{self, KEY, Shape};
use crate::job::{self, Budget, Cost, Job};
use crate::rivals::{Outcome, ROUND_TRIP, Target, shell};
use crate::support::tools::Stack;
use crate::workload::{Repository, Workload};
use crate::{Filter, delay};

const BUDGET: Budget = Budget { time: Duration::from_secs(4), fewest_runs: 3 };
const UNIT: &str = "live/stage/secrets";

const PLAIN_MODULE: &str = r#"
provider "kubernetes" {}

locals {
  secrets = jsondecode(file("secrets.json"))
}

resource "kubernetes_secret_v1" "this" {
  for_each = local.secrets
  metadata {
    name      = each.key
    namespace = each.value.namespace
  }
  data                           = each.value.data
  wait_for_service_account_token = false
}
"#;

/// The same Secrets in the quickest module that we know. It shares the plain module's state.
const TUNED_MODULE: &str = r#"
terraform {
  backend "local" { path = "../terraform.tfstate" }
}

provider "kubernetes" {}

locals {
  secrets = jsondecode(file("../secrets.json"))
  keys    = { for key, secret in local.secrets : key => true }
}

resource "kubernetes_secret_v1" "this" {
  for_each = local.keys
  metadata {
    name      = each.key
    namespace = local.secrets[each.key].namespace
  }
  data                           = local.secrets[each.key].data
  wait_for_service_account_token = false
}
"#;

pub fn against_terraform(filter: &Filter) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for (engine, stack) in [("1.5.7", Stack::Legacy), ("OpenTofu", Stack::Tofu)] {
        for count in [1000, 30] {
            if !filter.wants(&format!("terraform/{engine}/{count}/")) {
                continue;
            }
            let shape = Shape::of_credentials(count);
            let (ours, plain) = (Ours::new(shape, stack, ""), Plain::new(shape, stack));
            let mut race =
                |work: &str, ours: Job<'_>, rivals: Vec<(&'static str, Job<'_>, Target)>| {
                    let work = format!("{engine}: {work}");
                    let jobs = Vec::from_iter(
                        [&ours].into_iter().chain(rivals.iter().map(|(_, job, _)| job)),
                    );
                    let costs = job::measure(&work, &jobs, BUDGET);
                    for (&(rival, _, target), &theirs) in rivals.iter().zip(&costs[1..]) {
                        outcomes.push(Outcome {
                            work: work.clone(),
                            ours: costs[0],
                            rival,
                            theirs,
                            target,
                        });
                    }
                };
            let faster = Target::TimesFaster;
            if count == 30 {
                ours.adopt().time_once();
                plain.adopt().time_once();
                let target = Target::AtMostMore(Duration::from_secs(1));
                race("plan 30", ours.plan(""), vec![("plan", plain.plan(""), target)]);
                race(
                    "change one of 30, whole apply",
                    ours.change(false),
                    vec![("apply", plain.change("apply -auto-approve"), target)],
                );
                continue;
            }
            race("adopt 1,000", ours.adopt(), vec![("apply", plain.adopt(), faster(1.0))]);
            if stack == Stack::Tofu {
                let write_only = Ours::new(shape, stack, "--write-only");
                race(
                    "adopt 1,000, write-only",
                    write_only.adopt(),
                    vec![("apply", plain.adopt(), faster(2.0))],
                );
            }
            race(
                "plan 1,000",
                ours.plan(""),
                vec![
                    ("plan", plain.plan(""), faster(2.0)),
                    ("floor: plan -refresh=false", plain.plan_without_refresh(), Target::None),
                ],
            );
            let far = (ours.plan("--kubeconfig ../far"), plain.plan("KUBE_CONFIG_PATH=../far"));
            race("plan 1,000 at 40 ms", far.0, vec![("plan", far.1, faster(3.0))]);
            let target = format!("'-target=kubernetes_secret_v1.this[{:?}]'", inputs::name(0));
            let rivals = vec![
                ("apply", plain.change("apply -auto-approve"), faster(4.0)),
                (
                    "apply -target",
                    plain.change(&format!("apply -auto-approve {target}")),
                    Target::None,
                ),
                ("floor: plan -target, show, apply", plain.change_in_steps(&target), Target::None),
            ];
            race("change one of 1,000", ours.change(true), rivals);
        }
    }
    outcomes
}

/// sadopt's own times with `count` Secrets, on Terraform 1.5.7.
pub fn alone(count: usize, filter: &Filter) -> Vec<(&'static str, Cost)> {
    if !filter.wants("sizes/") {
        return Vec::new();
    }
    let ours = Ours::new(Shape::of_credentials(count), Stack::Legacy, "");
    let jobs = [
        ("adopt them all", ours.adopt()),
        ("plan", ours.plan("")),
        ("change one", ours.change(true)),
    ];
    let budget = Budget { fewest_runs: 1, ..BUDGET };
    jobs.iter()
        .map(|(name, job)| {
            (*name, job::measure(&format!("sizes/{name}/{count}"), &[job], budget)[0])
        })
        .collect()
}

fn with_server(shape: Shape, stack: Stack, init_options: &str) -> Workload {
    let workload = Workload::on(shape, stack, init_options);
    let server = workload.server();
    workload.write_kubeconfig("far", server, &delay::proxy(server.url(), ROUND_TRIP));
    workload
}

/// Checks that the first Secret's password is `expected`, and not what it was at the start.
fn assert_changed(workload: &Workload, expected: &str) {
    use base64::prelude::*;
    let live = workload.server().secret(&workload.shape.namespace(0), &inputs::name(0)).unwrap();
    assert!(
        live["data"][KEY] == BASE64_STANDARD.encode(expected)
            && expected != workload.shape.password(0)
    );
}

struct Ours(Workload);

impl Ours {
    fn new(shape: Shape, stack: Stack, init_options: &str) -> Self {
        let workload = with_server(shape, stack, init_options);
        workload.run(
            Repository::Empty,
            &format!("sadopt exec -- {} -chdir={UNIT} init", stack.engine().display()),
        );
        Self(workload)
    }

    fn adopt(&self) -> Job<'_> {
        let count = self.0.shape.count;
        Job::writing(
            &self.0,
            Repository::Empty,
            shell("sadopt capture -A --yes && sadopt apply --yes"),
            move |report| {
                assert!(
                    report.matches(" import ").count() == count && report.contains("Applied."),
                    "{report}"
                );
            },
        )
    }

    fn plan(&self, options: &str) -> Job<'_> {
        Job::reading(
            &self.0,
            Repository::Copy,
            format!("sadopt plan -o json {options}"),
            |report| {
                assert_eq!(
                    report.parse::<Value>().unwrap()["unchanged_secrets"],
                    self.0.shape.count
                );
            },
        )
    }

    fn change(&self, is_narrowed: bool) -> Job<'_> {
        let secret = self.0.shape.reference(0);
        let selector = if is_narrowed { &secret } else { "" };
        let line = shell(&format!(
            "sadopt set {secret} {KEY} --generate --yes && sadopt apply {selector} --yes"
        ));
        Job::reading(&self.0, Repository::Copy, line, move |_| {
            assert_changed(
                &self.0,
                &self.0.run(Repository::Copy, &format!("sadopt get {secret} {KEY}")),
            );
        })
    }
}

struct Plain(Workload);

impl Plain {
    fn new(shape: Shape, stack: Stack) -> Self {
        let this = Self(with_server(shape, stack, ""));
        let folder = this.0.folder(Repository::Copy);
        let import = |index| {
            format!(
                "import {{\n  to = kubernetes_secret_v1.this[{:?}]\n  id = {:?}\n}}\n",
                inputs::name(index),
                shape.reference(index)
            )
        };
        fs::create_dir(&folder).unwrap();
        fs::write(
            folder.join("main.tf"),
            PLAIN_MODULE.to_owned() + &String::from_iter((0..shape.count).map(import)),
        )
        .unwrap();
        this.write_values(&shape.password(0));
        this.0.run(Repository::Copy, &this.line("", "init"));
        fs::create_dir(folder.join("tuned")).unwrap();
        fs::write(folder.join("tuned/main.tf"), TUNED_MODULE).unwrap();
        this.0.run(Repository::Copy, &this.line("", "-chdir=tuned init"));
        this
    }

    fn write_values(&self, first_password: &str) {
        let shape = self.0.shape;
        let secret = |index| {
            let data = Map::from_iter(
                shape.values(index).map(|(key, value)| (key.to_owned(), value.into())),
            );
            (inputs::name(index), json!({"namespace": shape.namespace(index), "data": data}))
        };
        let mut secrets = Map::from_iter((0..shape.count).map(secret));
        secrets[&inputs::name(0)]["data"][KEY] = first_password.into();
        fs::write(
            self.0.folder(Repository::Copy).join("secrets.json"),
            Value::from(secrets).to_string(),
        )
        .unwrap();
    }

    fn line(&self, variables: &str, arguments: &str) -> String {
        format!(
            "env {variables} {} {arguments} -no-color -input=false",
            self.0.stack.engine().display()
        )
    }

    fn adopt(&self) -> Job<'_> {
        let imported = format!("{} imported, 0 added, 0 changed", self.0.shape.count);
        let job = Job::reading(
            &self.0,
            Repository::Copy,
            self.line("", "apply -auto-approve"),
            move |report| assert!(report.contains(&imported)),
        );
        job.after(|| _ = fs::remove_file(self.0.folder(Repository::Copy).join("terraform.tfstate")))
    }

    fn plan(&self, variables: &str) -> Job<'_> {
        Job::reading(&self.0, Repository::Copy, self.line(variables, "plan"), |report| {
            assert!(report.contains("No changes."))
        })
    }

    fn change(&self, arguments: &str) -> Job<'_> {
        self.change_by(self.line("", arguments))
    }

    /// The least that any plan of all the Secrets takes.
    fn plan_without_refresh(&self) -> Job<'_> {
        Job::reading(
            &self.0,
            Repository::Copy,
            self.line("GOGC=400", "-chdir=tuned plan -refresh=false"),
            |report| assert!(report.contains("No changes.")),
        )
    }

    /// The least that any apply takes whose plan is checked.
    fn change_in_steps(&self, target: &str) -> Job<'_> {
        let engine = self.0.stack.engine();
        let steps = [
            format!("plan -out=plan {target}"),
            "show -json plan".to_owned(),
            "apply plan".to_owned(),
        ];
        let script = steps
            .map(|step| format!("GOGC=400 {} -chdir=tuned {step}\n", engine.display()))
            .concat();
        fs::write(self.0.folder(Repository::Copy).join("steps"), script).unwrap();
        self.change_by("sh -e steps".to_owned())
    }

    fn change_by(&self, line: String) -> Job<'_> {
        let job = Job::reading(&self.0, Repository::Copy, line, |_| {
            let values: Value = self.0.read("secrets.json").parse().unwrap();
            assert_changed(&self.0, values[inputs::name(0)]["data"][KEY].as_str().unwrap());
        });
        job.after(|| self.write_values(&format!("{:x}", getrandom::u64().unwrap())))
    }
}
