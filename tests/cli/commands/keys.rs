//! `keys`, and the keys that need a program or a passphrase.

use std::fs;

use age::secrecy::SecretString;
use serde_json::json;

use crate::support::team::{Team, VALUES};
use crate::support::{Output, Person, Sandbox, Stack, tools};

/// The values file, `backup.yaml`, and every kept backup.
fn encrypted_files(team: &Team) -> Vec<String> {
    let kept = fs::read_dir(team.path(".sadopt/backups"))
        .unwrap()
        .map(|file| file.unwrap().path().display().to_string());
    kept.filter(|path| path.ends_with(".yaml"))
        .chain([VALUES, "backup.yaml"].map(String::from))
        .collect()
}

fn ciphertext(team: &Team) -> String {
    team.read(VALUES).split_once("\nsops:").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs the real tools"]
fn joining_and_leaving_reach_the_values_the_rule_and_the_backups() {
    let (team, newcomer) = (Team::under_git(), Person::new());
    let (rules, stored, before) = (team.read(".sops.yaml"), team.stored(), ciphertext(&team));
    let readable =
        || Vec::from_iter(encrypted_files(&team).iter().map(|path| newcomer.can_read(&team, path)));

    team.sadopt(&["keys", "add", &newcomer.recipient]).success();
    assert_eq!((readable(), ciphertext(&team)), (vec![true; 3], before.clone()));
    assert!(team.read(".sops.yaml").contains(&newcomer.recipient));
    team.sadopt(&["keys", "add", &newcomer.recipient]).success().stdout_has("Nothing to write");
    let their_copy = team.read(VALUES);

    team.refuses(&["keys", "remove", &newcomer.recipient], "pass --yes");
    team.sadopt(&["keys", "remove", &newcomer.recipient, "--yes"])
        .success()
        .stderr_has("git history still holds");
    assert_eq!(
        (readable(), team.read(".sops.yaml"), team.stored()),
        (vec![false; 3], rules, stored.clone())
    );
    team.decrypted("backup.yaml");
    // The data key that they knew is of no use for the new ciphertext.
    team.write("spliced.yaml", their_copy.replace(&before, &ciphertext(&team)));
    assert!(!newcomer.can_read(&team, "spliced.yaml"));

    let before = ciphertext(&team);
    team.sadopt(&["keys", "rotate"]).success();
    assert!(ciphertext(&team) != before && team.stored() == stored);
    team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes"]).success();
    team.assert_no_marker();
}

#[test]
fn the_list_needs_no_key_and_shows_how_the_rule_differs() {
    let (team, other, absent) = (Team::under_git(), Person::new(), Person::new());
    team.sadopt(&["keys", "add", &other.recipient]).success();
    absent.sadopt(&team, &["keys", "list"]).success().stdout_has("2 recipients; .sops.yaml agrees");

    team.edit(".sops.yaml", &other.recipient, &absent.recipient);
    let listing = team.sadopt(&["keys", "list"]).code(1).stdout;
    let names =
        [(team.recipient(), "ours"), (&other.recipient, "them"), (&absent.recipient, "none")];
    insta::assert_snapshot!(names.iter().fold(listing, |text, (key, name)| text.replace(key, name)), @r"
    TYPE  RECIPIENT                                                       NOTES
    age   ours  you hold it
    age   them  not in .sops.yaml
    age   none  only in .sops.yaml
    2 recipients; .sops.yaml differs.
    ");

    team.sadopt(&["keys", "remove", &other.recipient, &absent.recipient, "--yes"]).success();
    team.sadopt(&["keys", "list"]).success().stdout_has("1 recipient; .sops.yaml agrees");
}

#[test]
fn mistakes_with_recipients_change_nothing() {
    let (team, other) = (Team::under_git(), Person::new());
    team.refuses(&["keys", "remove", team.recipient(), "--yes"], "would leave no recipient");
    team.refuses(&["keys", "remove", &other.recipient, "--yes"], "is not a recipient");
    team.refuses(&["keys", "add", &other.recipient[..40]], "cannot encrypt the data key for age1");
    team.refuses(&["keys", "add", &other.recipient, "--group", "2"], "--group");
    assert!(
        !team
            .refuses(&["keys", "add", &other.key], "it is a private key")
            .stderr
            .contains(&other.key)
    );
    team.sadopt(&["keys", "add", &other.recipient]).success();
    team.sadopt(&["keys", "remove", team.recipient(), "--dry-run"])
        .success()
        .stderr_has("will no longer open");
}

#[test]
#[ignore = "needs the real tools"]
fn a_key_group_gains_and_loses_a_member() {
    let (mut team, [second, spare]) = (Team::offline(), [(); 2].map(|()| Person::new()));
    let groups = json!([{"age": [team.recipient()]}, {"age": [second.recipient]}]);
    team.write(".sops.yaml", json!({"creation_rules": [{"key_groups": groups}]}).to_string());
    team.set_env("SOPS_AGE_KEY", &second.key);
    team.capture("db", &[("k", "v")]);
    team.refuses(&["keys", "add", &spare.recipient], "choose one from 1 to 2");
    team.sadopt(&["keys", "add", &spare.recipient, "--group", "2"]).success();
    team.sadopt(&["keys", "remove", &second.recipient, "--yes"]).success();

    team.refuses(&["get", "db", "k"], "it takes keys from 2 groups, and yours open 1");
    team.set_env("SOPS_AGE_KEY", &spare.key);
    assert_eq!(team.stored(), json!({"db": {"k": "dg=="}}));
    team.sadopt(&["keys", "list"])
        .success()
        .stdout_has("2 recipients in 2 groups, of which it takes 2");
}

/// Speaks the plugin protocol of age, and "wraps" a file key by handing it back.
const PLUGIN: &str = r#"
while read -r line && [ "$line" != "-> done" ]; do
  case $line in "-> wrap-file-key" | "-> recipient-stanza 0 test") read -r key ;; esac
done
read -r _
case $1 in
  *recipient-v1) printf -- '-> recipient-stanza 0 test\n%s\n' "$key" ;;
  *) printf -- '-> file-key 0\n%s\n' "$key" ;;
