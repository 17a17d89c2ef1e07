//! sadopt as a program among others: kubectl, shells, pipes and terminals.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::secrets::marked;
use crate::support::team::Team;
use crate::support::{Output, Stack, Terminal};

const SADOPT: &str = env!("CARGO_BIN_EXE_sadopt");

#[test]
#[ignore = "needs the real tools"]
fn through_a_link_it_is_a_kubectl_plugin() {
    let mut team = Team::online(Stack::Current);
    fs::create_dir(team.home("bin")).unwrap();
    symlink(SADOPT, team.home("bin/kubectl-sadopt")).unwrap();
    let path = team.home("bin");
    team.set_env("PATH", path);
    team.create("db", serde_json::json!({}));
    let kubectl = |args: &[&str]| team.run(Stack::Current.program("kubectl"), args);
    kubectl(&["sadopt", "capture", "db", "-n", &team.namespace, "--context", "stage"]).success();
    kubectl(&["sadopt", "diff"]).code(1).stdout_has("the Secret is missing");
}

#[test]
fn completions_and_man_pages_come_from_the_arguments() {
    let team = Team::offline();
    team.write("sadopt.bash", team.sadopt(&["completions", "bash"]).success().stdout);
    let complete = "source sadopt.bash; COMP_WORDS=(sadopt rollback --rec); COMP_CWORD=2; _sadopt sadopt --rec rollback; echo $COMPREPLY";
    assert_eq!(team.run("bash", &["-c", complete]).success().stdout, "--recreate\n");
    team.sadopt(&["man", "man1"]).success();
    assert!(team.read("man1/sadopt-keys-rotate.1").contains("new data key"));
}

#[test]
fn output_suits_pipes_no_color_and_narrow_terminals() {
    let mut team = Team::offline();
    team.set_env("TERM", "xterm");
    team.write("db.json", marked("proc", "db").to_string());
    let scan = ["scan", "--from", "db.json"];
    let has_colour = |output: Output| output.success().stdout_bytes.contains(&0x1b);
    let on_terminal =
        |team: &Team, columns| Terminal::start(&team.sadopt_command(&scan), columns).finish();
    assert!(!has_colour(team.sadopt(&scan)));
    assert!(has_colour(team.sadopt(&[&scan[..], &["--color", "always"]].concat())));
    assert!(has_colour(on_terminal(&team, 80).stdout_has("proc/app-settings  missing")));
    team.set_env("NO_COLOR", "1");
    assert!(!has_colour(on_terminal(&team, 20).stdout_has("proc/db\n  adoptable")));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Output::of(team.sadopt_command(&["schema"]).stdout(writer)).success().stderr, "");
}

#[test]
fn ctrl_c_at_a_question_leaves_the_cursor_shown() {
    let mut team = Team::offline();
    team.set_env("SADOPT_ENV", "");
    let output = Terminal::start(&team.sadopt_command(&["imports"]), 80)
        .expect("stage")
        .send("\x03")
        .finish();
    let printed = String::from_utf8(output.stdout_bytes).unwrap();
    assert!(printed.rfind("\x1b[?25h") > printed.rfind("\x1b[?25l"), "{printed:?}");
}
