//! The tutorial and the recipes, one after the other in one repository.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::manual::{blocks, page, section};
use crate::support::secrets::secret;
use crate::support::{ApiServer, MARKER, Output, Person, Sandbox, Stack};

const TUTORIAL: &str = "docs/tutorial.md";
const RECIPES: &str = "docs/recipes.md";
/// The repository that the tutorial makes.
const FOLDER: &str = "secrets";
const NAMESPACE: &str = "shop";

#[test]
#[ignore = "needs the real tools"]
fn the_tutorial_and_the_recipes_do_what_they_say() {
    let (sandbox, stage, prod) =
        (Sandbox::with_stack(Stack::Legacy), ApiServer::shared(), ApiServer::other());
    let mut kubeconfig = stage.kubeconfig("stage");
    for part in ["clusters", "users", "contexts"] {
        kubeconfig[part] = json!([kubeconfig[part][0], prod.kubeconfig("prod")[part][0]]);
    }
    sandbox.write_kubeconfig(&kubeconfig);

    tutorial(&sandbox, stage);
    new_secret(&sandbox, stage);
    rotation(&sandbox, stage);
    drift(&sandbox, stage);
    joining_and_leaving(&sandbox);
    pipeline(&sandbox, stage);
    recovery(&sandbox, stage);
    second_environment(&sandbox, prod);
}

fn tutorial(sandbox: &Sandbox, stage: &ApiServer) {
    fs::remove_file(sandbox.key_file()).unwrap();
    sandbox.follow("", TUTORIAL, "Make a Secret by hand").success();
    let by_hand = stage.secret(NAMESPACE, "db");
    let text = page(TUTORIAL);
    assert_shown(&text, &sandbox.shell("", &blocks(&text, "sh")[1..].concat()).success());
    assert_eq!(stage.secret(NAMESPACE, "db"), by_hand);
    sandbox.git(&["-C", FOLDER, "grep", &value(stage, "db", "password")]).code(1);
}

fn new_secret(sandbox: &Sandbox, stage: &ApiServer) {
    let url = database_url(&value(stage, "db", "password"));
    sandbox.write(sandbox.home("api.env"), format!("DATABASE_URL={url}\n"));
    follow(sandbox, "Add a new Secret");
    assert_eq!(value(stage, "api", "DATABASE_URL"), url);
    assert_eq!(value(stage, "api", "SESSION_KEY").len(), 32);
}

