//! `set --everywhere`, and what a plain `set` says of a shared value.

use std::fs;

use base64::prelude::*;
use serde_json::json;

use crate::support::team::{INVENTORY, Team};
use crate::support::{MARKER, Output, Terminal, secrets};

/// `proc/db` has the marker as its `password`, and so do these, each in another form.
fn sharing_team() -> Team {
    let team = Team::under_git();
    let auth = BASE64_STANDARD.encode(format!("ci:{MARKER}"));
    team.capture(
        "api",
        &[("DB_PASS", MARKER), ("URL", &format!("postgres://api:{MARKER}@db:6432/api"))],
    );
    team.capture(
        "pull",
        &[(
            "config.json",
            &json!({"auths": {"r.test": {"auth": auth, "password": MARKER}}}).to_string(),
        )],
    );
    team.capture("ini", &[("app.ini", &format!("password = {MARKER}\n"))]);
    team.with_dump(&["capture", "-e", "prod"], &[secrets::marked("proc", "db")]).success();
    team
}

fn get(team: &Team, args: &str) -> String {
    Output::of(team.sadopt_command(&["get"]).args(args.split(' '))).success().stdout
}

#[test]
fn every_place_changes_at_once_and_one_backup_undoes_it() {
    let team = sharing_team();
    let places = [
        "db password",
        "api DB_PASS",
        "api URL",
        "pull config.json",
        "ini app.ini",
        "-e prod db password",
    ];
    let values = || places.map(|place| get(&team, place));
    let backups = || fs::read_dir(team.path(".sadopt/backups")).unwrap().count();
    let (before, earlier_backups) = (values(), backups());
    team.refuses(
        &["set", "db", "password", "--generate", "--everywhere"],
        "Replace the value in 4 Secrets?",
    );
    team.refuses(&["set", "db", "token", "--generate", "--everywhere"], "no old value");

    team.write("new", "n@w/pass");
    let mut terminal = Terminal::start(
        &team.sadopt_command(&["set", "db", "password", "--from-file", "new", "--everywhere"]),
        140,
    );
    terminal
        .expect("the old value stays in `proc/ini app.ini`")
        .expect("within a URL")
        .expect("within a docker config");
    terminal.expect("Replace the value in 3 Secrets?").send("y\n").finish().success().no_marker();
    let config = json!({"auths": {"r.test": {"auth": BASE64_STANDARD.encode("ci:n@w/pass"), "password": "n@w/pass"}}});
    let url = "postgres://api:n%40w%2Fpass@db:6432/api";
    assert_eq!(values(), ["n@w/pass", "n@w/pass", url, &config.to_string(), &before[4], MARKER]);
    assert_eq!(backups(), earlier_backups + 1);

    let newest =
        fs::read_dir(team.path(".sadopt/backups")).unwrap().map(|file| file.unwrap().path()).max();
    team.sadopt(&["rollback", newest.unwrap().to_str().unwrap(), "--repo-only", "--yes"]).success();
    assert_eq!(values(), before);
    team.sadopt_with_input(&["set", "db", "password", "--everywhere", "--yes"], "plain").success();
    assert_eq!(get(&team, "ini app.ini"), "password = plain\n");
    team.assert_no_marker();
}

#[test]
fn a_plain_set_names_the_other_holders_and_the_kafka_user() {
    let team = sharing_team();
    let users = "kafka: {users: [{name: relay, passwordSource: {namespace: proc, secret: db, key: password}}]}";
    team.edit(INVENTORY, "buckets: []", users);
    let set = |key| team.sadopt(&["set", "db", key, "--generate", "--yes"]).success().no_marker();
    assert!(!set("user").stderr.contains("warning"));
    set("password")
        .stderr_has("also in `proc/api DB_PASS`, `proc/api URL`, `proc/ini app.ini`, `proc/pull config.json`;")
        .stderr_has("`passwordSource` of the Kafka user `relay`");
    assert_eq!(get(&team, "api DB_PASS"), MARKER);
}
