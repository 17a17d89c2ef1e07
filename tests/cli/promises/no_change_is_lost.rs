//! Seeded sequences of commands, changes in the cluster, merges, reverts and kills.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use base64::prelude::*;

use crate::support::stage::{DECODED_DATA, Stage};
use crate::support::team::{UNIT, VALUES};
use crate::support::{ApiServer, Seeded, Stack};

const NAMES: [&str; 3] = ["a", "b", "c"];

struct Run {
    stage: Stage,
    random: Seeded,
    /// The values that must be live, stored, in a backup or in git from now on.
    values: BTreeSet<String>,
    log: Vec<String>,
}

impl Run {
    fn sadopt(&mut self, args: &[&str]) -> bool {
        let output = self.stage.sadopt(&[args, &["--yes"]].concat());
        assert!(matches!(output.status, Some(0..=2)), "{output}");
        let has_worked = output.status == Some(0);
        self.log.push(format!("{} {}: {has_worked}", args[0], args[1..].join(" ")));
        has_worked
    }

    fn new_value(&self) -> String {
        format!("value-{:03}", self.log.len())
    }

    fn set(&mut self, secret: &str) {
        let value = self.new_value();
        let output = self.stage.sadopt_with_input(&["set", secret, "user", "--yes"], &value);
        self.log.push(format!("set {secret} {value}: {}", output.status == Some(0)));
        self.values.extend((output.status == Some(0)).then_some(value));
    }

    fn git(&mut self, args: &[&str]) {
        let has_worked = self.stage.git(args).status == Some(0);
        if !has_worked {
            self.stage.git(&["reset", "--hard"]).success();
        }
        self.log.push(format!("{}: {has_worked}", args.join(" ")));
    }

    fn step(&mut self) {
        let name = *self.random.pick(&NAMES);
        let (secret, key) = (self.stage.reference(name), *self.random.pick(&["a", "b", "x", "y"]));
        match self.random.below(11) {
            0 => _ = self.sadopt(&["capture", &secret]),
            1 => _ = self.sadopt(&["capture", "-n", &self.stage.namespace.clone()]),
            2 | 3 => self.set(&secret),
            4 => _ = self.sadopt(&["mv", &secret, key]),
            5 => _ = self.sadopt(&["release", &secret]),
            6 => {
                let kept = self.stage.sadopt(&["backup", "--list", "-o", "json"]).json();
                let backup = self.random.pick(kept["backups"].as_array().unwrap());
                self.sadopt(&["rollback", backup["path"].as_str().unwrap()]);
            }
            7 | 8 => {
                // Nothing can save a value that is overwritten in the cluster, so each has its own key.
                let value = self.new_value();
                self.stage.rotate(name, &value, &value);
                self.log.push(format!("rotate {name} {value}: true"));
                self.values.insert(value);
            }
            9 => self.git(&["revert", "--no-edit", "HEAD"]),
            _ => {
                self.git(&["checkout", "-B", "side"]);
                self.set(&secret);
                self.stage.commit();
                self.git(&["checkout", "main"]);
                let other = self.stage.reference(NAMES[self.random.below(NAMES.len())]);
                self.set(&other);
                self.stage.commit();
                self.git(&["merge", "--no-edit", "side"]);
            }
        }
        if !self.stage.git(&["status", "--porcelain"]).stdout.is_empty() {
            self.stage.commit();
        }
    }

    /// Terraform outlives a killed sadopt, and the next run must wait for its lock.
    fn kill_an_apply(&mut self) {
        let mut command = self.stage.sadopt_command(&["apply", "--yes"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(self.random.below(4000) as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        self.log.push("kill apply: true".to_owned());
    }

    /// Accepts the overwriting of a live change, as a user might, but never a deletion.
    fn apply(&mut self) {
        let output = self.stage.apply(&["-o", "json"]);
        self.log.push(format!("apply: {}", output.status == Some(0)));
        if output.status == Some(1)
            && !output.stdout.contains("\"deletes\"")
            && !output.stdout.contains("\"replaces\"")
        {
            self.sadopt(&["apply", "--allow", "*/*"]);
        }
    }

    fn assert_nothing_is_lost(&self) {
        let stage = &self.stage;
        let mut kept =
            serde_json::to_string(&ApiServer::shared().secrets(&stage.namespace)).unwrap();
        kept += &stage.backups_of("").concat();
        for commit in stage.git(&["log", "--all", "--format=%H", "--", VALUES]).stdout.lines() {
            let old = stage.write(
                stage.home("old.yaml"),
                stage.git(&["show", &format!("{commit}:{VALUES}")]).stdout,
            );
            kept += &stage.sops(&["decrypt", old.to_str().unwrap()]).stdout;
        }
        for value in &self.values {
            assert!(
                kept.contains(&BASE64_STANDARD.encode(value)),
                "{value} is lost after {:#?}",
                self.log
            );
        }
    }
}

fn random_sequence(mut stage: Stage, seed: u64) {
    stage.set_env("TF_CLI_ARGS_plan", "-lock-timeout=60s");
    stage.sadopt(&["merge-driver", "--install", "--yes"]).success();
    stage.write(format!("{UNIT}/.gitignore"), ".terraform.lock.hcl\n");
    stage.commit();
    stage.adopt(&NAMES);
    stage.commit();
    let uids = |stage: &Stage| {
        NAMES.map(|name| stage.live(name).map(|live| live["metadata"]["uid"].clone()))
    };
    let original = uids(&stage);
    let mut run = Run { stage, random: Seeded(seed), values: BTreeSet::new(), log: Vec::new() };
    for round in 0..7 {
        (0..7).for_each(|_| run.step());
        if round % 3 == 1 {
            run.kill_an_apply();
        }
        run.apply();
        assert_eq!(uids(&run.stage), original, "after {:#?}", run.log);
    }
    run.assert_nothing_is_lost();
    for step in
        ["capture", "set", "mv", "release", "rollback", "rotate", "revert", "merge", "apply"]
    {
        let has_worked = |line: &String| line.starts_with(step) && line.ends_with("true");
        assert!(run.log.iter().any(has_worked), "{step} never worked: {:#?}", run.log);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn no_sequence_loses_a_value_under_a_module_without_guards_on_terraform_1_5() {
    let key = "try(secret.resource_key, secret.name)";
    let data = DECODED_DATA.replace("each.value.name", "each.key");
    random_sequence(Stage::with_own_module(Stack::Legacy, key, &data), 1);
}

#[test]
#[ignore = "needs the real tools"]
fn no_sequence_loses_a_value_on_opentofu() {
    let stage = Stage::new(Stack::Tofu);
    stage.write("sadopt.yaml", stage.read("sadopt.yaml") + "terraform_version: \"1.11\"\n");
    random_sequence(stage, 2);
}
