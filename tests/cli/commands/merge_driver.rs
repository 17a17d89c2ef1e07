//! `merge-driver`, under real merges and rebases.

use serde_json::json;

use crate::support::secrets::secret;
use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};
use crate::support::{ApiServer, MARKER, Person, Terminal};

fn with_driver() -> Team {
    let team = Team::under_git();
    team.sadopt(&["merge-driver", "--install"]).success();
    team.commit();
    team
}

fn stored_keys(team: &Team) -> Vec<String> {
    team.stored().as_object().unwrap().keys().cloned().collect()
}

#[test]
fn installing_twice_changes_nothing_and_other_attributes_stay() {
    let team = Team::under_git();
    team.configure("values: secret [values].yaml");
    team.write(".gitattributes", "*.sh eol=lf");
    let before = team.snapshot();
    team.sadopt(&["merge-driver", "--install", "--dry-run"]).success();
    team.assert_unchanged(&before);
    team.git(&["config", "merge.sadopt.driver"]).code(1);

    team.sadopt(&["merge-driver", "--install"]).success();
    team.sadopt(&["merge-driver", "--install"]).success().stdout_has("Nothing to write");
    assert!(team.read(".gitattributes").starts_with("*.sh eol=lf\n"));
    for path in ["secret [values].yaml", INVENTORY, BLOCKS, "sadopt.yaml", ".sops.yaml"] {
        team.git(&["check-attr", "merge", "--", path]).stdout_has("merge: sadopt");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn different_secrets_and_keys_merge_and_rebase_with_their_ciphertext_and_comments() {
    for command in ["merge", "rebase"] {
        let team = with_driver();
        let ours = || {
            team.capture("cache", &[("k", MARKER)]);
            team.set("db", "user", "ours");
            team.configure("environments:\n  stage:\n    context: mine");
        };
        let theirs = || {
            team.capture("queue", &[("k", MARKER)]);
            team.set("db", "password", "theirs");
            team.edit(INVENTORY, "      - name: queue", "      # Очередь\n      - name: queue");
            team.configure("environments:\n  prod:\n    context: yours");
        };
        team.diverge(ours, theirs);
        let sides = ["main", "topic"]
            .map(|branch| team.git(&["show", &format!("{branch}:{VALUES}")]).stdout)
            .concat();

        team.git(&[command, "topic"]).success().no_marker();

        assert_eq!(stored_keys(&team), ["cache", "db", "queue"]);
        assert_eq!(team.stored()["db"], json!({"password": "dGhlaXJz", "user": "b3Vycw=="}));
        let is_renewed = |line: &str| line.contains(" mac:") || line.contains(" lastmodified:");
        assert!(team.read(VALUES).lines().all(|line| sides.contains(line) || is_renewed(line)));
        assert!(
            team.read(INVENTORY).contains("      # Очередь\n      - name: queue\n")
                && team.read(INVENTORY).contains("- name: cache")
        );
        assert_eq!(team.read(BLOCKS).matches("import {").count(), 3);
        assert!(
            team.read("sadopt.yaml").contains("mine") && team.read("sadopt.yaml").contains("yours")
        );
        assert_eq!(team.git(&["status", "--porcelain"]).stdout, "");
        team.assert_no_marker();
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_release_on_one_side_keeps_its_guard() {
    let team = with_driver();
    team.diverge(
        || team.capture("cache", &[("k", "v")]),
        || drop(team.sadopt(&["release", "db"]).success()),
    );
    team.git(&["merge", "topic"]).success();
    assert_eq!(stored_keys(&team), ["cache"]);
    let blocks = team.read(BLOCKS);
    assert!(
        blocks.contains("prevent_destroy")
            && blocks.contains("id = \"proc/cache\"")
            && !blocks.contains("id = \"proc/db\""),
        "{blocks}"
    );
    assert!(!team.read(INVENTORY).contains("name: db"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_removed_recipient_stays_out_and_a_new_one_can_merge() {
    for command in ["merge", "rebase"] {
        let (team, leaver, newcomer) = (with_driver(), Person::new(), Person::new());
        team.sadopt(&["keys", "add", &leaver.recipient]).success();
        team.commit();
        let ours = || {
            team.sadopt(&["keys", "add", &newcomer.recipient]).success();
            team.capture("cache", &[("k", "v")]);
        };
        team.diverge(ours, || {
            drop(team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success())
        });
        let known_to_leaver = team.read(VALUES);

        team.git(&[command, "topic"]).success();

        assert_eq!(stored_keys(&team), ["cache", "db"]);
        assert!(newcomer.can_read(&team, VALUES) && !leaver.can_read(&team, VALUES));
        assert!(
            team.read(VALUES)
                .lines()
                .filter(|line| line.contains("ENC["))
                .all(|line| !known_to_leaver.contains(line))
        );
        team.sadopt(&["keys", "list"]).success().stdout_has("2 recipients; .sops.yaml agrees");
    }
}

#[test]
fn a_recipient_whom_both_sides_added_and_one_removed_does_not_return() {
    for (command, remover) in [
        (&["merge", "topic"][..], "main"),
        (&["merge", "topic"], "topic"),
        (&["merge", "--squash", "topic"], "topic"),
        (&["rebase", "topic"], "topic"),
    ] {
        for is_repaired in [false, true] {
            let (team, leaver) = (with_driver(), Person::new());
            let add = |side| {
                team.sadopt(&["keys", "add", &leaver.recipient]).success();
                team.set("db", if is_repaired { "user" } else { side }, side);
            };
            team.diverge(|| add("ours"), || add("theirs"));
            team.git(&["switch", "-q", remover]).success();
            team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
            team.commit();
            team.git(&["switch", "-q", "main"]).success();

            let mut output = team.git(command).code(is_repaired.into());
            if is_repaired {
                output =
                    team.sadopt(&["merge-driver", "--repair", "--theirs", "*", "--yes"]).success();
            }

            output.stderr_has("one side has removed it");
            leaver.sadopt(&team, &["get", "db", "user"]).code(2).stderr_has("you hold no key");
            team.sadopt(&["get", "db", "password"]).success();
        }
    }
}

#[test]
fn a_removal_after_branches_merged_each_other_brings_no_old_value_back() {
    for (remover, first) in
        [("topic", "main"), ("main", "main"), ("topic", "topic"), ("main", "topic")]
    {
        let (mut team, leaver) = (with_driver(), Person::new());
        team.git(&["branch", "topic"]).success();
        // git merges the two common ancestors in the order of their dates.
        for branch in ["main", "topic"] {
            let year = if branch == first { 2031 } else { 2032 };
            team.set_env("GIT_COMMITTER_DATE", format!("{year}-01-01T00:00:00Z"));
            team.git(&["switch", "-q", branch]).success();
            match branch {
                "main" => drop(team.sadopt(&["keys", "add", &leaver.recipient]).success()),
                _ => team.set("db", "user", "mistake"),
            }
            team.commit();
        }
        team.set_env("GIT_COMMITTER_DATE", "2033-01-01T00:00:00Z");
        team.git(&["merge", "main"]).success();
        team.set("db", "user", "admin");
        team.commit();
        team.git(&["switch", "-q", "main"]).success();
        team.git(&["merge", "topic~2"]).success();
        team.git(&["switch", "-q", remover]).success();
        team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
        team.commit();
        team.git(&["switch", "-q", "main"]).success();
        assert_eq!(team.git(&["merge-base", "--all", "main", "topic"]).stdout.lines().count(), 2);

        team.git(&["merge", "topic"]).success();

        assert_eq!(team.sadopt(&["get", "db", "user"]).stdout, "admin");
        leaver.sadopt(&team, &["get", "db", "user"]).code(2);
    }
}

#[test]
fn a_recipient_whose_removal_both_sides_know_can_be_added_again() {
    let (team, returner) = (with_driver(), Person::new());
    for action in ["add", "remove"] {
        team.sadopt(&["keys", action, &returner.recipient, "--yes"]).success();
        team.commit();
    }
    let add = || drop(team.sadopt(&["keys", "add", &returner.recipient]).success());
    team.diverge(|| team.set("db", "user", "ours"), add);
    team.git(&["merge", "topic"]).success().stderr_has("This merge lets `age1");
    assert_eq!(returner.sadopt(&team, &["get", "db", "user"]).stdout, "ours");
}

#[test]
#[ignore = "needs the real tools"]
fn a_true_conflict_is_named_and_settled_key_by_key() {
    let team = with_driver();
    let change = |side: &str| {
        team.set("db", "password", &format!("{side} {MARKER}"));
        team.set("db", "user", side);
        team.set("db", side, "1");
        team.edit(INVENTORY, "LOG_LEVEL: info", &format!("LOG_LEVEL: {side}"));
    };
    team.diverge(|| change("ours"), || change("theirs"));

    team.git(&["merge", "topic"])
        .code(1)
        .no_marker()
        .stderr_has("`environments.stage.secret_values.db.password`");
    assert_eq!(
        (&team.stored()["db"]["user"], &team.stored()["db"]["theirs"]),
        (&json!("b3Vycw=="), &json!("MQ=="))
    );
    assert!(
        team.read(INVENTORY).contains(
            "<<<<<<< ours\n          LOG_LEVEL: ours\n=======\n          LOG_LEVEL: theirs\n"
        ),
        "{}",
        team.read(INVENTORY)
    );
    team.refuses(&["get", "db", "user"], "sadopt merge-driver --repair");
    insta::assert_snapshot!(team.refuses(&["merge-driver", "--repair", "--theirs", "user"], "both sides changed"), @r"
    --- stderr
    error: nothing was written, because both sides changed these:
      environments.stage.secret_values.db.password
      environments.stage.secrets.proc/app-settings.custom_keys.LOG_LEVEL
    hint: choose for each with --ours KEY or --theirs KEY, where KEY is any part of its name
    --- exit 2
    ");
    team.refuses(
        &["merge-driver", "--repair", "--theirs", "usr", "--ours", "*", "--yes"],
        "no conflict has `usr`",
    );

    team.sadopt(&[
        "merge-driver",
        "--repair",
        "--theirs",
        "db.user",
        "--theirs",
        "app-settings",
        "--ours",
        "*",
        "--yes",
    ])
    .success();
    team.commit();
    assert_eq!(team.stored()["db"]["user"], json!("dGhlaXJz"));
    assert!(team.stored()["db"]["password"].as_str().unwrap().starts_with("b3Vycy"));
    assert!(
        team.read(INVENTORY).contains("LOG_LEVEL: theirs")
            && !team.read(INVENTORY).contains("ours")
    );
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn without_a_key_the_merge_stops_and_can_be_finished_later() {
    let (team, stranger) = (with_driver(), Person::new());
    team.diverge(|| team.set("db", "a", "1"), || team.set("db", "b", "2"));
    let ours = team.read(VALUES);
    stranger
        .run(&team, "git", &["merge", "topic"])
        .code(1)
        .stderr_has("you hold no key")
        .stderr_has("has none of their changes yet");
    assert_eq!(team.read(VALUES), ours);
    team.sadopt(&["merge-driver", "--repair", "--yes"]).success();
    assert_eq!(team.stored()["db"].as_object().unwrap().len(), 4);
}

#[test]
#[ignore = "needs the real tools"]
fn a_merge_without_the_driver_is_repaired_from_its_parents() {
    for (strategy, symptom) in
        [(None, "conflict markers"), (Some("-Xtheirs"), "the MAC does not match")]
    {
        let team = Team::under_git();
        let ours = || {
            team.set("db", "password", "ours");
            team.configure("supports: [binary]");
        };
        let theirs = || {
            team.capture("queue", &[("k", "v")]);
            team.configure("import_blocks: true");
        };
        team.diverge(ours, theirs);
        team.git(&Vec::from_iter(["merge", "--no-commit", "topic"].into_iter().chain(strategy)));
        team.commit();
        team.write("README.md", "later work");
        team.commit();

        team.refuses(&["get", "db", "user"], symptom).stderr_has("`sadopt merge-driver --repair`");
        team.refuses(&["merge-driver", "--repair"], "pass --yes");
        team.sadopt(&["merge-driver", "--repair", "--yes"]).success();

        assert_eq!(
            (stored_keys(&team), &team.stored()["db"]["password"]),
            (vec!["db".to_owned(), "queue".to_owned()], &json!("b3Vycw=="))
        );
        team.sadopt(&["get", "db", "user"]).success();
        team.sadopt(&["merge-driver", "--repair"]).success().stdout_has("Nothing to write");
    }
}

#[test]
fn damage_that_no_merge_did_is_not_papered_over() {
    let team = Team::under_git();
    let text = team.read(VALUES);
    team.edit(VALUES, text.split_inclusive('\n').find(|line| line.contains(" user:")).unwrap(), "");
    team.commit();
    team.refuses(&["merge-driver", "--repair", "--yes"], "is no merge that could be redone");
}

#[test]
fn on_a_terminal_each_conflict_is_asked_about() {
    let team = with_driver();
    team.diverge(|| team.set("db", "password", "ours"), || team.set("db", "password", "theirs"));
    team.git(&["merge", "topic"]).code(1);
    let mut terminal =
        Terminal::start(&team.sadopt_command(&["merge-driver", "--repair", "--yes"]), 120);
    terminal.expect("db.password.").expect("theirs").send("jj\n").finish().success();
    assert_eq!(team.sadopt(&["get", "db", "password"]).stdout, "theirs");
}

#[test]
fn an_address_that_lost_a_conflict_stays_in_the_chain_of_moves() {
    for (theirs, last) in [
        (&["release", "db"][..], "sadopt_released[\"proc/db\"]"),
        (&["mv", "db", "other"], "this[\"other\"]"),
    ] {
        let team = with_driver();
        team.diverge(
            || drop(team.sadopt(&["mv", "db", "pg"]).success()),
            || drop(team.sadopt(theirs).success()),
        );
        team.git(&["merge", "topic"]).code(1);
        // Only our side touched the values under `pg`, so they outlive their entry.
        team.sadopt(&["merge-driver", "--repair", "--theirs", "*", "--yes"])
            .code(1)
            .stderr_has("no entry has the resource key `pg`");
        let moves = [("this[\"pg\"]", "this[\"db\"]"), ("this[\"db\"]", last)];
        for block in moves.map(|(from, to)| {
            format!("from = kubernetes_secret.{from}\n  to   = kubernetes_secret.{to}")
        }) {
            assert!(team.read(BLOCKS).contains(&block), "{}", team.read(BLOCKS));
        }
    }
}

#[test]
fn a_changed_value_can_follow_a_key_that_the_other_side_moved() {
    for (side, expected) in [("--theirs", "rotated"), ("--ours", MARKER)] {
        let team = with_driver();
        team.diverge(
            || drop(team.sadopt(&["mv", "db", "pg"]).success()),
            || team.set("db", "password", "rotated"),
        );
        team.git(&["merge", "topic"]).code(1);
        team.sadopt(&["merge-driver", "--repair", side, "db", "--yes"]).success();
        assert_eq!(team.sadopt(&["get", "pg", "password"]).stdout, expected);
        team.write("plan.json", r#"{"format_version": "1.2", "planned_values": {}}"#);
        for command in
            [&["set", "pg", "more", "--generate"][..], &["decrypt"], &["verify", "plan.json"]]
        {
            assert_eq!(team.refuses(command, "in conflict").stdout, "");
        }
        std::fs::remove_file(team.path("plan.json")).unwrap();
        team.sadopt(&["check"]).code(1).stdout_has("[unmerged]");
        team.git(&["add", "-A"]).success();
        team.sadopt(&["check"]).success();
    }
}

#[test]
fn two_secrets_that_took_one_key_are_never_mixed() {
    let team = with_driver();
    let capture = |namespace| {
        drop(
            team.with_dump(&["capture"], &[secret(namespace, "cache", &[("password", namespace)])])
                .success(),
        )
    };
    team.diverge(|| capture("proc"), || capture("shop"));
    team.git(&["merge", "topic"]).code(1);
    team.refuses(
        &["merge-driver", "--repair", "--theirs", "secret_values", "--ours", "*", "--yes"],
        "the other's values",
    );
    team.sadopt(&["merge-driver", "--repair", "--theirs", "cache", "--yes"]).success();
    assert_eq!(team.sadopt(&["get", "shop/cache", "password"]).stdout, "shop");
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_does_not_start_on_half_a_merge() {
    let team = with_driver();
    team.write_kubeconfig(&ApiServer::shared().kubeconfig("stage"));
    team.diverge(|| team.set("db", "password", "ours"), || team.set("db", "password", "theirs"));
    let exec = ["exec", "--", "sh", "-c", "echo started"];
    team.sadopt(&exec).success().stdout_has("started");
    team.git(&["merge", "topic"]).code(1);
    assert_eq!(team.refuses(&exec, "in conflict").stdout, "");
}

#[test]
fn a_squash_that_was_given_up_lets_no_removed_recipient_return() {
    let (team, leaver) = (with_driver(), Person::new());
    let add = |side| {
        team.sadopt(&["keys", "add", &leaver.recipient]).success();
        team.set("db", "user", side);
    };
    team.diverge(|| add("ours"), || add("theirs"));
    team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
    team.commit();
    team.git(&["switch", "-qc", "later"]).success();
    team.set("db", "other", "value");
    team.commit();
    team.git(&["switch", "-q", "main"]).success();
    team.git(&["merge", "--squash", "later"]).success();
    team.git(&["restore", "--staged", "--worktree", "."]).success();

    team.git(&["cherry-pick", "topic"]).code(1);
    team.sadopt(&["merge-driver", "--repair", "--theirs", "*", "--yes"])
        .stderr_has("has removed it");
    leaver.sadopt(&team, &["get", "db", "user"]).code(2).stderr_has("you hold no key");
}

#[test]
#[ignore = "needs the real tools"]
fn a_conflict_that_two_branches_settled_in_opposite_ways_is_a_conflict_again() {
    let team = with_driver();
    team.diverge(|| team.set("db", "user", "main"), || team.set("db", "user", "topic"));
    team.git(&["tag", "before"]).success();
    for (branch, other) in [("main", "topic"), ("topic", "before")] {
        team.git(&["switch", "-q", branch]).success();
        team.git(&["merge", other]).code(1);
        team.sops(&["decrypt", VALUES]).success();
        team.sadopt(&["merge-driver", "--repair", "--ours=*", "--yes"]).success();
        team.commit();
    }
    team.git(&["merge", "main"]).code(1).stderr_has("db.user");
    team.sadopt(&["merge-driver", "--repair", "--yes"]).code(2).stderr_has("db.user");
    team.sadopt(&["merge-driver", "--repair", "--theirs=user", "--yes"]).success();
    team.commit();
    assert_eq!(team.sadopt(&["get", "db", "user"]).success().stdout, "main");
}

#[test]
fn one_key_can_be_settled_differently_in_each_environment() {
    let team = with_driver();
    team.with_dump(&["capture", "-e", "prod"], &[secret("proc", "db", &[("user", "admin")])])
        .success();
    team.commit();
    let set = |value| {
        for env in ["stage", "prod"] {
            team.sadopt_with_input(&["set", "-e", env, "db", "user", "--yes"], value).success();
        }
    };
    team.diverge(|| set("ours"), || set("theirs"));
    team.git(&["merge", "topic"]).code(1);
    team.sadopt(&["merge-driver", "--repair", "--ours=stage", "--theirs=prod", "--yes"]).success();
    let get = |env| team.sadopt(&["get", "-e", env, "db", "user"]).success().stdout;
    assert_eq!([get("stage"), get("prod")], ["ours", "theirs"]);
}
