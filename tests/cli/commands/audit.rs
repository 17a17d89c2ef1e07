//! `audit`.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::replica::{Backend, ROOT, Replica};
use crate::support::team::{Team, VALUES};
use crate::support::{ApiServer, Grant, KeyPair, MARKER, Output, Person, Stack, secrets};

/// Each finding of a JSON report as one line: its severity, its kind and its places.
fn findings(output: Output) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let place = |place: &Value| {
        format!("{} {}", text(&place["secret"]), text(&place["key"])).trim().to_owned()
    };
    let line = |finding: &Value| {
        let places = Vec::from_iter(finding["places"].as_array().unwrap().iter().map(place));
        format!("{} {}: {}", text(&finding["severity"]), text(&finding["kind"]), places.join(", "))
    };
    output.no_marker().json()["findings"].as_array().unwrap().iter().map(line).collect()
}

fn audit(team: &Team, args: &[&str]) -> Vec<String> {
    findings(team.sadopt(&[&["audit", "-o", "json"], args].concat()))
}

/// Gives the replica a production cluster. It has other values but for the SMTP password, and lacks
/// a Secret and a key.
fn add_production(replica: &Replica) -> ApiServer {
    let prod = ApiServer::start();
    let mut config = replica.server.kubeconfig("stage");
    for part in ["clusters", "users", "contexts"] {
        config[part].as_array_mut().unwrap().push(prod.kubeconfig("prod")[part][0].take());
    }
    replica.write_kubeconfig(&config);
    for (verb, file) in [("create", "created.yaml"), ("apply", "applied.yaml")] {
        let manifests = replica.read(replica.home(file)).replace(MARKER, &format!("prod-{MARKER}"));
        let path = replica.write(replica.home(format!("prod-{file}")), manifests);
        replica
            .kubectl(&["--context=prod", verb, "--validate=false", "-f", path.to_str().unwrap()])
            .success();
    }
    let KeyPair { cert, key } = KeyPair::new(replica, "prod", KeyPair::P256, 9);
    for namespace in ["proc", "eav"] {
        let create = ["--context=prod", "-n", namespace, "create", "secret", "tls", "wildcard-tls"];
        replica.kubectl(&[&create[..], &["--cert", &cert, "--key", &key]].concat()).success();
    }
    let keystore = [("keystore.p12", secrets::noise(100)), ("password", "changeit".into())];
    prod.create_secret(&secrets::secret("flows", "camunda-keystore", &keystore));
    prod.create_secret(&secrets::secret("flows", "kafka-ca", &[("ca.crt", replica.read(&cert))]));
    prod.delete_secret("issues", "telegram-bot");
    let mut zitadel = prod.secret("flows", "zitadel").unwrap();
    zitadel["data"].as_object_mut().unwrap().remove("webhook_secret");
    prod.replace_secret(&zitadel);

    let inventory = format!("{ROOT}/infrastructure.yaml");
    replica.write(&inventory, replica.read(&inventory) + "\n  prod:\n    secrets: []\n");
    for file in ["env.hcl", "secrets/terragrunt.hcl"] {
        let text = replica.read(format!("{ROOT}/live/stage/{file}"));
        replica.write(format!("{ROOT}/live/prod/{file}"), text.replace("stage", "prod"));
    }
    prod
}

