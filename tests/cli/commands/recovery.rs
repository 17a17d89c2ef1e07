//! docs/recovery.md, on a team's repository with its own module, and with sadopt's.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::replica::{Backend, ROOT, Replica};
use crate::support::stage::{DECODED_DATA, Stage};
use crate::support::team::{BLOCKS, INVENTORY, UNIT};
use crate::support::{ApiServer, MARKER, Stack, secrets};

const PAGE: &str = "docs/recovery.md";
const KAFKA: &str = "checklists-kafka-secret";
const NAMESPACES: [&str; 3] = ["proc", "pulse", "documentations"];

fn commit(replica: &Replica) {
    replica.git(&["add", "--all"]).success();
    replica.git(&["commit", "--quiet", "--message=Change Secrets"]).success();
}

fn all_secrets(server: &ApiServer) -> Vec<Value> {
    NAMESPACES.iter().flat_map(|namespace| server.secrets(namespace)).collect()
}

fn with_kafka_adopted() -> Replica {
    let replica = Replica::applied(Backend::Local);
    replica.sadopt(&["capture", &format!("proc/{KAFKA}")]).success();
    commit(&replica);
    replica
}

#[test]
#[ignore = "needs the real tools"]
fn the_team_loses_a_value_a_namespace_its_state_and_its_cluster() {
    let replica = with_kafka_adopted();
    let data = |server: &ApiServer| {
        [KAFKA, "legacy-smtp"].map(|name| server.secret("proc", name).unwrap()["data"].take())
    };
    let original = data(&replica.server);
    replica.sadopt(&["set", KAFKA, "password", "--generate", "--yes"]).success();
    commit(&replica);
    let earlier =
        replica.follow(ROOT, PAGE, "Last month's value").success().stdout_has("`password` changed");
    let password = BASE64_STANDARD.decode(original[0]["password"].as_str().unwrap()).unwrap();
    assert!(earlier.stdout.contains(str::from_utf8(&password).unwrap()));
    commit(&replica);

    // The unit generates the import blocks, and the random passwords are only in the state.
    replica.server.delete_namespace("proc");
    replica.delete_state("secrets");
    let others = all_secrets(&replica.server);
    replica.sadopt(&["apply", "--yes"]).code(1).stdout_has("its namespace `proc` does not exist");
    assert!(replica.state("secrets").is_none());
    replica
        .follow(ROOT, PAGE, "A deleted Secret or namespace")
        .success()
        .stdout_has("restore")
        .no_marker();
    assert_eq!(data(&replica.server), original);
    assert_eq!(all_secrets(&replica.server)[2..], others);

    let rebuilt = ApiServer::start();
    NAMESPACES.iter().for_each(|namespace| rebuilt.create_namespace(namespace));
    replica.write_kubeconfig(&rebuilt.kubeconfig("stage"));
    replica.sadopt(&["apply", "--yes"]).code(2).stderr_has("--rebind");
    replica
        .follow(ROOT, PAGE, "A rebuilt cluster")
        .success()
        .stdout_has(&replica.server.id())
        .stdout_has(&rebuilt.id());
    let contents =
        |server| Vec::from_iter(all_secrets(server).iter().map(|secret| secret["data"].clone()));
    assert_eq!(contents(&rebuilt), contents(&replica.server));
    replica.sadopt(&["diff"]).success();
    replica.sadopt(&["rollback", "backup.yaml", "--cluster-only", "--yes"]).success();
}

