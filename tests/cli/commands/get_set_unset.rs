//! `get`, `set` and `unset`.

use base64::prelude::*;
use serde_json::json;

use crate::support::team::{INVENTORY, Team, VALUES};
use crate::support::{MARKER, Output, Terminal, secrets};

fn get(team: &Team, key: &str, data_key: &str) -> Vec<u8> {
    Output::of(&mut team.sadopt_command(&["get", key, data_key])).success().stdout_bytes
}

#[test]
#[ignore = "needs the real tools"]
fn a_value_goes_in_and_comes_out_byte_for_byte() {
    let team = Team::under_git();
    team.configure("supports: [binary]");
    let (before, binary) = (team.read(VALUES), secrets::noise(3000));
    let mut output = team.sadopt_with_input(&["set", "db", "007"], format!("{MARKER}\n"));
    output.stdout =
        regex::Regex::new(r"\d{8}T[\d.]+Z").unwrap().replace(&output.stdout, "TIME").into();
    insta::assert_snapshot!(output, @r"
    --- stdout
    Environment `stage`
    ACTION  SUBJECT  DETAIL
    set     proc/db  `007` is added
    Wrote:
      .sadopt/backups/TIME-stage-set.yaml
      infrastructure-secrets.yaml
    --- stderr
    warning: the value ends in a newline, which is stored too; `printf %s` adds none, unlike `echo`
    Next: `sadopt apply` brings the change to the cluster
    --- exit 0
    ");
    team.sadopt(&[
        "set",
        "proc/db",
        "store.p12",
        "--from-file",
        team.write(team.home("in"), &binary).to_str().unwrap(),
    ])
    .success();
    team.sadopt(&["set", "db", "salt", "--generate", "40"]).success();

    assert_eq!(get(&team, "proc/db", "007"), format!("{MARKER}\n").as_bytes());
    assert_eq!(get(&team, "db", "store.p12"), binary);
    let salt = get(&team, "db", "salt");
    assert!(salt.len() == 40 && salt.iter().all(u8::is_ascii_alphanumeric));
    assert_eq!(team.stored()["db"]["salt"], json!(BASE64_STANDARD.encode(salt)));
    assert!(
        before
            .lines()
            .filter(|line| line.contains("password:"))
            .all(|line| team.read(VALUES).contains(line))
    );

    team.sadopt(&["unset", "db", "salt", "--yes"]).success();
    assert_eq!(team.stored()["db"].get("salt"), None);
    team.assert_no_marker();
}

#[test]
fn a_repeat_and_a_dry_run_write_nothing() {
    let team = Team::under_git();
    let before = team.snapshot();
    team.sadopt_with_input(&["set", "db", "password"], MARKER)
        .success()
        .stdout_has("Nothing to write");
    team.sadopt(&["unset", "db", "absent"]).success().stdout_has("Nothing to write");
    team.sadopt(&["set", "db", "password", "--generate", "--dry-run"])
        .success()
        .stdout_has("Would write");
    team.assert_unchanged(&before);
}

#[test]
fn an_overwritten_value_needs_consent_and_can_be_rolled_back() {
    let team = Team::under_git();
    team.refuses(&["set", "db", "password", "--generate"], "pass --yes");
    team.refuses(&["unset", "db", "password"], "pass --yes");

    let plan = team
        .sadopt(&["set", "db", "password", "--generate", "--yes", "-o", "json"])
        .success()
        .json();
    assert_eq!(get(&team, "db", "password").len(), 32);
    team.sadopt(&["rollback", plan["files"][0].as_str().unwrap(), "--repo-only", "--yes"])
        .success();
    assert_eq!(get(&team, "db", "password"), MARKER.as_bytes());
}

#[test]
fn what_would_harm_the_secret_or_show_a_value_is_refused() {
    let team = Team::under_git();
    let file = |bytes: &[u8]| team.write(team.home("in"), bytes).to_str().unwrap().to_owned();
    team.refuses(&["set", "db", "password", MARKER], "never taken from an argument");
    team.refuses(&["set", "db", &format!("password={MARKER}")], "never taken from an argument");
    team.refuses(&["set", "db", "password", "--yes"], "--allow-empty");
    team.refuses(&["set", "db", "a b", "--generate"], "a data key is 1 to 253");
    team.refuses(&["set", "bd", "k", "--generate"], "did you mean `db`?");
    team.refuses(&["set", "db", "dsn_unencrypted", "--generate"], "would be stored in clear");
    team.refuses(
        &["set", "app-settings", "token", "--generate"],
        "`sadopt capture proc/app-settings` stores the live values first",
    );
    team.refuses(&["set", "db", "k", "--from-file", &file(b"\xff")], "supports: [binary]");
    team.refuses(
        &["set", "db", "k", "--from-file", &file(&vec![b'x'; 1 << 20])],
        "holds at most 1048576",
    );
    team.refuses(&["get", "db", "passwort"], "it has [`password`, `user`]");
    team.refuses(&["get", "app-settings", "LOG_LEVEL"], "no values are stored");
    team.edit(INVENTORY, "adopt: true", "adopt: true\n        immutable: true");
    team.refuses(&["set", "db", "k", "--generate"], "is immutable");
    team.refuses(&["unset", "db", "user", "--yes"], "is immutable");
}

#[test]
fn on_a_terminal_one_line_of_any_length_is_asked_for_and_not_shown() {
    let team = Team::under_git();
    let start = || Terminal::start(&team.sadopt_command(&["set", "db", "token"]), 80);
    let before = team.snapshot();
    let pasted = format!("-----BEGIN KEY-----\n{MARKER}\n");
    start()
        .expect("Value of token")
        .send(&pasted)
        .finish()
        .code(2)
        .stdout_has("several lines")
        .no_marker();
    team.assert_unchanged(&before);

    let value = MARKER.repeat(200);
    let mut terminal = start();
    terminal
        .expect("Value of token")
        .send(&format!("{value}й\x7f\n"))
        .expect("Once more")
        .send(&format!("{value}\n"));
    terminal.finish().success().no_marker();
    assert_eq!(get(&team, "db", "token"), value.as_bytes());
}

#[test]
fn undoing_a_set_says_that_the_cluster_is_yet_to_follow() {
    let team = Team::under_git();
    let plan = team.sadopt_with_input(&["set", "db", "user", "--yes", "-o", "json"], "new").json();
    team.sadopt(&["rollback", plan["files"][0].as_str().unwrap(), "--yes"])
        .success()
        .stderr_has("Next: the cluster is unchanged");
}