#[test]
#[ignore = "needs the real tools"]
fn in_the_replica_the_shared_password_is_rotated_and_productions_faults_are_found() {
    let replica = Replica::applied(Backend::Local);
    let run = |command: &str| replica.sadopt(&Vec::from_iter(command.split(' '))).no_marker();
    run("capture -n proc,eav,flows,issues,monitoring --yes").success();
    run("set proc/postgresql-secret password --generate --everywhere --yes").success();
    run("apply --restart --yes").success();
    let new = run("get proc/postgresql-secret password").success().stdout;
    let live = |namespace, name, key| {
        let secret = replica.server.secret(namespace, name).unwrap();
        String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap())
            .unwrap()
    };
    for (namespace, name, key, expected, deployment) in [
        ("proc", "postgresql-secret", "password", &new, "checklists"),
        ("eav", "postgresql-secret", "password", &new, "eav-api"),
        ("flows", "flows-db", "DB_PASSWORD", &new, "flows-api"),
        ("monitoring", "pg-exporter", "DATA_SOURCE_PASS", &new, "pg-exporter"),
        (
            "issues",
            "issues-db",
            "DATABASE_URL",
            &format!("postgres://acme:{new}@pg.stage:6432/issues"),
            "issues-api",
        ),
    ] {
        assert_eq!(live(namespace, name, key), *expected);
        replica
            .kubectl(&[
                "--context=stage",
                "-n",
                namespace,
                "get",
                "deployment",
                deployment,
                "-oyaml",
            ])
            .stdout_has("restartedAt");
    }

    let _prod = add_production(&replica);
    run("capture -e prod --context prod -A --yes").success();
    let found = findings(run("audit -e prod --context prod -o json").code(1));
    insta::assert_snapshot!(found.join("\n"), @r"
    error broken_reference: flows/zitadel webhook_secret
    error broken_reference: issues/telegram-bot
    warning expiring: eav/wildcard-tls tls.crt, flows/kafka-ca ca.crt, proc/wildcard-tls tls.crt
    warning shared_with_production: proc/legacy-smtp password
    info broken_reference: issues/regcred
    info broken_reference: monitoring/regcred
    info shared_within_environment: eav/postgresql-secret password, flows/flows-db DB_PASSWORD, issues/issues-db DATABASE_URL, monitoring/pg-exporter DATA_SOURCE_PASS, proc/postgresql-secret password
    info shared_within_environment: eav/regcred .dockerconfigjson, flows/regcred .dockerconfigjson, proc/regcred .dockerconfigjson
    info shared_within_environment: eav/wildcard-tls tls.key, proc/wildcard-tls tls.key
    ");
    let against =
        "audit -e prod --offline --against stage -n proc,eav,flows,issues,monitoring -o json";
    let mut gaps = findings(run(against).code(1));
    gaps.retain(|finding| finding.contains("only_in_one_environment"));
    insta::assert_snapshot!(gaps.join("\n"), @r"
    warning only_in_one_environment: flows/zitadel webhook_secret
    warning only_in_one_environment: issues/telegram-bot
    ");
}

#[test]
#[ignore = "needs the real tools"]
fn offline_it_reports_in_every_form_and_leaves_accepted_findings_aside() {
    let team = Team::under_git();
    team.sadopt(&["audit"])
        .success()
        .stdout_has("No findings.")
        .stdout_has("there is no context for `stage`");
    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1600000000}"#);
    let certificate = team.read(KeyPair::new(&team, "web", KeyPair::P256, 60).cert);
    team.capture(
        "api",
        &[
            ("config", &format!("Bearer eyJhbGciOiJIUzI1NiJ9.{claims}.{MARKER}")),
            ("ca.crt", &certificate),
        ],
    );
    let copy = [("PGPASSWORD", MARKER), ("user", "admin"), ("ca.crt", &certificate)];
    team.with_dump(&["capture", "-e", "prod"], &[secrets::secret("proc", "pg", &copy)]).success();
    let before = team.snapshot();
    insta::assert_snapshot!(team.sadopt(&["audit", "--offline"]), @r"
    --- stdout
    Environment `stage`

    error: a JWT expired on 2020-09-13 [expired]
      proc/api config
      fix: `sadopt set proc/api config --from-file FILE` and `sadopt apply --restart`

    warning: `prod` has the same credential, in `proc/pg PGPASSWORD` [shared_with_production]
      proc/db password
      fix: give one of the two a credential of its own: `sadopt set proc/db password` and `sadopt apply --restart`

    Not checked: live Secrets and workloads, because of --offline.
    2 findings.
    --- exit 1
    ");
    assert_eq!(audit(&team, &["--expiring", "61d"])[1], "warning expiring: proc/api ca.crt");
    team.assert_unchanged(&before);

    team.configure(
        "audit:\n  accept:\n    - {finding: expired, secret: proc/*, reason: 'Unused | <b>old</b>'}\n    \
         - {finding: shared_with_production, secret: proc/db, key: password, reason: One vendor account}",
    );
    team.sadopt(&["audit", "-v"])
        .success()
        .stdout_has("reason: One vendor")
        .stdout_has("No findings, 2 accepted.");
    team.sadopt(&["audit", "-o", "markdown"])
        .success()
        .stdout_has("| Unused &#124; &#60;b&#62;old");
    assert_eq!(
        audit(&team, &["-e", "prod"]),
        ["warning shared_with_production: proc/pg PGPASSWORD"]
    );
    team.refuses(&["audit", "--against", "stage"], "is the environment that is worked on");
    team.refuses(&["audit", "-n", "prok"], "no Secret in namespace prok");
    team.edit("sadopt.yaml", "One vendor account", "' '");
    team.refuses(&["audit"], "item 2 of `audit.accept` needs a `reason`");
    team.edit("sadopt.yaml", "key: password", "until: 30/06/2030");
    team.refuses(&["audit"], "`until` must be a date as YYYY-MM-DD");
    team.write("sadopt.yaml", "audit: {production: [live]}");
    team.refuses(&["audit"], "names `live`");
    team.assert_no_marker();
}

#[test]
fn a_removed_reader_knows_what_was_set_on_a_branch_that_still_had_them() {
    let (team, leaver) = (Team::under_git(), Person::new());
    team.sadopt(&["merge-driver", "--install"]).success();
    team.sadopt(&["keys", "add", &leaver.recipient]).success();
    team.commit();
    let generate = |key| drop(team.sadopt(&["set", "db", key, "--generate", "--yes"]).success());
    let replace_and_remove = || {
        generate("password");
        team.commit();
        team.sadopt(&["keys", "remove", &leaver.recipient, "--yes"]).success();
        generate("password");
    };
    team.diverge(replace_and_remove, || generate("branch_token"));
    team.git(&["merge", "topic"]).success();
    assert_eq!(audit(&team, &[]), ["warning known_to_removed_reader: proc/db branch_token"]);
}

#[test]
fn a_removed_reader_knows_what_has_not_changed_since() {
    let (team, leaver) = (Team::under_git(), Person::new());
    let commit = |args: &[&str]| {
        team.sadopt(args).success();
        team.commit();
    };
    let generate = |key| commit(&["set", "db", key, "--generate", "--yes"]);
    generate("first_token");
    commit(&["keys", "add", &leaver.recipient, "--name", "contractor"]);
    generate("second_token");
    assert_eq!(audit(&team, &[]), [""; 0]);
    team.sadopt(&["keys", "remove", "contractor", "--yes"]).success();
    let all = "warning known_to_removed_reader: proc/db first_token, proc/db password, proc/db second_token";
    assert_eq!(audit(&team, &[]), [all]);
    team.commit();
    generate("third_token");
    generate("first_token");
    commit(&["mv", "db", "renamed"]);
    commit(&["keys", "rotate"]);
    let rest = "warning known_to_removed_reader: proc/db password, proc/db second_token";
    assert_eq!(audit(&team, &[]), [rest]);
    team.sadopt(&["audit"]).code(1).stdout_has("`contractor` was removed");

    let newcomer = Person::new();
    commit(&["keys", "add", &newcomer.recipient]);
    newcomer
        .sadopt(&team, &["audit"])
        .success()
        .stdout_has("Not checked: what `contractor` could read");
    let shallow = team.home("shallow").display().to_string();
    team.git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", team.path("").display()),
        &shallow,
    ])
    .success();
    team.sadopt(&["audit", "-C", &shallow]).success().stdout_has("shallow clone");
}

