//! The manual: its examples run, and its generated parts are current.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{CommandFactory, Parser};
use regex::Regex;
use sadopt::cli::Cli;
use serde_json::json;

use crate::support::manual::{blocks, page};
use crate::support::secrets::{marked, secret, with};
use crate::support::team::Team;
use crate::support::{ApiServer, Sandbox, Stack, Terminal};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(project("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = manual.chain(["README.md", "SOPS.md"].map(project));
    pages.filter(|page| page.extension().is_some_and(|end| end == "md")).collect()
}

#[track_caller]
fn assert_current(path: &str, text: &str) {
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project(path), text).unwrap();
    }
    assert!(
        fs::read_to_string(project(path)).unwrap() == text,
        "{path} is out of date; run `UPDATE_DOCS=1 scripts/test docs`"
    );
}

/// These pages fence a command as `sh` if it runs here, and as `shell` if it would need Terraform or
/// a file of the reader's. The recipes run Terraform.
#[test]
#[ignore = "needs the real tools"]
fn the_examples_of_the_reference_pages_run_and_change_no_live_secret() {
    let (sandbox, server) = (Sandbox::with_stack(Stack::Legacy), ApiServer::shared());
    sandbox.write_kubeconfig(&server.kubeconfig("stage"));
    let namespace = &server.namespace();
    let tls = with(
        secret(namespace, "web-tls", &[("tls.crt", "c"), ("tls.key", "k")]),
        json!({"type": "kubernetes.io/tls"}),
    );
    server.create_secrets(&[marked(namespace, "kafka"), marked(namespace, "db"), tls]);
    let live = server.secrets(namespace);
    for name in ["without-setup", "adopting", "drift", "check", "rollback"] {
        let commands = blocks(&page(&format!("docs/{name}.md")), "sh").concat();
        sandbox.shell("", &commands.replace("proc", namespace)).success().no_marker();
    }
    assert_eq!(server.secrets(namespace), live);
}

#[test]
fn the_yaml_examples_are_valid() {
    let team = Team::offline();
    team.write("sadopt.yaml", &blocks(&page("docs/configuration.md"), "yaml")[0]);
    team.write("manifests.yaml", blocks(&page("docs/check.md"), "yaml").last().unwrap());
    let report = team.sadopt(&["check", "manifests.yaml", "-o", "json"]).success().json();
    assert_eq!(report["resources"]["example.com"]["Bucket"]["v1"]["logs"]["spec"]["days"], 30);
}

#[test]
fn every_command_in_the_manual_parses_and_every_link_leads_somewhere() {
    let command = Regex::new(r"(?m)(?:^ *|\| )sadopt ([a-z][^|>#\n]*)").unwrap();
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let code: String = text.split("```").skip(1).step_by(2).collect();
        for found in command.captures_iter(&code) {
            let words = shlex::split(&format!("sadopt {}", &found[1])).unwrap();
            assert!(
                Cli::try_parse_from(&words).is_ok() || words.last().unwrap().starts_with('['),
                "{}: {words:?}",
                page.display()
            );
        }
        for found in link.captures_iter(&text) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let target = fs::read_to_string(&target)
                .unwrap_or_else(|_| panic!("{}: {}", page.display(), &found[0]));
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(['\'', '`'], "")
                    .replace(' ', "-")
            };
            let has = |anchor: regex::Match| {
                target.lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str())
            };
            assert!(found.get(2).is_none_or(has), "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn the_command_reference_is_the_help_and_each_help_has_an_example() {
    let sandbox = Sandbox::new();
    let mut page = "# Commands\n\nThis page is the output of `--help`.\n".to_owned();
    let mut pending = vec![(Vec::new(), Cli::command())];
    while let Some((words, command)) = pending.pop() {
        let help = sandbox
            .sadopt(&words.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>())
            .success()
            .stdout;
        let (body, examples) =
            help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{words:?} has no example"));
        let body =
            if words.is_empty() { body } else { body.split("\nGlobal options:").next().unwrap() };
        let help: Vec<_> = body
            .lines()
            .chain(["", "Examples:"])
            .chain(examples.lines())
            .map(str::trim_end)
            .collect();
        page += &format!(
            "\n## {}\n\n```text\n{}\n```\n",
            format!("sadopt {}", words.join(" ")).trim(),
            help.join("\n")
        );
        let below = command.get_subcommands().map(|below| {
            ([words.clone(), vec![below.get_name().to_owned()]].concat(), below.clone())
        });
        pending.extend(below.collect::<Vec<_>>().into_iter().rev());
    }
    assert_current("docs/commands.md", &page);
}

#[test]
#[ignore = "needs the real tools"]
fn the_picture_is_of_a_real_run() {
    let (mut team, server) = (Team::online(Stack::Current), ApiServer::shared());
    team.set_env("TERM", "xterm-256color");
    team.configure("terraform_version: 1.7");
    server.create_namespace("proc");
    let name = "checklists-kafka-secret";
    server.create_secret(&secret(
        "proc",
        name,
        &[("username", "checklists"), ("password", "example")],
    ));
    let mut screen = String::new();
    let mut run = |command: &str, code| {
        let args: Vec<_> = command.split(' ').collect();
        let printed =
            Terminal::start(&team.sadopt_command(&args), 110).finish().code(code).stdout_bytes;
        // What the progress counter drew and took back again is not on the screen.
        let printed = String::from_utf8(printed).unwrap().replace("\r\n", "\n");
        let lines = printed.lines().map(|line| line.rsplit("\r\x1b[2K").next().unwrap());
        screen += &format!(
            "\x1b[1m$ sadopt {command}\x1b[0m\n{}\n\n",
            lines.collect::<Vec<_>>().join("\n")
        );
    };
    run(&format!("capture proc/{name}"), 0);
    server.set_value("proc", name, "password", "example\n");
    run(&format!("diff proc/{name}"), 1);
    run("rollback backup.yaml --yes", 0);

    // Only the port and the clock differ from run to run.
    let screen = screen.replace(server.url(), "https://127.0.0.1:6443");
    let screen = Regex::new(r"\d{8}T[\d.]+Z")
        .unwrap()
        .replace_all(screen.trim_end(), "20270102T120000.000000Z");
    let screen = Regex::new(r"\d{4}-\d\d-\d\d(\s+)\d\d:\d\d:\d\d")
        .unwrap()
        .replace_all(&screen, "2027-01-02${1}12:00:00");
    assert_current(
        "docs/terminal.svg",
        &anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).render_svg(&screen),
    );
}
