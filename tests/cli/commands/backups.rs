//! Where backups are kept, and how much of one a rollback undoes.

use serde_json::{Value, json};

use crate::support::secrets::{marked, with};
use crate::support::team::Team;
use crate::support::{ApiServer, Person, Stack};

fn listed(team: &Team, args: &[&str]) -> Vec<Value> {
    team.sadopt(&[&["backup", "--list", "-o", "json"], args].concat()).success().json()["backups"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
#[ignore = "needs the real tools"]
fn backups_outlive_git_clean_and_a_worktree_and_follow_the_keys() {
    let team = Team::under_git();
    let worktree = team.home("worktree");
    let worktree = worktree.to_str().unwrap();
    team.git(&["worktree", "add", "-q", worktree]).success();
    team.sadopt(&["-C", worktree, "release", "db"]).success();
    team.git(&["worktree", "remove", "--force", worktree]).success();
    team.set("db", "user", "other");
    let newcomer = Person::new();
    team.sadopt(&["keys", "add", &newcomer.recipient]).success();
    team.commit();
    let path = listed(&team, &[])[2]["path"].as_str().unwrap().to_owned();
    assert!(path.starts_with(".sadopt/backups/"));
    team.git(&["clean", "-qfdx"]).success();

    let kept = listed(&team, &["proc/db"]);
    assert_eq!(
        Vec::from_iter(kept.iter().map(|backup| &backup["command"])),
        ["capture", "release", "set"]
    );
    assert!(kept.iter().all(|backup| backup["secrets"] == json!(["proc/db"])
        && newcomer.can_read(&team, backup["path"].as_str().unwrap())));
    assert!(listed(&team, &["proc/other"]).is_empty());
    team.sadopt(&["rollback", &path, "--yes"]).success().stdout_has("made by `set` at 20");
    assert_eq!(team.sadopt(&["get", "db", "user"]).success().stdout, "admin");
}

#[test]
fn a_rollback_past_newer_backups_names_them_and_asks_and_labels_count() {
    let team = Team::under_git();
    let labelled = with(marked("proc", "cache"), json!({"metadata": {"labels": {"app": "x"}}}));
    team.with_dump(&["capture"], &[labelled]).success();
    team.set("db", "user", "other");
    team.refuses(&["rollback", "backup.yaml"], "pass --yes")
        .stdout_has("made by `capture`")
        .stdout_has("1 newer backup after it, by `set`");

    team.sadopt(&["release", "db", "cache"]).success();
    let release = listed(&team, &["-l", "app=x"]).pop().unwrap();
    assert_eq!(release["secrets"], json!(["proc/cache"]));
    team.sadopt(&["rollback", release["path"].as_str().unwrap(), "-l", "app=x", "--yes"]).success();
    team.sadopt(&["get", "cache", "password"]).success();
    team.sadopt(&["get", "db", "password"]).code(2);
}

#[test]
#[ignore = "needs the real tools"]
fn a_rollback_leaves_the_live_secrets_that_its_command_did_not_take() {
    let team = Team::online(Stack::Current);
    let dump = team.create("db", json!({}));
    team.rotate("db", "password", "rotated");
    let rotated = team.live("db");
    team.with_dump(&["capture"], &[dump]).success();
    team.sadopt(&["rollback", "backup.yaml", "--yes"])
        .success()
        .stdout_has("unadopt")
        .stdout_has("read a dump");
    assert_eq!(team.live("db"), rotated);

    team.sadopt(&["capture", &team.reference("db")]).success();
    team.create("web", json!({}));
    team.sadopt(&["capture", "-n", &team.namespace, "--yes"]).success();
    team.rotate("db", "password", "again");
    let rotated = team.live("db");
    team.sadopt(&["rollback", "backup.yaml", "--yes"]).success().stdout_has("did not change it");
    assert_eq!(team.live("db"), rotated);

    team.sadopt(&["capture", &team.reference("db"), "--yes"]).success();
    team.sadopt_with_input(&["set", "db", "pending"], "change").success();
    let release = || {
        team.sadopt(&["release", "db"]).success();
        listed(&team, &[]).pop().unwrap()
    };
    team.sadopt(&["rollback", release()["path"].as_str().unwrap(), "--yes"])
        .success()
        .stdout_has("readopt");
    let release = release();
    team.rotate("db", "password", "after the release");
    let before = team.snapshot();
    team.sadopt(&["rollback", release["path"].as_str().unwrap(), "--yes"])
        .code(1)
        .stdout_has("changed in the cluster after it was given up");
    team.assert_unchanged(&before);
}

#[test]
#[ignore = "needs the real tools"]
fn a_rollback_rebinds_to_a_rebuilt_cluster_and_never_to_another_environments() {
    let (mut team, rebuilt) = (Team::online(Stack::Current), ApiServer::other());
    let original = team.adopt("db");
    rebuilt.create_namespace(&team.namespace);
    team.write_contexts(&[ApiServer::shared().kubeconfig("stage"), rebuilt.kubeconfig("new")]);
    team.set_env("KUBE_CONTEXT", "new");
    let rollback = ["rollback", "backup.yaml", "--cluster-only", "--rebind"];
    let settings = team.read("sadopt.yaml");
    for prod in [format!("cluster: {}", rebuilt.id()), "context: new".to_owned()] {
        team.write("sadopt.yaml", format!("{settings}  prod:\n    {prod}\n"));
        team.refuses(&[&rollback[..], &["--yes"]].concat(), "this is the cluster of prod");
    }
    team.write("sadopt.yaml", settings);
    team.refuses(&rollback, "Bind stage to")
        .stdout_has(&ApiServer::shared().id())
        .stdout_has(&rebuilt.id());
    assert_eq!(rebuilt.secret(&team.namespace, "db"), None);

    team.sadopt(&[&rollback[..], &["--yes"]].concat()).success();
    assert_eq!(rebuilt.secret(&team.namespace, "db").unwrap()["data"], original["data"]);
    team.sadopt(&["diff", &team.reference("db")]).success();
    team.refuses(&["diff", "--context=stage"], "is bound to cluster");
}