#[test]
fn a_reader_whose_addition_was_reverted_still_has_the_data_key() {
    let team = Team::under_git();
    team.sadopt(&["keys", "add", &Person::new().recipient]).success();
    team.commit();
    team.git(&["revert", "--no-edit", "HEAD"]).success();
    team.set("db", "token", "set afterwards");
    team.commit();
    assert_eq!(
        audit(&team, &[]),
        ["warning known_to_removed_reader: proc/db password, proc/db token"]
    );
    team.sadopt(&["audit"]).stdout_has("`sadopt keys rotate`");
}

#[test]
#[ignore = "needs the real tools"]
fn readers_who_left_by_sops_or_by_a_migration_are_found_too() {
    let (team, leaver) = (Team::under_git(), Person::new());
    for (change, key) in [("--add-age", "a_token"), ("--rm-age", "b_token")] {
        team.sops(&["rotate", "-i", change, &leaver.recipient, VALUES]).success();
        for value in ["first", "second", "third"] {
            team.set("db", key, &format!("{value} {key}"));
            team.commit();
        }
    }
    assert_eq!(
        audit(&team, &[]),
        ["warning known_to_removed_reader: proc/db a_token, proc/db password"]
    );

    let (team, developer) = (Team::under_git(), Person::new());
    team.sadopt(&["keys", "add", &developer.recipient]).success();
    team.commit();
    team.sadopt(&["migrate", "values", "--age", team.recipient(), "--yes"]).success();
    team.commit();
    assert_eq!(audit(&team, &[]), ["warning known_to_removed_reader: proc/db password"]);
    developer
        .sadopt(&team, &["audit", "-e", "prod", "--against", "stage"])
        .stdout_has("credentials shared with `stage`, for whose values you hold no key")
        .stdout_has("`sadopt create -e prod proc/db --like stage`");
}

