//! Whoever holds only stage's key never comes to see a value of production.

use std::fs;

use serde_json::json;

use crate::support::secrets::{marked, secret};
use crate::support::stage::Stage;
use crate::support::team::{Team, UNIT, VALUES};
use crate::support::{ApiServer, Output, Person, Sandbox, Stack, holds_marker};

const PROD_VALUES: &str = "infrastructure-secrets.prod.yaml";

/// Stage and prod in one file. Only prod's Secret holds the marker.
fn shared_repository() -> Stage {
    let stage = Stage::new(Stack::Legacy);
    ApiServer::shared().create_secret(&secret(&stage.namespace, "db", &[("user", "admin")]));
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.sadopt(&["init", "-e", "prod"]).success();
    stage
        .sadopt_with_input(
            &["capture", "-e", "prod", "--from", "-"],
            marked("shop", "db").to_string(),
        )
        .success();
    stage
}

/// Whether the marker is in any file, as it is or as the sandbox's key decrypts it.
fn can_find_marker(sandbox: &Sandbox) -> bool {
    let files =
        sandbox.run("find", &[".", "-type", "f", "-not", "-path", "./.git/*"]).success().stdout;
    files.lines().any(|path| {
        let bytes = fs::read(sandbox.path(path)).unwrap();
        let decrypt = || {
            sandbox.sops(&["decrypt", "--input-type=yaml", "--output-type=yaml", path]).stdout_bytes
        };
        holds_marker(&bytes)
            || (String::from_utf8_lossy(&bytes).contains("ENC[") && holds_marker(&decrypt()))
    })
}

fn handed_over(stage: &Stage, limit: &str) -> Output {
    let script = format!(
        "ulimit -n {limit}; exec \"$0\" exec -e stage -- sh -c 'env; umask; cat $INFRA_SECRET_VALUES_FILE'"
    );
    stage.run("sh", &["-c", &script, env!("CARGO_BIN_EXE_sadopt")]).success()
}

#[test]
#[ignore = "needs the real tools"]
fn even_a_shared_file_is_handed_over_in_part() {
    let (stage, newcomer) = (shared_repository(), Person::new());
    for limit in ["1024", "200"] {
        handed_over(&stage, limit)
            .stdout_has("\"user\"")
            .stdout_has("FILE=/dev/fd/")
            .stdout_has("0077")
            .no_marker();
    }
    let before = stage.snapshot();
    stage
        .sadopt(&["keys", "add", "-e", "stage", &newcomer.recipient])
        .code(2)
        .stderr_has("sadopt migrate values -e stage");
    stage
        .sadopt(&["exec", "-e", "stage", "--", "terragrunt", "run", "-a", "plan"])
        .code(2)
        .stderr_has("every environment");
    stage.assert_unchanged(&before);
}

