//! No value leaks: every command, at the highest verbosity and down its error paths.

use std::collections::BTreeSet;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::CommandFactory;
use serde_json::json;

use crate::support::secrets::marked;
use crate::support::team::{Team, VALUES};
use crate::support::{ApiServer, Fault, FaultProxy, MARKER, Output, Stack, holds_marker, tools};

const SADOPT: &str = env!("CARGO_BIN_EXE_sadopt");

/// Each command that is not meant to show values, and its exit code. `NS` is the namespace.
const RUNS: &[(&str, i32)] = &[
    ("scan -n NS", 0),
    ("scan -n NS -o json", 0),
    ("capture NS/binary", 2),
    ("capture -n NS --yes -o json", 0),
    ("capture --from broken.yaml", 2),
    ("capture --from broken.json", 2),
    ("capture --from misshapen.json", 2),
    ("capture --from not-base64.yaml --yes", 2),
    ("capture --from swapped.yaml", 2),
    ("capture NS/db --kubeconfig broken.yaml", 2),
    ("capture NS/db --kubeconfig plugin.json", 2),
    ("capture NS/db --kubeconfig echo.json", 2),
    ("diff -o markdown", 1),
    ("diff NS/db --from stringdata.yaml", 1),
    ("diff --base HEAD", 1),
    ("backup --state=./state", 0),
    ("backup --state=./failing", 2),
    ("backup --list", 0),
    ("log", 0),
    ("rollback --rev HEAD --dry-run", 0),
    ("migrate module --yes", 0),
    ("rollback stringdata.yaml --yes --trust-cluster", 0),
    ("rollback invalid.yaml --yes", 2),
    ("rollback broken.yaml", 2),
    ("rollback backup.yaml --yes", 0),
    ("set db token --from-file value", 0),
    ("set db bad/key --from-file value", 2),
    ("set db token_unencrypted --from-file value", 2),
    ("create NS/new --from-file password=value", 0),
    ("create NS/other --from-env-file broken.yaml", 2),
    ("audit -n NS", 0),
    ("set db token --generate --everywhere --dry-run", 0),
    ("unset db token --yes", 0),
    ("get db absent", 2),
    ("decrypt -C /", 2),
    ("exec -- true", 0),
    ("exec -- absent", 2),
    ("plan --tf-path=absent", 2),
    ("apply --plan broken.yaml", 2),
    ("verify plan.json", 1),
    ("verify broken.json", 2),
    ("verify misshapen.json", 2),
    ("imports", 0),
    ("imports --prune broken.json", 2),
    ("mv db renamed", 0),
    ("release annotated", 0),
    ("keys list", 0),
    ("keys rotate --yes", 0),
    ("keys add KEY", 2),
    ("merge-driver --install", 0),
    ("merge-driver VALUES VALUES VALUES VALUES", 0),
    ("merge-driver --repair --yes", 0),
    ("check stringdata.yaml broken.yaml broken.json", 1),
    ("migrate values --age KEY --yes", 2),
    ("init --yes", 0),
    ("schema", 0),
    ("completions bash", 0),
    ("man man1", 0),
];

fn write_inputs(team: &Team, echo: &FaultProxy) {
    let (namespace, value) = (&team.namespace, BASE64_STANDARD.encode(MARKER));
    let head =
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db, namespace: {namespace}}}\n");
    let before =
        json!({"metadata": [{"name": "db", "namespace": namespace}], "data": {"password": MARKER}});
    let change = json!({"address": "kubernetes_secret.db", "mode": "managed", "type": "kubernetes_secret",
        "change": {"actions": ["delete"], "before": before}});
    let mut plugin = ApiServer::shared().kubeconfig("stage");
    plugin["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./failing", "interactiveMode": "Never"}});
    for (path, text) in [
        ("value", MARKER.to_owned()),
        ("broken.yaml", format!("{head}data:\n  token: {value}\n   password: \"{MARKER}\n")),
        ("broken.json", format!("{{\"kind\": \"Secret\", \"data\": {{\"password\": {MARKER}")),
        (
            "misshapen.json",
            json!({"kind": "Secret", "immutable": MARKER, "errored": MARKER}).to_string(),
        ),
        ("not-base64.yaml", format!("{head}data: {{password: {MARKER}}}\n")),
        ("swapped.yaml", format!("{head}data: {{\"{value}=\": password}}\n")),
        ("stringdata.yaml", format!("{head}stringData: {{password: \"{MARKER} \"}}\n")),
        (
            "invalid.yaml",
            format!(
                "{}stringData: {{.dockerconfigjson: {MARKER}}}\ntype: kubernetes.io/dockerconfigjson\n",
                head.replace("db", "pull")
            ),
        ),
        (
            "plan.json",
            json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [change]})
                .to_string(),
        ),
        ("plugin.json", plugin.to_string()),
        ("echo.json", echo.kubeconfig("stage").to_string()),
    ] {
        team.write(path, text);
    }
    team.write_script("state", &format!("echo '{{\"version\": 4, \"lineage\": \"{MARKER}\"}}'"));
    team.write_script("failing", &format!("echo {MARKER}; exit 1"));
}

