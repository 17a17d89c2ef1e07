//! `sadopt capture`

use std::fs;
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::secrets::{list, marked, secret, with};
use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};
use crate::support::{ApiServer, Grant, MARKER, Output, Stack, Terminal};

fn refuses_dump(team: &Team, args: &[&str], secrets: &[Value], reason: &str) -> Output {
    team.write("dump.json", list(secrets).to_string());
    team.refuses(&[&["capture", "--from", "dump.json"], args].concat(), reason)
}

#[test]
fn it_adds_to_the_inventory_and_keeps_every_other_byte() {
    let team = Team::offline();
    let before = team.read(INVENTORY);
    let labelled =
        with(marked("proc", "api.example.test"), json!({"metadata": {"labels": {"tier": "1"}}}));
    let output = team.with_dump(
        &["capture", "proc/2024", "proc/api.example.test"],
        &[labelled, marked("proc", "2024")],
    );
    let added = r#"      - name: "2024"
        namespace: proc
        type: opaque
        adopt: true
      - name: api.example.test
        namespace: proc
        type: opaque
        adopt: true
        labels:
          tier: "1"
"#;
    assert_eq!(
        team.read(INVENTORY),
        before.replace("# не секрет\n", &format!("# не секрет\n{added}"))
    );
    insta::with_settings!({filters => vec![(r"\d{8}T[\d.]+Z", "TIME")]}, {
        assert_snapshot!(output, @r#"
        --- stdout
        Environment `stage`, dump `standard input`
        ACTION  SUBJECT                DETAIL
        adopt   proc/2024              1 key under `2024`
        adopt   proc/api.example.test  1 key under `api.example.test`
        Wrote:
          .sadopt/backups/TIME-stage-capture.yaml
          backup.yaml
          infrastructure-secrets.yaml
          infrastructure.yaml
          live/stage/secrets/sadopt.tf
        --- stderr
        warning: `proc/api.example.test`: your module may drop the labels and annotations `tier`; `sadopt apply` stops a plan that does
        Next: `sadopt apply` plans, and asks before it applies
        --- exit 0
        "#);
    });
    assert_snapshot!(team.read(BLOCKS), @r#"
    # Written by sadopt (format 1). `sadopt imports --prune` removes finished blocks.

    import {
      to = kubernetes_secret.this["2024"]
      id = "proc/2024"
    }

    import {
      to = kubernetes_secret.this["api.example.test"]
      id = "proc/api.example.test"
    }
    "#);
    assert_eq!(fs::metadata(team.path("backup.yaml")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(team.read(".sadopt/.gitignore"), "*\n");
    team.assert_no_marker();
}

#[test]
fn a_rotation_changes_three_lines_and_a_repeat_writes_nothing() {
    let team = Team::offline();
    let dump = |password| {
        ["a", "b", "c"].map(|name| {
            secret(
                "proc",
                name,
                &[("password", if name == "b" { password } else { MARKER }), ("user", "u")],
            )
        })
    };
    team.with_dump(&["capture", "--yes"], &dump("old")).success();
    let (values, inventory, blocks) = (team.read(VALUES), team.read(INVENTORY), team.read(BLOCKS));

    refuses_dump(&team, &["proc/b"], &dump("new"), "pass --yes").stdout_has("`password` changed");
    team.with_dump(&["capture", "proc/b", "--yes"], &dump("new")).success();
    let after = team.read(VALUES);
    let changed = after
        .lines()
        .filter(|line| !values.contains(line))
        .map(|line| line.trim().split(':').next().unwrap());
    assert_eq!(
        changed.filter(|key| *key != "lastmodified").collect::<Vec<_>>(),
        ["password", "mac"]
    );
    assert_eq!((team.read(INVENTORY), team.read(BLOCKS)), (inventory, blocks));

    let before = team.snapshot();
    team.with_dump(&["capture"], &dump("new")).success().stdout_has("Nothing to write");
    team.assert_unchanged(&before);
}

#[test]
fn capturing_again_makes_the_stored_keys_equal_the_live_ones() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[secret("proc", "a", &[("kept", "1"), ("gone", "2")])]).success();
    let live = [secret("proc", "a", &[("kept", "1"), ("new", "3")])];
    team.with_dump(&["capture", "--yes"], &live).success();
    team.with_dump(&["diff", "proc/a"], &live).success();
    assert!(!team.read(VALUES).contains("gone"));
}

#[test]
fn a_dry_run_prints_the_plan_and_writes_nothing() {
    let team = Team::offline();
    let before = team.snapshot();
    let dry = team
        .with_dump(&["capture", "--dry-run", "-o", "json"], &[marked("proc", "a")])
        .success()
        .json();
    team.assert_unchanged(&before);
    let real = team.with_dump(&["capture", "-o", "json"], &[marked("proc", "a")]).success().json();
    assert_eq!((&dry["steps"], &dry["dry_run"]), (&real["steps"], &json!(true)));
    assert_eq!(dry["files"].as_array().unwrap()[1..], real["files"].as_array().unwrap()[1..]);
}

#[test]
fn what_a_custom_module_would_harm_is_refused_until_it_declares_support() {
    let team = Team::offline();
    for (extra, reason, feature) in [
        (
            json!({"type": "kubernetes.io/basic-auth"}),
            "its type is `kubernetes.io/basic-auth`",
            "k8s_type",
        ),
        (json!({"immutable": true}), "it is immutable", "immutable"),
        (json!({"data": {"store.p12": "//4A"}}), "`store.p12` is binary", "binary"),
        (json!({"data": {"pw": "ZcyB"}}), "`pw` is binary", "binary"),
        (json!({"metadata": {"generateName": "a"}}), "generateName", "generate_name"),
    ] {
        let live = [with(marked("proc", "a"), extra)];
        team.write("sadopt.yaml", "");
        refuses_dump(&team, &["proc/a"], &live, reason)
            .stderr_has("sadopt migrate module")
            .stderr_has(&format!("supports: [{feature}]"));
        team.configure(&format!("supports: [{feature}]"));
        team.with_dump(&["capture", "proc/a", "--dry-run"], &live).success();
    }
}

#[test]
fn one_refusal_stops_every_named_secret() {
    let team = Team::offline();
    for (extra, args, reason) in [
        (json!({"type": "helm.sh/release.v1"}), "--include-owned", "never adopted"),
        (
            json!({"metadata": {"annotations": {"cert-manager.io/certificate-name": "c"}}}),
            "-v",
            "owned by cert-manager",
        ),
        (
            json!({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z", "finalizers": ["a/b"]}}),
            "-v",
            "being deleted",
        ),
        (json!({"data": {"dsn_unencrypted": "eA=="}}), "-v", "dsn_unencrypted"),
    ] {
        refuses_dump(
            &team,
            &["proc/good", "proc/bad", args],
            &[marked("proc", "good"), with(marked("proc", "bad"), extra)],
            reason,
        );
    }
    refuses_dump(
        &team,
        &["proc/good", "proc/typo"],
        &[marked("proc", "good")],
        "`proc/typo` matches no Secret",
    );
}

#[test]
fn a_rule_that_would_leave_the_values_in_clear_is_refused() {
    let team = Team::offline();
    team.edit(".sops.yaml", "  - age", "  - encrypted_regex: ^(data|stringData)$\n    age");
    refuses_dump(&team, &[], &[marked("proc", "a")], "^(data|stringData)$")
        .stderr_has("secret_values");
}

#[test]
fn without_a_key_the_values_file_is_never_taken_for_empty() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    fs::remove_file(team.key_file()).unwrap();
    refuses_dump(&team, &[], &[marked("proc", "b")], VALUES)
        .stderr_has(team.recipient())
        .stderr_has("keys.txt");
}

#[test]
fn computed_data_is_overridden_only_by_name_and_with_consent() {
    let team = Team::offline();
    let live = [marked("proc", "app-settings")];
    team.with_dump(&["capture", "-A", "--yes"], &live)
        .success()
        .stdout_has("Terraform makes it already");
    refuses_dump(&team, &["proc/app-settings"], &live, "pass --yes")
        .stdout_has("in place of its computed data");
    let before = team.read(INVENTORY);
    team.with_dump(&["capture", "proc/app-settings", "--yes"], &live).success();
    assert_eq!(
        team.read(INVENTORY),
        before.replace("# не секрет\n", "# не секрет\n        adopt: true\n")
    );
}

#[test]
fn keys_are_chosen_checked_and_written_as_text() {
    let team = Team::offline();
    let key = r#"a"b\${c}%{d}: #e"#;
    team.with_dump(&["capture", "--key", key], &[marked("proc", "a")]).success();
    assert!(team.read(BLOCKS).contains(r#"this["a\"b\\$${c}%%{d}: #e"]"#));
    team.with_dump(&["diff", "proc/a"], &[marked("proc", "a")]).success();

    refuses_dump(&team, &["--key", "other"], &[marked("proc", "a")], "`sadopt mv` changes it");
    refuses_dump(&team, &["--key", key], &[marked("proc", "b")], "belongs to proc/a");
    refuses_dump(
        &team,
        &["--key", "k"],
        &[marked("proc", "b"), marked("proc", "c")],
        "2 Secrets are selected",
    );
}

#[test]
fn a_file_that_is_not_a_backup_keeps_its_name() {
    let team = Team::offline();
    team.write("backup.yaml", "mine: true\n");
    refuses_dump(
        &team,
        &["--backup", "backup.yaml"],
        &[marked("proc", "a")],
        "is not a backup of sadopt's",
    );
    team.with_dump(&["capture"], &[marked("proc", "a")])
        .success()
        .stderr_has("backup.yaml is not sadopt's");
    assert_eq!(team.read("backup.yaml"), "mine: true\n");
    team.with_dump(&["capture", "--backup", "saved/b.yaml"], &[marked("proc", "b")]).success();
    team.sadopt(&["rollback", "saved/b.yaml", "--repo-only"]).success().stdout_has("proc/b");
}

#[test]
fn an_import_block_that_someone_wrote_is_not_repeated() {
    let team = Team::offline();
    team.write(
        "live/stage/secrets/old.tf",
        "import {\n  to = kubernetes_secret.this[\"a\"]\n  id = \"proc/a\"\n}\n",
    );
    team.with_dump(&["capture", "--yes"], &[marked("proc", "a"), marked("proc", "b")])
        .success()
        .stderr_has("old.tf has the import block");
    assert!(!team.read(BLOCKS).contains("proc/a") && team.read(BLOCKS).contains("proc/b"));
    team.sadopt(&["release", "a"]).success().stderr_has("old.tf still imports proc/a");
}

#[test]
fn another_layout_is_configured() {
    let team = Team::offline();
    fs::rename(team.path(INVENTORY), team.path("inventory.yml")).unwrap();
    team.write("units/stage/main.tf", "module \"s\" {\n  source = \"example/secrets/k8s\"\n}\n");
    team.configure(
        "inventory: inventory.yml\nvalues: v/all.yaml\nvalues_path: ['{env}']\nunit: units/{env}",
    );
    refuses_dump(&team, &[], &[marked("proc", "a")], "name it as `address`");
    team.edit("sadopt.yaml", "units/{env}", "units/stage");
    refuses_dump(&team, &[], &[marked("proc", "a")], "`unit` needs `{env}`");
    team.edit("sadopt.yaml", "units/stage", "units/{env}");
    team.configure("address: module.s.kubernetes_secret_v1.main");
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    assert!(team.read("v/all.yaml").starts_with("stage:\n    a:\n"));
    assert!(
        team.read("units/stage/sadopt.tf").contains(r#"module.s.kubernetes_secret_v1.main["a"]"#)
    );
}

#[test]
#[ignore = "needs the real tools"]
fn sops_reads_the_values_and_the_backup() {
    let team = Team::online(Stack::Legacy);
    team.write(
        VALUES,
        "# prod only\nenvironments:\n  prod:\n    secret_values: {none: {}, unset: null}\n",
    );
    team.sops(&["encrypt", "-i", VALUES]).success();
    let live = team.create(
        "2024",
        json!({"data": {"1": "MTIzNA==", "true": "eA==", "null": "", "tls.crt": "1400"}}),
    );
    team.sadopt(&["capture", "2024", "-n", &team.namespace]).success();
    assert_eq!(
        team.decrypted(VALUES)["environments"],
        json!({"prod": {"secret_values": {"none": {}, "unset": null}}, "stage": {"secret_values": {"2024": live["data"]}}})
    );
    let backup = team.decrypted("backup.yaml");
    let manifest: Value =
        serde_json::from_str(backup["secrets"][team.reference("2024")].as_str().unwrap()).unwrap();
    assert_eq!(
        (manifest, &backup["sadopt_backup"]["cluster"]),
        (live, &json!(ApiServer::shared().id()))
    );
    team.sadopt(&["diff", &team.reference("2024")]).success();
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn bulk_capture_selects_skips_and_asks() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let (first, second) = (team.namespace.as_str(), &server.namespace());
    team.create("db", json!({"metadata": {"labels": {"tier": "data"}}}));
    team.create("web", json!({}));
    team.create("web-old", json!({}));
    team.create("chart", json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "r"}}}));
    team.create("record", json!({"type": "helm.sh/release.v1"}));
    server.create_secret(&marked(second, "db"));
    let planned = |args: &[&str]| {
        let plan =
            team.sadopt(&[&["capture", "--dry-run", "-o", "json"], args].concat()).success().json();
        let steps = plan["steps"].as_array().unwrap().iter();
        let steps = steps.map(|step| {
            format!("{} {}", step["action"].as_str().unwrap(), step["subject"].as_str().unwrap())
        });
        steps.collect::<Vec<_>>().join(", ").replace(&format!("{first}/"), "")
    };
    assert_eq!(planned(&["-n", first, "-l", "tier=data"]), "adopt db");
    assert_eq!(planned(&[&format!("{first}/web*"), "--exclude", "*-old"]), "adopt web");
    assert_eq!(planned(&["-n", first, "--exclude", "web*"]), "adopt db, skip chart, skip record");
    assert_eq!(
        planned(&["-n", first, "--exclude", "web*", "--include-owned"]),
        "adopt chart, adopt db, skip record"
    );

    team.refuses(&["capture", "-n", first], "pass --yes");
    team.refuses(&["capture", "-n", "no-such-namespace", "--yes"], "no-such-namespace");
    team.refuses(&["capture", "db"], "has no namespace");
    team.refuses(&["capture"], "no Secret is selected");
    team.sadopt(&["capture", "-n", first, "-n", second, "--yes"]).success();
    let keys: Vec<_> = team.stored().as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        keys,
        [format!("{first}/db"), format!("{second}/db"), "web".into(), "web-old".into()]
    );
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn on_a_terminal_a_picker_opens_and_the_answer_decides() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    for name in ["first", "second", "third"] {
        team.create(name, json!({}));
    }
    // The picker offers all that the user may see, which is kept to this namespace.
    let token = server.user_with(&[Grant::secrets(&team.namespace, &["get", "list"])]);
    let mut config = server.kubeconfig_for("stage", &token);
    config["contexts"][0]["context"]["namespace"] = team.namespace.clone().into();
    team.write_contexts(&[config, ApiServer::other().kubeconfig("prod")]);
    let run = |answer: &str| {
        let mut command = team.sadopt_command(&["capture"]);
        let mut terminal =
            Terminal::start(command.env_remove("SADOPT_ENV").env_remove("KUBE_CONTEXT"), 100);
        terminal.expect("Which environment?").expect("stage").send("jj\n");
        terminal.expect("Which context is stage?").expect("prod").send("jj\n");
        terminal
            .expect("/third")
            .send(" jj \n")
            .expect("Capture 2 Secrets into stage?")
            .send(answer)
            .finish()
    };
    let before = team.snapshot();
    run("n\n").code(2).stdout_has("cancelled");
    team.assert_unchanged(&before);
    run("y\n").success().no_marker();
    assert_eq!(Vec::from_iter(team.stored().as_object().unwrap().keys()), ["first", "third"]);
}

#[test]
fn an_included_file_and_its_template_are_read() {
    let team = Team::offline();
    team.write(
        "live/stage/secrets/terragrunt.hcl",
        "include \"common\" {\n  path = \"${get_repo_root()}/_common/secrets.hcl\"\n}\n",
    );
    let generator = "generate \"more\" {\n  path = \"more.tf\"\n  contents = templatefile(\"${get_parent_terragrunt_dir()}/more.tftpl\", {})\n}\n";
    team.write(
        "_common/secrets.hcl",
        format!(
            "terraform {{\n  source = \"${{get_repo_root()}}/modules/k8s-secret\"\n}}\n{generator}"
        ),
    );
    team.write("_common/more.tftpl", "%{ for s in adopted }\nimport {\n  to = kubernetes_secret.this[\"${s.name}\"]\n}\n%{ endfor }\n");
    team.with_dump(&["capture"], &[marked("proc", "a")])
        .success()
        .stderr_has("_common/secrets.hcl has the import block");
    team.write("_common/more.tftpl", "");
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    assert!(team.read(BLOCKS).contains("kubernetes_secret.this[\"a\"]"));
}

#[test]
fn in_bulk_a_secret_that_the_rule_would_leave_in_clear_is_skipped() {
    let team = Team::offline();
    let live = [marked("proc", "a"), secret("proc", "b", &[("dsn_unencrypted", MARKER)])];
    team.with_dump(&["capture", "--yes"], &live)
        .success()
        .stdout_has("would leave `dsn_unencrypted` in clear");
    team.assert_no_marker();
}

#[test]
fn git_does_not_see_the_backups() {
    let team = Team::offline();
    team.git(&["init", "-q"]).success();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    assert!(!team.git(&["status", "--porcelain", "-uall"]).stdout.contains("backup"));
}

#[test]
fn git_ignores_the_backup_whether_or_not_the_team_has_seen_to_it() {
    for (shared, needs_own) in [("/backup.yaml\n", false), ("backup.yaml/\n", true)] {
        let team = Team::under_git();
        team.write(".gitignore", shared);
        fs::remove_file(team.path("backup.yaml")).unwrap();
        team.capture("cache", &[("k", "v")]);
        team.git(&["check-ignore", "backup.yaml"]).success();
        assert_eq!(team.read(".git/info/exclude").contains("backup.yaml"), needs_own);
        assert_eq!(team.read(".gitignore"), shared);
    }
}

#[test]
fn an_exclusion_that_may_mean_a_namespace_is_refused() {
    let team = Team::offline();
    let secrets = [marked("redis", "redis"), marked("redis", "other"), marked("proc", "db")];
    refuses_dump(&team, &["-A", "--exclude", "redis", "--yes"], &secrets, "write 'redis/*' or");
    refuses_dump(&team, &["-A", "--exclude", "re*", "--yes"], &secrets, "write 're*/*' or");
    team.with_dump(&["scan", "--exclude", "proc"], &secrets).code(2).stderr_has("'proc/*'");
    team.with_dump(&["capture", "redis/*", "--exclude", "redis", "--yes"], &secrets).success();
    assert!(
        !team.read(BLOCKS).contains("redis/redis") && team.read(BLOCKS).contains("redis/other")
    );
}

#[test]
fn a_bulk_capture_leaves_a_pending_change() {
    let (team, secrets) = (Team::offline(), [marked("proc", "db"), marked("proc", "cache")]);
    let capture = || team.with_dump(&["capture", "-A", "--yes"], &secrets).success();
    capture();

    team.set("db", "pending", "value");
    let before = team.snapshot();
    capture().stdout_has("`pending` only stored (changed in: repository)");
    team.assert_unchanged(&before);
}

#[test]
fn terraform_is_named_as_a_writer_only_where_it_is_not_this_repository() {
    let team = Team::offline();
    let writer = json!({"manager": "HashiCorp", "fieldsV1": {"f:data": {}}});
    let secrets = [with(marked("proc", "db"), json!({"metadata": {"managedFields": [writer]}}))];
    let capture = |flags: &[&str]| {
        team.with_dump(&[&["capture", "proc/db"], flags].concat(), &secrets).success()
    };
    capture(&["--include-owned"]).stderr_has("Terraform may also write");
    team.sadopt(&["release", "db"]).success();
    assert!(!capture(&[]).stderr.contains("may also write"));
}

#[test]
fn a_state_is_never_taken_and_another_stacks_secret_only_on_request() {
    let team = Team::offline();
    let described = |name, metadata| with(marked("proc", name), json!({"metadata": metadata}));
    let written = json!([{"manager": "HashiCorp", "fieldsV1": {"f:data": {"f:password": {}}}}]);
    let secrets = [
        described("tfstate-default-net", json!({"labels": {"tfstate": "true"}})),
        described("of-another-stack", json!({"managedFields": written})),
        described("postgres.main", json!({"labels": {"application": "spilo"}})),
    ];
    let scan = team.with_dump(&["scan", "-n", "proc", "-o", "json"], &secrets).success().json();
    let states = scan["secrets"].as_array().unwrap().iter().map(|row| &row["state"]);
    assert_eq!(states.filter(|state| *state == "owned").count(), 3);
    let before = team.snapshot();
    team.with_dump(&["capture", "-n", "proc", "--yes"], &secrets).success();
    team.assert_unchanged(&before);
    refuses_dump(&team, &["proc/of-another-stack"], &secrets, "owned by Terraform");

    team.with_dump(&["capture", "-n", "proc", "--include-owned", "--yes"], &secrets).success();
    let inventory = team.read(INVENTORY);
    assert!(inventory.contains("of-another-stack") && !inventory.contains("tfstate"));
}

#[test]
fn a_registry_secret_gets_the_entry_type_for_which_the_module_makes_one() {
    let team = Team::offline();
    let registry = secret("proc", "pull", &[(".dockerconfigjson", r#"{"auths": {}}"#)]);
    let registry = [with(registry, json!({"type": "kubernetes.io/dockerconfigjson"}))];
    refuses_dump(&team, &["proc/pull"], &registry, "supports: [dockerconfigjson]");

    let module =
        include_str!("../../fixtures/team-replica/repository/terraform/modules/k8s-secret/main.tf");
    team.write("modules/k8s-secret/main.tf", module);
    team.with_dump(&["capture", "proc/pull"], &registry).success();
    let inventory = team.read(INVENTORY);
    assert!(inventory.contains("type: dockerconfigjson") && !inventory.contains("k8s_type"));
    team.sadopt(&["check"]).success();
    team.with_dump(&["diff", "proc/pull"], &registry).success();
}

#[test]
fn the_namespace_flag_supplies_what_a_manifest_lacks() {
    let team = Team::offline();
    let bare = with(marked("", "db"), json!({"metadata": {"namespace": null}}));
    let secrets = [bare, marked("elsewhere", "web")];
    refuses_dump(&team, &["-n", "proc,other", "--yes"], &secrets, "has no metadata.namespace");
    team.with_dump(&["capture", "-n", "proc", "--yes"], &secrets).success().stdout_has("proc/db");
    assert!(!team.read(INVENTORY).contains("web"));
    team.with_dump(&["diff", "-n", "proc", "db"], &secrets).success();
}