#[test]
#[ignore = "needs the real tools"]
fn the_team_switches_modules_and_its_computed_secrets_still_follow_their_sources() {
    let replica = with_kafka_adopted();
    let (live, unit) =
        (all_secrets(&replica.server), format!("{ROOT}/live/stage/secrets/terragrunt.hcl"));
    let printed = replica.follow(ROOT, PAGE, "Switching to sadopt's module").success().stdout;
    let (old, block) = (replica.read(&unit), &printed[printed.find("terraform {").unwrap()..]);
    let part = |start: &str, end: &str| &old[old.find(start).unwrap()..old.find(end).unwrap()];
    let kept =
        [part("include \"root\"", "terraform {"), part("dependencies {", "inputs = {")].concat();
    replica
        .write(&unit, format!("{kept}{}{block}", part("generate \"imports\"", "dependencies {")));
    replica
        .sadopt(&["migrate", "module", "--yes"])
        .code(2)
        .stderr_has("has import blocks for your former module");
    replica.write(&unit, kept + block);
    replica.sadopt(&["apply", "--yes"]).code(2).stderr_has("`sadopt migrate module`");

    // The team's module has the registry built in.
    let (state, settings) =
        (replica.state("secrets").unwrap(), replica.read(format!("{ROOT}/sadopt.yaml")));
    replica
        .sadopt(&["migrate", "module", "--yes"])
        .code(2)
        .stderr_has("changes `.dockerconfigjson`")
        .stderr_has("are as they were");
    assert_eq!(replica.state("secrets").unwrap()["resources"], state["resources"]);
    assert_eq!(replica.read(format!("{ROOT}/sadopt.yaml")), settings);
    let inventory = format!("{ROOT}/{INVENTORY}");
    let registry =
        "type: dockerconfigjson\n        dependencies: { registry: cr.example.invalid }\n";
    replica
        .write(&inventory, replica.read(&inventory).replace("type: dockerconfigjson\n", registry));
    replica.follow(ROOT, PAGE, "Switching to sadopt's module").success().no_marker();
    assert_eq!(all_secrets(&replica.server), live);
    replica.sadopt(&["check"]).success();

    let data = |name| replica.server.secret("pulse", name).unwrap()["data"].take();
    let [database, django] = ["pulse-postgresql-secret", "pulse-django-secret"].map(data);
    let user = "-replace=random_password.user[\"c0000000000000000001:pulse:pulse\"]";
    replica.in_unit("database", &["apply", "-auto-approve", user]).success();
    let report = replica.sadopt(&["apply", "--yes", "-o", "json"]).success().json();
    assert_eq!(report["written"], json!(["pulse/pulse-postgresql-secret"]));
    assert_ne!(data("pulse-postgresql-secret")["password"], database["password"]);
    assert_eq!(data("pulse-django-secret"), django);
}