esac
read -r _; read -r _
printf -- '-> done\n\n'"#;

#[test]
#[ignore = "needs the real tools"]
fn an_age_plugin_wraps_and_unwraps_for_sadopt_and_sops_alike() {
    let team = Team::under_git();
    let token = Person {
        recipient: "age1test1qqqqqqqqgsf9kn".to_owned(),
        key: age::plugin::Identity::default_for_plugin("test").unwrap().to_string(),
    };
    team.refuses(&["keys", "add", &token.recipient], "age-plugin-test");
    team.write_script(team.home("bin/age-plugin-test"), PLUGIN);
    team.sadopt(&["keys", "add", &token.recipient]).success();
    team.sadopt(&["keys", "remove", team.recipient(), "--yes"]).success();

    assert!(token.can_read(&team, VALUES));
    token.run(&team, tools::current("sops"), &["rotate", "-i", VALUES]).success();
    assert_eq!(token.sadopt(&team, &["get", "db", "user"]).success().stdout, "admin");
}

/// Answers as pinentry does, and counts the questions.
const PINENTRY: &str = r#"
echo OK
while read -r command _; do
  [ "$command" = GETPIN ] && echo "D $ANSWER" && echo >>"$HOME/asked"
  echo OK
  [ "$command" = BYE ] && exit
done"#;

#[test]
#[ignore = "needs the real tools"]
fn a_passphrase_is_asked_for_once_and_only_when_needed() {
    let mut team = Team::under_git();
    let ssh_key = team.home("ssh-key");
    team.run(
        tools::everyday("ssh-keygen"),
        &["-q", "-t", "ed25519", "-a", "1", "-N", "sesame", "-f", ssh_key.to_str().unwrap()],
    )
    .success();
    let mut lock = age::scrypt::Recipient::new(SecretString::from("sesame"));
    lock.set_work_factor(2);
    let protected = team.write(
        team.home("key.age"),
        age::encrypt(&lock, team.read(team.key_file()).as_bytes()).unwrap(),
    );
    let pinentry = team.write_script(team.home("pinentry"), PINENTRY);
    team.set_env("PINENTRY_PROGRAM", pinentry);
    team.set_env("SOPS_AGE_KEY_FILE", protected);
    team.set_env("ANSWER", "sesame");
    let asked = |team: &Team| fs::read(team.home("asked")).unwrap_or_default().len();

    team.sadopt(&["keys", "add", &team.read(team.home("ssh-key.pub"))]).success();
    assert_eq!(asked(&team), 0);
    fs::remove_file(team.key_file()).unwrap();
    team.sadopt(&["keys", "rotate"]).success();
    assert_eq!(asked(&team), 1);

    team.set_env("ANSWER", "wrong");
    team.sadopt(&["get", "db", "user"]).code(2).stderr_has("key.age): the passphrase is wrong");
    let mut get = team.sadopt_command(&["get", "db", "user"]);
    get.env_remove("SOPS_AGE_KEY_FILE")
        .env("SOPS_AGE_SSH_PRIVATE_KEY_FILE", ssh_key)
        .env("ANSWER", "sesame");
    assert_eq!(Output::of(&mut get).success().stdout, "admin");
}

#[test]
fn an_older_branch_does_not_open_newer_backups_to_a_removed_key() {
    let (team, leaver, joiner) = (Team::under_git(), Person::new(), Person::new());
    team.sadopt(&["keys", "add", &leaver.recipient, "--yes"]).success();
    team.commit();
    team.git(&["branch", "older"]).success();
    team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
    team.commit();
    team.git(&["switch", "-q", "older"]).success();
    team.sadopt(&["keys", "add", &joiner.recipient, "--yes"])
        .success()
        .stderr_has("a backup stays as it is");
    assert!(!team.read("backup.yaml").contains(&leaver.recipient));
}

#[test]
fn a_key_that_was_cut_short_and_a_missing_one_each_get_a_next_step() {
    let (team, newcomer) = (Team::under_git(), Person::new());
    let cut = &newcomer.recipient[..newcomer.recipient.len() - 1];
    team.refuses(&["keys", "add", cut], "check that it was copied whole");
    newcomer.sadopt(&team, &["get", "db", "user"]).code(2).stderr_has("hint: to join");
}

