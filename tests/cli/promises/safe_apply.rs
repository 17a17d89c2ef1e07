//! Capture, diff and rollback, in a Terragrunt repository with Terraform 1.5.7.

use serde_json::{Value, json};

use crate::support::team::{BLOCKS, INVENTORY, Team, UNIT};
use crate::support::{Output, Sandbox, Stack};

const NAME: &str = "checklists-kafka-secret";

fn terragrunt(team: &Team, args: &[&str]) -> Output {
    team.terragrunt(UNIT, args)
}

/// A team whose own entry is applied, and a hand-made Secret.
fn team_with_secret() -> (Team, Value) {
    let team = Team::online(Stack::Legacy);
    terragrunt(&team, &["apply", "-auto-approve"]).success();
    let secret = team.create(NAME, json!({"stringData": {"username": "checklists", "blank": ""}}));
    (team, secret)
}

#[test]
#[ignore = "needs the real tools"]
fn an_applied_adoption_is_rolled_back_and_the_secret_lives() {
    let (team, original) = team_with_secret();
    let inventory = team.read(INVENTORY);
    team.sadopt(&["capture", &team.reference(NAME)])
        .success()
        .stdout_has("context `stage`, server `https://127.0.0.1:")
        .stderr_has("`sadopt apply`");
    terragrunt(&team, &["apply", "-auto-approve"])
        .success()
        .stdout_has("1 to import, 0 to add, 0 to change, 0 to destroy");
    assert_eq!(team.live(NAME).unwrap(), original);
    team.sadopt(&["diff"]).success();

    team.rotate(NAME, "password", "rotated");
    team.rotate(NAME, "added", "later");
    team.sadopt(&["diff"]).code(1).stdout_has("`password` changed").stdout_has("`added` only live");

    team.sadopt(&["rollback", "backup.yaml", "--yes"]).success();
    let restored = team.live(NAME).unwrap();
    assert_eq!(
        (&restored["data"], &restored["metadata"]["uid"]),
        (&original["data"], &original["metadata"]["uid"])
    );
    assert_eq!(team.read(INVENTORY), inventory);

    terragrunt(&team, &["apply", "-auto-approve"])
        .code(1)
        .stderr_has("Instance cannot be destroyed");
    team.sadopt(&["apply", "--yes"]).success();
    terragrunt(&team, &["apply", "-auto-approve"])
        .success()
        .stdout_has("0 added, 0 changed, 0 destroyed");
    assert_eq!(team.live(NAME).unwrap(), restored);
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn an_adoption_that_was_never_applied_is_rolled_back_and_made_again() {
    let (team, original) = team_with_secret();
    team.sadopt(&["capture", &team.reference(NAME)]).success();
    team.sadopt(&["rollback", "backup.yaml"]).success();
    terragrunt(&team, &["apply", "-auto-approve"])
        .success()
        .stdout_has("0 added, 0 changed, 0 destroyed");
    assert_eq!(team.live(NAME).unwrap(), original);

    team.sadopt(&["capture", &team.reference(NAME)]).success();
    assert!(!team.read(BLOCKS).contains("moved"));
    terragrunt(&team, &["plan"])
        .success()
        .stdout_has("1 to import, 0 to add, 0 to change, 0 to destroy");
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn a_unit_that_generates_its_import_blocks_gets_no_second_one() {
    let (team, _) = team_with_secret();
    let generator = r#"
generate "adopted" {
  path      = "adopted.tf"
  if_exists = "overwrite_terragrunt"
  contents = join("\n", [for s in local.secrets : <<-EOT
    import {
      to = kubernetes_secret.this["${s.name}"]
      id = "${s.namespace}/${s.name}"
    }
  EOT
  if try(s.adopt, false)])
}

inputs = {"#;
    team.edit("live/stage/secrets/terragrunt.hcl", "inputs = {", generator);
    team.sadopt(&["capture", &team.reference(NAME)])
        .success()
        .stderr_has("live/stage/secrets/terragrunt.hcl has the import block");
    assert!(!team.path(BLOCKS).exists());
    terragrunt(&team, &["plan"])
        .success()
        .stdout_has("1 to import, 0 to add, 0 to change, 0 to destroy");
}

#[test]
fn the_quickstart_needs_no_other_program() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SADOPT", env!("CARGO_BIN_EXE_sadopt"));
    sandbox
        .run(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quickstart"), &[])
        .success()
        .stdout_has("the live value has a trailing newline")
        .stdout_has("The inventory is byte for byte what it was.");
}