fn rotation(sandbox: &Sandbox, stage: &ApiServer) {
    let (deployments, labels) =
        ("/apis/apps/v1/namespaces/shop/deployments", json!({"app": "api"}));
    let container =
        json!({"name": "api", "image": "api", "envFrom": [{"secretRef": {"name": "api"}}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    stage.call("POST", deployments, &json!({"metadata": {"name": "api"}, "spec": spec}));

    sandbox.write(sandbox.home("new-password"), "p8Lw4Zr6Hn1c");
    follow(sandbox, "Rotate a password");
    assert_eq!(value(stage, "db", "password"), "p8Lw4Zr6Hn1c");
    assert_eq!(value(stage, "api", "DATABASE_URL"), database_url("p8Lw4Zr6Hn1c"));
    let deployment = stage.call("GET", &format!("{deployments}/api"), &Value::Null);
    let annotations = &deployment["spec"]["template"]["metadata"]["annotations"];
    assert!(annotations["kubectl.kubernetes.io/restartedAt"].is_string());
}

fn drift(sandbox: &Sandbox, stage: &ApiServer) {
    let heading = "Settle drift";
    let [find, keep, undo] = steps(heading);
    let edit = |password: &str| {
        let patch = json!({"stringData": {"password": password}}).to_string();
        let target = ["--context=stage", "-n", NAMESPACE, "patch", "secret", "db"];
        sandbox.kubectl(&[&target[..], &["-p", &patch]].concat()).success();
    };
    edit(MARKER);
    assert_shown(&section(RECIPES, heading), &sandbox.shell(FOLDER, &find).code(1).no_marker());
    sandbox.shell(FOLDER, &keep).success().no_marker();
    sandbox.shell(FOLDER, &find).success();
    edit("a mistake");
    sandbox.shell(FOLDER, &undo).success().no_marker();
    assert_eq!(value(stage, "db", "password"), MARKER);
}

fn joining_and_leaving(sandbox: &Sandbox) {
    let colleague = Person::new();
    let read = || {
        let get = ["-C", FOLDER, "get", "db", "password"];
        colleague.run(sandbox, env!("CARGO_BIN_EXE_sadopt"), &get)
    };
    sandbox.write(sandbox.home("colleague.pub"), &colleague.recipient);
    follow(sandbox, "Let someone join");
    assert_eq!(read().success().stdout, MARKER);

    let [remove, audit] = steps("Remove someone who leaves");
    sandbox.shell(FOLDER, &remove).success();
    read().code(2).no_marker();
    let findings = sandbox.shell(FOLDER, &audit).code(1).no_marker();
    findings.stdout_has("known_to_removed_reader").stdout_has("shop/db password");
}

fn pipeline(sandbox: &Sandbox, stage: &ApiServer) {
    let [add_key, plan, apply] = steps("Apply from CI");
    sandbox.shell(FOLDER, &add_key).success();
    let bad_change = "printf wrong | sadopt set db password --yes; git commit --all -m Change";
    sandbox.shell(FOLDER, bad_change).success();
    for job in [plan, apply] {
        let variables = r#"export SOPS_AGE_KEY="$(cat ~/ci-key.txt)" XDG_CONFIG_HOME=~/none"#;
        sandbox.shell(FOLDER, &format!("{variables}\n{job}")).success().no_marker();
    }
    assert_eq!(value(stage, "db", "password"), "wrong");
    fs::remove_file(sandbox.path(FOLDER).join("stage.plan")).unwrap();
}

/// Undoes what the pipeline has applied.
fn recovery(sandbox: &Sandbox, stage: &ApiServer) {
    follow(sandbox, "Recover from a bad change").stdout_has("`password` changed");
    assert_eq!(value(stage, "db", "password"), MARKER);
}

fn second_environment(sandbox: &Sandbox, prod: &ApiServer) {
    prod.create_namespace(NAMESPACE);
    let by_hand = prod.create_secret(&secret(NAMESPACE, "db", &[("password", MARKER)]));
    let key_file = sandbox.key_file();
    let own = sandbox.run("age-keygen", &["-y", key_file.to_str().unwrap()]).success().stdout;
    sandbox.write(sandbox.home("prod-readers"), own);
    sandbox.write(sandbox.home("api.prod.env"), format!("DATABASE_URL={}\n", database_url(MARKER)));
    follow(sandbox, "Add a second environment");
    assert_eq!(prod.secret(NAMESPACE, "db"), Some(by_hand));
    assert_eq!(value(prod, "api", "DATABASE_URL"), database_url(MARKER));
    // The pipeline's key is for stage alone.
    let as_pipeline =
        "SOPS_AGE_KEY_FILE=~/ci-key.txt XDG_CONFIG_HOME=~/none sadopt get db password";
    sandbox.shell(FOLDER, &format!("{as_pipeline} -e stage")).success();
    sandbox.shell(FOLDER, &format!("{as_pipeline} -e prod")).code(2).no_marker();
}

/// Runs a whole recipe, which must print what the page shows and commit all that it changes.
#[track_caller]
fn follow(sandbox: &Sandbox, heading: &str) -> Output {
    let output = sandbox.follow(FOLDER, RECIPES, heading).success().no_marker();
    assert_shown(&section(RECIPES, heading), &output);
    assert_eq!(sandbox.git(&["-C", FOLDER, "status", "--short"]).success().stdout, "");
    output
}

/// The `sh` blocks of a recipe that is not run in one go.
#[track_caller]
fn steps<const COUNT: usize>(heading: &str) -> [String; COUNT] {
    blocks(&section(RECIPES, heading), "sh").try_into().unwrap()
}

/// Asserts that `output` has each line of the `text` blocks, however its columns are padded.
#[track_caller]
fn assert_shown(text: &str, output: &Output) {
    let unpadded = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    for line in blocks(text, "text").concat().lines() {
        let is_printed = unpadded(&output.stdout).contains(&unpadded(line));
        assert!(is_printed, "the manual shows {line:?}, which is not in:\n{output}");
    }
}

fn database_url(password: &str) -> String {
    format!("postgres://shop:{password}@db/shop")
}

#[track_caller]
fn value(server: &ApiServer, name: &str, key: &str) -> String {
    let encoded = server.secret(NAMESPACE, name).unwrap()["data"][key].take();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}