#[test]
#[ignore = "needs the real tools"]
fn awkward_secrets_come_back_byte_for_byte_with_the_state_and_without_it() {
    let (stage, server) = (Stage::new(Stack::Legacy), ApiServer::shared());
    let mut awkward = secrets::awkward(&stage.namespace);
    awkward.retain(|secret| {
        secret["metadata"]["finalizers"].is_null()
            && !secret["metadata"]["name"].as_str().unwrap().starts_with("big")
    });
    server.create_secrets(&awkward);
    stage.sadopt(&["capture", "-n", &stage.namespace, "--yes"]).success();
    stage.apply(&[]).success();
    stage.sadopt(&["mv", "plain", "moved"]).success();
    let lose_all = || {
        server.call(
            "DELETE",
            &format!("/api/v1/namespaces/{}/secrets", stage.namespace),
            &Value::Null,
        )
    };
    for loses_state in [false, true] {
        lose_all();
        if loses_state {
            fs::remove_file(stage.path(UNIT).join("terraform.tfstate")).unwrap();
        }
        stage.stops(0, "restore", || stage.sadopt(&["plan"]));
        stage.apply(&[]).success();
        stage.sadopt(&["diff"]).success();
    }
    assert_eq!(
        stage.live("labelled").unwrap()["metadata"]["annotations"]["note"],
        "costs ${price}\nor less"
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_capture_over_computed_data_has_a_way_back_and_a_lost_state_keeps_random_values() {
    let stage = Stage::new(Stack::Current);
    let entry = format!(
        "secrets:\n      - name: session\n        namespace: {}\n        random_keys: {{key: {{length: 20}}}}\n",
        stage.namespace
    );
    stage.edit(INVENTORY, "secrets: []\n", &entry);
    stage.apply(&[]).success();
    let (live, session) = (stage.live("session"), stage.reference("session"));
    stage.commit();
    stage.sadopt(&["capture", &session, "--yes"]).success().stderr_has("--recompute");
    stage.commit();
    stage
        .sadopt(&["rollback", "--rev=HEAD~1", &session, "--yes"])
        .code(1)
        .stdout_has("--recompute");
    stage.sadopt(&["rollback", "--rev=HEAD~1", &session, "--recompute", "--yes"]).success();
    assert!(!stage.read(INVENTORY).contains("adopt: true"));

    fs::remove_file(stage.path(UNIT).join("terraform.tfstate")).unwrap();
    stage.follow("", PAGE, "A lost state").success();
    assert_eq!(stage.live("session"), live);
}

#[test]
#[ignore = "needs the real tools"]
fn an_earlier_module_is_upgraded_where_it_is_unless_it_was_edited() {
    let stage = Stage::new(Stack::Legacy);
    fs::remove_dir_all(stage.path("modules")).unwrap();
    stage.edit(&format!("{UNIT}/main.tf"), "modules/k8s-secret", "modules/sadopt-k8s-secret");
    stage.sadopt(&["init", "--module", "--yes"]).success().stdout_has("modules/sadopt-k8s-secret");
    let folder = stage.path("modules/sadopt-k8s-secret");
    fs::remove_dir_all(&folder).unwrap();
    let earlier = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/module");
    stage.run("cp", &["-R", earlier, folder.to_str().unwrap()]).success();
    stage.adopt(&["db"]);

    let data = "modules/sadopt-k8s-secret/data.tf";
    stage.edit(data, "locals {", "locals { # ours");
    let before = stage.snapshot();
    stage.sadopt(&["migrate", "module", "--yes"]).code(2).stderr_has("your edits of data.tf");
    stage.assert_unchanged(&before);
    stage.edit(data, "locals { # ours", "locals {");
    stage.sadopt(&["migrate", "module", "--yes"]).success().stdout_has("upgrade");
    assert!(
        stage.read(data).contains("sadopt:annotations")
            && !stage.path("modules/k8s-secret").exists()
    );
    assert_eq!(stage.sadopt(&["plan", "-o", "json"]).success().json()["unchanged_secrets"], 1);
}

#[test]
#[ignore = "needs the real tools"]
fn the_state_follows_a_resource_that_changed_its_type() {
    let stage = Stage::with_own_module(Stack::Legacy, "secret.name", DECODED_DATA);
    let main = format!("{UNIT}/main.tf");
    stage.edit(&main, "kubernetes_secret_v1", "kubernetes_secret");
    stage.adopt(&["db", "web"]);
    let live = [stage.live("db"), stage.live("web")];
    stage.edit(&main, "\"kubernetes_secret\"", "\"kubernetes_secret_v1\"");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    assert!(!stage.read(BLOCKS).contains("moved {"));
    stage.apply(&[]).success().stdout_has("move");
    assert_eq!([stage.live("db"), stage.live("web")], live);
    assert!(!stage.read(format!("{UNIT}/terraform.tfstate")).contains("\"kubernetes_secret\""));
}

#[test]
#[ignore = "needs the real tools"]
fn a_merge_never_gives_one_secrets_address_to_another() {
    let stage = Stage::with_own_module(
        Stack::Legacy,
        "try(secret.resource_key, secret.name)",
        &DECODED_DATA.replace("each.value.name", "each.key"),
    );
    let (server, other) = (ApiServer::shared(), ApiServer::shared().namespace());
    server.create_secret(&secrets::secret(&other, "db", &[("token", MARKER)]));
    stage.sadopt(&["merge-driver", "--install"]).success();
    stage.commit();
    stage.git(&["branch", "topic"]).success();
    stage.adopt(&["db"]);
    stage.commit();
    stage.git(&["switch", "-q", "topic"]).success();
    stage.sadopt(&["capture", &format!("{other}/db")]).success();
    stage.commit();
    let live = || [stage.live("db"), server.secret(&other, "db")];
    let before = live();

    stage.git(&["merge", "main"]).code(1);
    stage
        .sadopt(&["merge-driver", "--repair", "--ours=*", "--yes"])
        .success()
        .stderr_has("now guards");
    stage.commit();
    // Plain Terraform is stopped by the guard.
    stage.exec(&[], &["plan"]).code(1).stderr_has("Instance cannot be destroyed");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.apply(&[]).success();
    assert_eq!(live(), before);
    stage.sadopt(&["diff"]).success().stdout_has("No differences in 2 Secrets");
}