/// Runs a command under strace. Returns its output, and the first system call that shows the marker.
#[cfg(target_os = "linux")]
fn traced<'a>(team: &Team, command: impl IntoIterator<Item = &'a str>) -> (Output, Option<String>) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    // Every write counts, so that a temporary file cannot hide. Terraform gets values in memory.
    let mut strace = team.command(tools::everyday("strace"));
    strace.args(["-fy", "-s1000000", "-etrace=execve,write,writev,pwrite64", "-o"]);
    let output = Output::of(strace.arg(trace.path()).args(command));
    let calls = fs::read_to_string(trace.path()).unwrap();
    let leak = calls
        .lines()
        .filter(|call| !call.contains("<pipe:") && !call.contains("memfd:sadopt"))
        .find(|call| holds_marker(call.as_bytes()));
    (output, leak.map(str::to_owned))
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real tools"]
fn the_trace_shows_a_value_in_a_temporary_file_or_an_argument() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "db")]).success();
    for (script, call) in [
        ("\"$0\" get db password >copy; rm copy", "write("),
        ("\"$0\" decrypt >copy; rm copy", "write("),
        ("env true \"$(\"$0\" get db password)\"", "execve("),
    ] {
        let (output, leak) = traced(&team, ["sh", "-c", script, SADOPT]);
        output.success();
        assert!(leak.is_some_and(|leak| leak.contains(call)), "{script}");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real tools"]
fn the_marker_is_in_no_output_no_file_and_no_argument() {
    let mut team = Team::online(Stack::Current);
    team.set_env("RUST_LOG", "trace");
    team.set_env("RUST_BACKTRACE", "full");
    team.adopt("db");
    team.git(&["init", "-q"]).success();
    team.git(&["add", "-A"]).success();
    team.git(&["commit", "-qm", "Adopt"]).success();
    team.create("binary", json!({"data": {"other": "//4A"}}));
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": MARKER, "dsn": format!("pg://{MARKER}@db")});
    team.create(
        "annotated",
        json!({"metadata": {"annotations": annotations, "labels": {"password": MARKER}}}),
    );
    let echo = FaultProxy::start(ApiServer::shared(), |_| {
        Fault::Reply(400, "", json!({"kind": "Status", "message": MARKER}).to_string())
    });
    write_inputs(&team, &echo);

    let key = team.read(team.key_file());
    for (command, code) in RUNS {
        let command = command
            .replace("NS", &team.namespace)
            .replace("VALUES", VALUES)
            .replace("KEY", key.trim());
        let (output, leak) = traced(&team, [SADOPT, "-v"].into_iter().chain(command.split(' ')));
        assert_eq!(output.status, Some(*code), "{command}:\n{output}");
        assert!(!output.no_marker().to_string().contains(key.trim()), "{command} printed the key");
        assert_eq!(leak, None, "{command}");
    }
    assert!(holds_marker(team.sops(&["decrypt", VALUES]).stdout.as_bytes()));
    team.assert_no_marker();

    let run: BTreeSet<_> =
        RUNS.iter().filter_map(|(command, _)| command.split(' ').next()).collect();
    let cli = sadopt::cli::Cli::command();
    assert_eq!(run, cli.get_subcommands().map(clap::Command::get_name).collect());
}

#[test]
fn a_credential_in_place_of_its_path_is_not_printed() {
    let mut team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "db")]).success();
    team.set_env("KUBECONFIG", format!("users:\n- user: {{token: {MARKER}}}"));
    team.refuses(&["diff"], "must hold the path");

    let key = team.read(team.key_file());
    fs::remove_file(team.key_file()).unwrap();
    team.set_env("SOPS_AGE_KEY_FILE", key.trim());
    assert!(!team.refuses(&["decrypt"], "must hold the path").stderr.contains(key.trim()));
}