#[test]
#[ignore = "needs the real tools"]
fn only_a_reference_that_breaks_something_is_a_finding_and_a_403_is_none() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let namespace = &*team.namespace;
    team.adopt("db");
    let key = |key, optional| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "db", "key": key, "optional": optional}}});
    let source = json!({"secret": {"name": "db", "items": [{"key": "projected", "path": "p"}]}});
    let pod = json!({
        "imagePullSecrets": [{"name": "pull"}],
        "containers": [{"name": "a", "image": "a", "env": [key("password", false), key("needed", false), key("spare", true)]}],
        "volumes": [
            {"name": "a", "secret": {"secretName": "absent"}},
            {"name": "b", "secret": {"secretName": "spare", "optional": true}},
            {"name": "c", "projected": {"sources": [source]}},
        ],
    });
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    server.call(
        "POST",
        &format!("/api/v1/namespaces/{namespace}/serviceaccounts"),
        &json!({"metadata": {"name": "default"}}),
    );
    let mut created =
        server.call("POST", &pods, &json!({"metadata": {"name": "web"}, "spec": pod}));
    let audit = || audit(&team, &["-n", namespace]).join("\n").replace(namespace, "ns");
    let keys = "error broken_reference: ns/db needed\nerror broken_reference: ns/db projected";
    assert_eq!(
        audit(),
        format!("error broken_reference: ns/absent\n{keys}\ninfo broken_reference: ns/pull")
    );

    let list_pods = Grant { resource: "pods", ..Grant::secrets(namespace, &["list"]) };
    let token = server.user_with(&[Grant::secrets(namespace, &["get"]).named(&["db"]), list_pods]);
    team.write_kubeconfig(&server.kubeconfig_for("stage", &token));
    assert_eq!(audit(), keys);
    team.sadopt(&["audit"])
        .code(1)
        .stdout_has("`Pod/web` refers to a key")
        .stdout_has("which you may not read");

    created["status"]["phase"] = "Succeeded".into();
    server.call("PUT", &format!("{pods}/web/status"), &created);
    assert_eq!(audit(), "");
    team.write_kubeconfig(&server.kubeconfig_for("stage", "expired"));
    team.sadopt(&["audit"]).success().stdout_has("the cluster could not be read");
    team.refuses(&["create", &team.reference("new"), "--generate", "a"], "--offline");
    fs::remove_file(team.key_file()).unwrap();
    team.refuses(&["audit"], "no key");
}