#[test]
#[ignore = "needs the real tools"]
fn after_a_migration_stages_key_opens_nothing_of_prod() {
    let (mut stage, operator, newcomer) = (shared_repository(), Person::new(), Person::new());
    let unit = "live/prod/secrets/own.hcl";
    stage.write(unit, format!("values = \"../../../{VALUES}\"\n"));
    stage.sadopt(&["merge-driver", "--install", "--yes"]).success();
    stage.commit();
    assert!(can_find_marker(&stage));
    let old_body = stage.read(VALUES).split_once("\nsops:").unwrap().0.to_owned();

    stage
        .sadopt(&["migrate", "values", "-e", "prod", "--age", &operator.recipient, "--yes"])
        .success()
        .stderr_has("git history still holds");
    assert!(
        stage.read(unit).contains(PROD_VALUES)
            && stage.read(".gitattributes").contains(PROD_VALUES)
    );
    // Whoever gets stage's data key from now on must not open the past with it.
    let spliced =
        format!("{old_body}\nsops:{}", stage.read(VALUES).split_once("\nsops:").unwrap().1);
    let spliced = stage.write(stage.home("spliced.yaml"), spliced);
    stage.sops(&["decrypt", "--ignore-mac", spliced.to_str().unwrap()]).no_marker();
    let base = operator.sadopt(&stage, &["diff", "--base", "HEAD"]).code(1).no_marker();
    base.stdout_has(&format!("{} in {PROD_VALUES}", operator.recipient));
    stage.commit();

    stage.set_env("SADOPT_ENV", "stage");
    let db = stage.reference("db");
    for (command, code, words) in [
        ("scan -n NS", 0, "adopted"),
        ("capture DB", 0, "Nothing to write"),
        ("check", 0, "no key decrypts them"),
        ("diff --all-envs", 0, "leaving out `prod`"),
        ("set db token --generate", 0, VALUES),
        ("diff --base HEAD", 1, "`token` added"),
        ("plan --out stage.plan", 0, "Safe"),
        ("apply --plan stage.plan --yes", 0, "Applied"),
        ("get db user", 0, "admin"),
        ("unset db token --yes", 0, VALUES),
        ("mv db renamed", 0, VALUES),
        ("imports", 0, "import"),
        ("backup --state", 0, "its state"),
        ("rollback backup.yaml --yes", 0, ""),
        ("keys add -e stage NEWCOMER --name ci", 0, "of `stage`"),
        ("keys list", 0, "ci"),
        ("keys rotate", 0, "rotate"),
        ("merge-driver --repair --yes", 0, "left out"),
        ("decrypt", 0, "user"),
        ("release renamed", 0, VALUES),
        ("get -e prod db password", 2, PROD_VALUES),
        ("keys add -e prod NEWCOMER", 2, PROD_VALUES),
    ] {
        let line = command
            .replace("NS", &stage.namespace)
            .replace("DB", &db)
            .replace("NEWCOMER", &newcomer.recipient);
        let output = Output::of(&mut stage.sadopt_command(&Vec::from_iter(line.split(' '))))
            .code(code)
            .no_marker();
        assert!(output.to_string().contains(words), "no {words:?} from {command}:\n{output}");
    }
    handed_over(&stage, "1024").no_marker();
    assert!(!can_find_marker(&stage) && !newcomer.can_read(&stage, PROD_VALUES));
    let mode = stage.run("find", &[UNIT, "-name", "terraform.tfstate", "-perm", "600"]).stdout;
    assert!(mode.contains("terraform.tfstate"));

    // Production's own reader still has the value and its backup.
    assert!(holds_marker(
        &operator.sadopt(&stage, &["get", "-e", "prod", "db", "password"]).success().stdout_bytes
    ));
    let backups = operator.sadopt(&stage, &["backup", "--list", "-e", "prod", "-o", "json"]).json();
    for backup in backups["backups"].as_array().unwrap() {
        assert_eq!(
            operator.can_read(&stage, backup["path"].as_str().unwrap()),
            backup["environment"] == json!("prod"),
            "{backup}"
        );
    }
    stage.sadopt(&["keys", "remove", "ci", "--yes"]).success();
    assert!(
        !newcomer.can_read(&stage, VALUES)
            && !stage.read(".sops.yaml").contains(&newcomer.recipient)
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_new_environment_gets_its_own_file_whatever_rule_would_match_it() {
    for (settings, file) in
        [("", PROD_VALUES), ("values: secrets/{env}.yaml\n", "secrets/prod.yaml")]
    {
        let (sandbox, operator) = (Sandbox::new(), Person::new());
        let flux = format!(
            "creation_rules:\n  - encrypted_regex: ^(data|stringData)$\n    age: {}\n",
            sandbox.recipient()
        );
        sandbox.write(".sops.yaml", &flux);
        sandbox.write("sadopt.yaml", settings);
        sandbox.sadopt(&["init", "-e", "stage"]).success();
        sandbox.sadopt(&["init", "-e", "prod", "--age", &operator.recipient]).success();
        assert!(
            sandbox.read(".sops.yaml").ends_with(flux.strip_prefix("creation_rules:\n").unwrap())
        );
        let dump = sandbox.write(sandbox.home("dump.json"), marked("shop", "db").to_string());
        operator
            .sadopt(&sandbox, &["capture", "-e", "prod", "--from", dump.to_str().unwrap()])
            .success();
        assert!(operator.can_read(&sandbox, file) && !can_find_marker(&sandbox));
        sandbox.sadopt(&["check"]).success();
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_recipient_who_is_in_only_one_place_is_found() {
    let (stage, leaver) = (Stage::new(Stack::Legacy), Person::new());
    let rules = stage.read(".sops.yaml");
    stage.sadopt(&["keys", "add", &leaver.recipient, "--name", "old laptop"]).success();
    let with_leaver = stage.read(".sops.yaml");
    stage.commit();
    stage.write(".sops.yaml", &rules);
    let before = stage.snapshot();
    stage.sadopt(&["keys", "rotate"]).code(2).stderr_has("sadopt keys remove");
    stage.assert_unchanged(&before);
    stage.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
    stage.sadopt(&["diff", "--base", "HEAD"]).code(1).stdout_has("recipient `old laptop` removed");
    stage.write(".sops.yaml", with_leaver);
    stage.sadopt(&["check"]).code(1).stdout_has("only in .sops.yaml");
}

#[test]
#[ignore = "needs the real tools"]
fn a_branch_from_before_the_migration_does_not_bring_the_values_back() {
    let (stage, operator) = (shared_repository(), Person::new());
    stage.sadopt(&["merge-driver", "--install", "--yes"]).success();
    stage.commit();
    stage.git(&["switch", "-qc", "topic"]).success();
    stage.sadopt(&["set", "-e", "prod", "db", "token", "--generate"]).success();
    stage.commit();
    stage.git(&["switch", "-q", "main"]).success();
    stage
        .sadopt(&["migrate", "values", "-e", "prod", "--age", &operator.recipient, "--yes"])
        .success();
    stage.commit();
    stage.git(&["merge", "topic"]).code(1);
    let before = stage.snapshot();
    stage
        .sadopt(&["merge-driver", "--repair", "--theirs", "*", "--yes"])
        .code(2)
        .stderr_has("values of prod back");
    stage.assert_unchanged(&before);
    stage.git(&["checkout", "topic", "--", VALUES]).success();
    stage.sadopt(&["check"]).code(1).stdout_has("misplaced-values");
}

#[test]
fn the_first_environment_gets_the_readers_that_are_named() {
    let (sandbox, operator) = (Sandbox::new(), Person::new());
    sandbox.write(".sops.yaml", format!("creation_rules: [{{age: {}}}]\n", sandbox.recipient()));
    sandbox.sadopt(&["init", "-e", "prod", "--age", &operator.recipient]).success();
    assert!(
        sandbox.read(VALUES).contains(&operator.recipient)
            && !sandbox.read(VALUES).contains(sandbox.recipient())
    );
}

#[test]
fn no_value_is_stored_for_a_unit_that_reads_another_environments_file() {
    let (team, unit) = (Team::offline(), "live/prod/secrets/terragrunt.hcl");
    team.with_dump(&["capture"], &[marked("proc", "db")]).success();
    team.sadopt(&["migrate", "values", "-e", "stage", "--age", team.recipient(), "--yes"])
        .success();
    let create = ["create", "shop/new", "--generate=token", "--offline", "-e", "prod"];
    let own = team.read(unit);

    team.write(unit, team.read(format!("{UNIT}/terragrunt.hcl")));
    team.refuses(&create, "reads infrastructure-secrets.stage.yaml");
    team.sadopt(&["check"]).code(1).stdout_has("wrong-values-file");

    team.write(unit, own);
    team.sadopt(&create).success();
}
