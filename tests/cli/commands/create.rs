//! `create`, and what it and `set` ask of certificates.

use std::os::unix::fs::symlink;

use base64::prelude::*;
use serde_json::json;

use crate::support::stage::Stage;
use crate::support::team::{INVENTORY, Team, VALUES};
use crate::support::{KeyPair, MARKER, Output, Person, Stack, Terminal, secrets};

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
#[ignore = "needs the real tools"]
fn files_give_the_same_bytes_as_in_kubectl() {
    let mut team = Team::offline();
    team.configure("supports: [binary, k8s_type]");
    team.set_env("EXPORTED", "from the shell");
    let lines = format!(
        "# note\n\nA={MARKER}\n \t\u{a0}B=\"quoted\" # too\nC= a=b \nD=\nEXPORTED\nUNSET\nE=$A\\n\nmy.key-1=ключ\r\r\nLAST=x"
    );
    team.write("plain.env", &lines);
    team.write("windows.env", format!("\u{feff}{}\r", lines.replace('\n', "\r\n")));
    team.write("more.env", "Z=z\n");
    team.write("files/store.p12", secrets::noise(300));
    team.write("files/.hidden", "");
    team.write("files/below/other", "x");
    symlink("store.p12", team.path("files/link")).unwrap();
    let KeyPair { cert, key } = KeyPair::new(&team, "web", "rsa:2048", 9);
    let password = format!("{MARKER}<&>\"\\\u{2028}é\n\t}}");

    let (mut number, mut stored) = (0, Vec::new());
    let mut compare = |kind: &str, flags: &str, kubectl_only: &[&str]| {
        number += 1;
        let name = format!("s{number}");
        team.sadopt_with_input(
            &words(&format!("create proc/{name} {flags}")),
            format!("{password}\n"),
        )
        .success();
        let command = format!("create secret {kind} {name} {flags} --dry-run=client -o json");
        stored.push((
            name,
            team.kubectl(&[&words(&command), kubectl_only].concat()).success().json(),
        ));
    };
    compare("generic", "--from-env-file plain.env", &[]);
    compare("generic", "--from-env-file windows.env,more.env", &[]);
    compare("generic", "--from-file files --from-file more.env,renamed=plain.env", &[]);
    compare("tls", &format!("--cert {cert} --key {key}"), &[]);
    let docker_password = ["--docker-password", &password];
    compare("docker-registry", "--docker-username ci", &docker_password);
    compare(
        "docker-registry",
        "--docker-username ci --docker-server r.test --docker-email a@r.test",
        &docker_password,
    );

    let values = team.stored();
    for (name, expected) in &stored {
        assert_eq!(values[name], expected["data"], "{name}");
        assert!(expected["type"].as_str().is_none_or(|kind| team.read(INVENTORY).contains(kind)));
    }
    let utf16 =
        format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    team.sadopt_with_input(&words("create proc/utf16 --from-env-file -"), utf16)
        .success()
        .stderr_has("line 4: the quotes are part of the value");
    assert_eq!(team.stored()["utf16"], values["s1"]);
    team.sadopt(&["check"]).success();
    team.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn a_mistake_is_refused_without_showing_a_value() {
    let team = Team::under_git();
    team.configure("supports: [k8s_type]");
    team.write("export.env", format!("A=b\nexport B={MARKER}"));
    team.write("lines.env", format!("A=\"first\n{MARKER} second\""));
    team.write("twice.env", "A=1\nA=2");
    team.write("large", vec![b'x'; 1 << 20]);
    team.write("binary", b"\xff");
    let [web, other] = ["web", "other"].map(|name| KeyPair::new(&team, name, KeyPair::P256, 9));
    for (flags, reason) in [
        (MARKER, "never taken from an argument"),
        (&format!("--from-literal=a={MARKER}"), "never taken from an argument"),
        (
            &format!("--docker-username u --docker-password {MARKER}"),
            "never taken from an argument",
        ),
        (&format!("--generate a={MARKER}"), "never taken from an argument"),
        (&format!("--from-file a={MARKER}"), "the file for the key `a` does not exist"),
        ("--yes", "would have no keys"),
        ("--ask a", "no terminal"),
        ("--generate 64", "KEY:64"),
        ("--generate a:0", "from 1 to"),
        ("--from-env-file export.env", "line 2 starts with `export`"),
        ("--from-env-file lines.env", "line 2 is not KEY=VALUE"),
        ("--from-env-file twice.env", "line 2: the key `A` is given twice"),
        ("--from-file large --generate a", "over 1048576 bytes"),
        ("--from-file binary", "supports: [binary]"),
        ("--from-file a=-", "gave no value"),
        ("--from-file a=- --docker-username u", "only one of the values"),
        ("--docker-username u", "must not be empty"),
        ("--generate a_unencrypted", "would be stored in clear"),
        ("--generate a --resource-key db", "belongs to proc/db"),
        ("--generate a --type tls", "needs `tls.crt`"),
        ("--generate tls.crt", "is no certificate"),
        (&format!("--cert {} --key {}", web.key, web.cert), "is a private key"),
        (&format!("--cert {} --key {}", web.cert, other.key), "is not the private key"),
        ("--like prod", "is not declared in prod"),
        ("--like test", "there is no environment `test`"),
    ] {
        team.refuses(&words(&format!("create proc/new {flags}")), reason);
    }
    team.refuses(&words("create proc/db --generate a"), "is declared already");
    team.refuses(&words("set db tls.crt --generate"), "is no certificate");
    team.refuses(&words("set proc/new a --generate"), "`sadopt create proc/new`");
    team.refuses(&words("get other/db password"), "did you mean `proc/db`?");
    team.sadopt(&["release", "db"]).success();
    team.refuses(&words("create proc/db --generate a"), "`sadopt capture proc/db`");
}

#[test]
fn a_dry_run_writes_nothing_and_a_rollback_takes_the_secret_out() {
    let team = Team::under_git();
    let (before, inventory) = (team.snapshot(), team.read(INVENTORY));
    team.sadopt(&words("create proc/new --generate a --dry-run"))
        .success()
        .stdout_has("Would write");
    team.assert_unchanged(&before);
    let summary = team.sadopt(&words("create proc/new --generate a,b:7 -o json")).success().json();
    let length = |key| team.sadopt(&["get", "new", key]).success().stdout.len();
    assert_eq!((length("a"), length("b")), (32, 7));
    team.sadopt(&["rollback", summary["files"][0].as_str().unwrap(), "--yes", "--never-applied"])
        .success();
    assert_eq!(team.read(INVENTORY), inventory);
    assert!(!team.read(VALUES).contains("new:"));
}

#[test]
fn like_takes_the_key_names_and_needs_no_key_for_the_other_environment() {
    let team = Team::under_git();
    let labelled = json!({"metadata": {"labels": {"team": "web"}}});
    let secret =
        secrets::secret("proc", "api", &[("token", MARKER), ("user", MARKER), ("salt", MARKER)]);
    team.with_dump(&["capture"], &[secrets::with(secret, labelled)]).success();
    team.sadopt(&["migrate", "values", "--age", &Person::new().recipient, "--yes"]).success();
    team.refuses(&words("get api token"), "no key");

    let create = words("create -e prod proc/api --like stage --generate salt");
    team.refuses(&create, "no value for `token`, `user`");
    Terminal::start(&team.sadopt_command(&create), 100)
        .expect("Value of token")
        .send("\n")
        .expect("Value of user")
        .send("typed\n")
        .expect("Once more")
        .send("typed\n")
        .finish()
        .success()
        .stdout_has("`labels` are copied from stage");
    let get = |key| {
        Output::of(&mut team.sadopt_command(&["get", "-e", "prod", "api", key])).success().stdout
    };
    assert_eq!((get("token").len(), get("salt").len(), &*get("user")), (32, 32, "typed"));
    let inventory = team.read(INVENTORY);
    let (_, prod) = inventory.split_once("  prod:").unwrap();
    assert!(prod.contains("team: web") && !prod.contains("adopt"), "{prod}");
}

#[test]
#[ignore = "needs the real tools"]
fn a_certificate_and_its_key_change_one_after_the_other_and_reach_the_cluster_together() {
    let stage = Stage::new(Stack::Current);
    let (web, taken) = (stage.reference("web"), stage.reference("taken"));
    stage.create("taken");
    let before = stage.snapshot();
    stage
        .sadopt(&["create", &taken, "--generate", "a"])
        .code(2)
        .stderr_has(&format!("`sadopt capture {taken}`"));
    stage.assert_unchanged(&before);

    let old = KeyPair::new(&stage, "old", KeyPair::P256, 9);
    stage.sadopt(&["create", &web, "--cert", &old.cert, "--key", &old.key]).success();
    stage.apply(&[]).success();
    assert_eq!(stage.live("web").unwrap()["type"], "kubernetes.io/tls");

    let new = KeyPair::new(&stage, "new", "rsa:2048", 90);
    let set = |key, file| stage.sadopt(&["set", &web, key, "--from-file", file, "--yes"]).success();
    set("tls.crt", &new.cert).stderr_has("stops until both are set");
    stage.stops(1, "not the private key of `tls.crt`", || stage.apply(&[]));
    assert!(!set("tls.key", &new.key).stderr.contains("warning"));
    stage.apply(&[]).success();
    assert_eq!(
        stage.live("web").unwrap()["data"]["tls.key"],
        BASE64_STANDARD.encode(stage.read(&new.key))
    );

    let rare = KeyPair::new(&stage, "rare", "ec -pkeyopt ec_paramgen_curve:secp521r1", 9);
    stage
        .sadopt(&["create", &stage.reference("rare"), "--cert", &rare.cert, "--key", &rare.key])
        .success()
        .stderr_has("cannot hold against the certificate");
}
