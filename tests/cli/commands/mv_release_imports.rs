//! `sadopt release`, `mv` and `imports`: no order of them lets an apply destroy a Secret.

use std::time::{Duration, SystemTime};

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::secrets::marked;
use crate::support::team::{BLOCKS, INVENTORY, Team, UNIT};
use crate::support::{ApiServer, Seeded, Stack};

fn captured(names: &[&str]) -> (Team, Vec<Value>) {
    let team = Team::offline();
    let live: Vec<_> = names.iter().map(|name| marked("proc", name)).collect();
    team.with_dump(&["capture", "--yes"], &live).success();
    (team, live)
}

#[test]
fn a_key_moves_in_a_chain_and_back() {
    let (team, live) = captured(&["a"]);
    let inventory = team.read(INVENTORY);
    for (from, to) in [("a", "b"), ("proc/a", "c"), ("c", "a")] {
        team.sadopt(&["mv", from, to]).success();
        team.with_dump(&["diff", "proc/a"], &live).success();
    }
    assert_eq!(team.read(INVENTORY), inventory);
    assert_snapshot!(team.read(BLOCKS), @r#"
    # Written by sadopt (format 1). `sadopt imports --prune` removes finished blocks.

    import {
      to = kubernetes_secret.this["a"]
      id = "proc/a"
    }

    moved {
      from = kubernetes_secret.this["b"]
      to   = kubernetes_secret.this["c"]
    }

    moved {
      from = kubernetes_secret.this["c"]
      to   = kubernetes_secret.this["a"]
    }
    "#);
    team.assert_no_marker();
}

#[test]
fn a_key_that_is_or_may_be_in_use_is_refused() {
    let (team, _) = captured(&["a", "b", "c"]);
    team.refuses(&["mv", "a", "b"], "the key `b` belongs to proc/b");
    team.refuses(&["mv", "a", "x_unencrypted"], "x_unencrypted");
    team.refuses(&["release", "a", "app-setings"], "did you mean `app-settings`?");
    team.sadopt(&["mv", "a", "x"]).success();
    team.sadopt(&["release", "c"]).success();
    for former in ["a", "c"] {
        team.refuses(&["mv", "b", former], "may still hold another Secret");
    }
}

#[test]
fn a_release_is_undone_by_its_backup() {
    let (team, live) = captured(&["a"]);
    let files = || [INVENTORY, BLOCKS].map(|path| team.read(path));
    let before = files();
    let release = team
        .sadopt(&["release", "proc/a", "-o", "json"])
        .success()
        .stderr_has("makes Terraform forget");
    assert_snapshot!(team.read(BLOCKS), @r#"
    # Written by sadopt (format 1). `sadopt imports --prune` removes finished blocks.

    moved {
      from = kubernetes_secret.this["a"]
      to   = kubernetes_secret.sadopt_released["proc/a"]
    }

    # Stops any plan that would destroy a released Secret. When it does, run
    # `sadopt apply`, which makes the state forget that Secret.
    resource "kubernetes_secret" "sadopt_released" {
      for_each = toset([])

      metadata {
        name = each.key
      }

      lifecycle {
        prevent_destroy = true
      }
    }
    "#);
    team.sadopt(&["rollback", release.json()["files"][0].as_str().unwrap()]).success();
    assert_eq!(files(), before);
    team.with_dump(&["diff", "proc/a"], &live).success();
}

#[test]
fn imports_prints_the_blocks_for_a_unit_that_keeps_them_elsewhere() {
    let team = Team::offline();
    team.configure("import_blocks: false");
    team.with_dump(&["capture", "--yes"], &[marked("proc", "a"), marked("proc", "b")]).success();
    assert!(!team.path(BLOCKS).exists());
    assert_snapshot!(team.sadopt(&["imports"]), @r#"
    --- stdout
    import {
      to = kubernetes_secret.this["a"]
      id = "proc/a"
    }

    import {
      to = kubernetes_secret.this["b"]
      id = "proc/b"
    }
    --- exit 0
    "#);
}

#[test]
#[ignore = "needs the real tools"]
fn prune_removes_what_a_fresh_plan_proves_finished() {
    let team = Team::online(Stack::Tofu);
    team.use_plain_unit();
    team.configure("terraform_version: 1.11");
    let originals = ["kept", "moved", "released"].map(|name| team.adopt(name));
    team.apply().success();
    team.sadopt(&["mv", "moved", "elsewhere"]).success();
    team.sadopt(&["release", "released"]).success();
    team.adopt("pending");
    team.hand_over(&team.stored());
    let prune = |plan: &str| team.sadopt_with_input(&["imports", "--prune", "-"], plan);
    let count = |block| team.read(BLOCKS).matches(block).count();

    let plan = team.plan_json();
    team.sadopt_with_input(&["verify"], &plan).success();
    prune(&plan).success().stdout_has("/kept");
    assert_eq!((count("import {"), count("\nmoved {")), (2, 2));

    team.apply().success();
    let plan = team.plan_json();
    let touch = |time| std::fs::File::open(team.path(BLOCKS)).unwrap().set_modified(time).unwrap();
    touch(SystemTime::now() + Duration::from_secs(60));
    prune(&plan).code(2).stderr_has("the plan is older than");
    assert_eq!(count("\nmoved {"), 2);
    touch(SystemTime::UNIX_EPOCH);
    prune(&plan.replace("elsewhere", "of-another-unit"))
        .code(2)
        .stderr_has("not those that the environment declares");
    prune(&plan).success();
    assert_eq!(count("{"), 0);
    let capture_all = team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();
    capture_all.stdout_has("it was released").stdout_has("Nothing to write");
    team.terraform(UNIT, &["plan", "-detailed-exitcode"]).success();
    assert_eq!(["kept", "moved", "released"].map(|name| team.live(name).unwrap()), originals);
}

/// The team's module has no `prevent_destroy`, so only sadopt's blocks keep the Secrets alive.
fn random_sequence(stack: Stack, setting: &str, seed: u64) {
    let (team, server) = (Team::online(stack), ApiServer::shared());
    team.use_plain_unit();
    team.configure(setting);
    let second = server.namespace();
    let secrets = [(&team.namespace, "a"), (&team.namespace, "b"), (&second, "a")];
    let uid = |(namespace, name): (&String, &str)| {
        server.secret(namespace, name).map(|secret| secret["metadata"]["uid"].clone())
    };
    secrets
        .iter()
        .for_each(|(namespace, name)| drop(server.create_secret(&marked(namespace, name))));
    let uids = secrets.map(uid);
    team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();

    let (mut random, mut done) = (Seeded(seed), Vec::new());
    for round in 0..8 {
        for _ in 0..7 {
            let (namespace, name) = random.pick(&secrets);
            let (secret, key) =
                (format!("{namespace}/{name}"), *random.pick(&["a", "b", "x", "y"]));
            let kept = team.sadopt(&["backup", "--list", "-o", "json"]).json();
            let backup = random.pick(kept["backups"].as_array().unwrap())["path"].as_str().unwrap();
            let commands: [&[&str]; 7] = [
                &["capture", &secret],
                &["capture", &secret, "--key", key],
                &["set", &secret, "password", "--generate"],
                &["mv", &secret, key],
                &["mv", &secret, name],
                &["release", &secret],
                &["rollback", backup],
            ];
            let command = random.pick(&commands);
            let output = team.sadopt(&[command, &["--yes"][..]].concat());
            assert!(matches!(output.status, Some(0..=2)), "{output}");
            done.extend(output.stdout.contains("Wrote").then(|| command[0].to_owned()));
        }
        let mut applied = team.apply();
        if applied.stderr.contains("Instance cannot be destroyed") {
            let mut state = team.terraform(UNIT, &["state", "pull"]).json();
            for instance in state["resources"][0]["instances"].take().as_array().unwrap() {
                let (id, key) = (&instance["attributes"]["id"], &instance["index_key"]);
                if team.read(BLOCKS).contains(&format!("sadopt_released[{id}]")) {
                    let address = format!("module.secrets.kubernetes_secret.this[{key}]");
                    team.terraform(UNIT, &["state", "rm", &address]).success();
                }
            }
            applied = team.apply();
        }
        assert_eq!(secrets.map(uid), uids, "round {round} after {done:?}");
        applied.success();
    }
    for command in ["capture", "set", "mv", "release", "rollback"] {
        assert!(done.iter().any(|name| name == command), "{command} never wrote: {done:?}");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn no_sequence_destroys_a_secret_on_terraform_1_5() {
    random_sequence(Stack::Legacy, "", 1);
}

#[test]
#[ignore = "needs the real tools"]
fn no_sequence_destroys_a_secret_on_opentofu() {
    random_sequence(Stack::Tofu, "terraform_version: 1.11", 3);
}

#[test]
fn a_guard_is_never_written_for_a_guessed_address() {
    let team = Team::offline();
    team.edit("live/stage/secrets/terragrunt.hcl", "../../../modules", "git::https://example.test");
    team.edit(INVENTORY, "type: opaque", "lifecycle: {ignore_changes: true}");
    team.configure("address: kubernetes_secret.this");
    team.refuses(&["release", "app-settings"], "`ignore_changes_address`");
    team.configure("ignore_changes_address: kubernetes_secret.filled");
    team.refuses(&["release", "app-settings"], "`supports: [resource_key]`");
    team.configure("supports: [resource_key]");

    team.sadopt(&["release", "app-settings"]).success();
    assert!(team.read(BLOCKS).contains("from = kubernetes_secret.filled["));
}

#[test]
fn a_secret_is_guarded_where_it_was_imported_too() {
    let (team, _) = captured(&["a"]);
    team.configure("address: kubernetes_secret.other\nsupports: [resource_key]");
    team.sadopt(&["release", "a"]).success();
    assert!(
        team.read(BLOCKS)
            .contains("from = kubernetes_secret.this[\"a\"]\n  to   = kubernetes_secret.other[")
    );
}