#[test]
fn thousands_of_backups_are_rotated_in_little_memory() {
    let team = Team::under_git();
    let backup = team.read("backup.yaml");
    for number in 0..2000 {
        team.write(format!(".sadopt/backups/20260101T000000.{number:06}Z-stage-set.yaml"), &backup);
    }
    team.run("sh", &["-c", "ulimit -v 4000000 && sadopt keys rotate"]).success();
    let last = ".sadopt/backups/20260101T000000.001999Z-stage-set.yaml";
    assert_ne!(team.read(last), backup);
    team.sadopt(&["rollback", last, "--repo-only", "--dry-run"]).success();
}

#[test]
#[ignore = "needs the real tools"]
fn a_config_that_is_named_from_below_picks_the_rule_that_sops_picks() {
    let (mut team, catch_all) = (Team::offline(), Person::new());
    let rule = format!("path_regex: ^{VALUES}$\n    age: {}", team.recipient());
    team.write(
        ".sops.yaml",
        format!("creation_rules:\n  - {rule}\n  - age: {}\n", catch_all.recipient),
    );
    team.set_env("SOPS_CONFIG", "../.sops.yaml");
    let dump = crate::support::secrets::marked("proc", "db").to_string();
    team.sadopt_with_input(&["-C", "live", "capture", "--from", "-"], dump).success();
    team.write("live/plain.yaml", "a: b\n");
    let mut sops = team.command(tools::current("sops"));
    sops.current_dir(team.path("live"));
    let by_sops = Output::of(sops.args([
        "encrypt",
        "--filename-override",
        &format!("../{VALUES}"),
        "plain.yaml",
    ]));
    for text in [by_sops.success().stdout, team.read(VALUES)] {
        assert!(text.contains(team.recipient()) && !text.contains(&catch_all.recipient));
    }
}

/// Asserts that the values file has exactly the recipients that sops reads from `.sops.yaml`.
#[track_caller]
fn assert_sops_agrees(team: &Team) {
    team.sops(&["updatekeys", "--yes", VALUES]).success().stderr_has("already up to date");
}

#[test]
#[ignore = "needs the real tools"]
fn recipients_behind_an_anchor_change_unless_another_rule_shares_them() {
    let (team, newcomer, leaver) = (Team::under_git(), Person::new(), Person::new());
    team.sadopt(&["keys", "add", &leaver.recipient]).success();
    let both = format!("[{}, {}]", team.recipient(), leaver.recipient);
    for (anchor, rule) in [
        (format!("\n  - age: {both}"), "key_groups: *team"),
        (format!("\n  age: {both}"), "key_groups:\n      - merge:\n          - *team"),
    ] {
        let rules = format!("team: &team{anchor}\ncreation_rules:\n  - {rule}\n");
        team.write(".sops.yaml", format!("{rules}  - {rule}\n"));
        team.refuses(&["keys", "remove", &leaver.recipient, "--yes"], "&team");

        team.write(".sops.yaml", rules);
        team.sadopt(&["keys", "add", &newcomer.recipient]).success();
        assert_sops_agrees(&team);
        team.sadopt(&["keys", "remove", &leaver.recipient, &newcomer.recipient, "--yes"]).success();
        assert_sops_agrees(&team);
        assert!(!leaver.can_read(&team, VALUES) && team.read(".sops.yaml").contains("*team"));
        team.sadopt(&["keys", "add", &leaver.recipient]).success();
    }
}

#[test]
#[ignore = "needs the real tools"]
fn an_ssh_recipient_keeps_its_comment() {
    let team = Team::under_git();
    let keygen = ["-q", "-t", "ed25519", "-N", "", "-C", "ci@build host", "-f", "../home/id"];
    team.run(tools::everyday("ssh-keygen"), &keygen).success();
    let public = team.read(team.home("id.pub"));
    team.sadopt(&["keys", "add", &public]).success();
    assert!(team.read(".sops.yaml").contains(public.trim()));
    team.sadopt(&["keys", "rotate"]).success();
    assert_sops_agrees(&team);

    let bare = public.trim().strip_suffix(" ci@build host").unwrap();
    team.sadopt(&["keys", "remove", bare, "--yes"]).success();
    assert!(!team.read(VALUES).contains(bare));
    assert_sops_agrees(&team);
}

#[test]
#[ignore = "needs the real tools"]
fn the_manual_puts_a_new_key_where_each_system_has_it() {
    let steps = include_str!("../../../SOPS.md").split("```").nth(1).unwrap();
    for (system, folder) in [("Linux", ".config"), ("Darwin", "Library/Application Support")] {
        let sandbox = Sandbox::with_stack(Stack::Current);
        fs::remove_file(sandbox.key_file()).unwrap();
        let steps = steps.trim_start_matches("sh");
        let script = format!("unset XDG_CONFIG_HOME; uname() {{ echo {system}; }}; {steps}");
        sandbox.run("sh", &["-ec", &script]).success();
        assert!(sandbox.home(folder).join("sops/age/keys.txt").is_file());
    }
}
