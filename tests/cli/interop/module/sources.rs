//! The Secrets that the module makes itself.

use serde_json::json;

use super::*;
use crate::support::MARKER;

const INVENTORY: &str = r#"
constants: {postgres_ca: root CA, kafka_ca: overridden, s3_endpoint: "https://s3.example.test"}
environments:
  stage:
    constants: {kafka_ca: kafka CA, postgres_port: 5433}
    kafka_cluster_refs:
      main: {host: kafka.example.test, port: 9091, sasl_mechanism: PLAIN, security_protocol: SSL}
    secrets:
      - &base {name: empty, namespace: NAMESPACE, labels: null}
      - {<<: *base, name: database, type: database, dependencies: {database: shop}, labels: {tier: 1}}
      - {<<: *base, name: kafka, type: kafka, dependencies: {kafka_ref: main, kafka_user: shop}}
      - {<<: *base, name: rabbitmq, type: rabbitmq, dependencies: {rabbitmq_user: shop, rabbitmq_vhost: /a}}
      - {<<: *base, name: s3, type: s3, dependencies: {bucket: media}}
      - {<<: *base, name: account, type: yc_sa, dependencies: {service_account: ci}}
      - {<<: *base, name: registry, type: dockerconfigjson, dependencies: {registry: cr.example.test}}
      - <<: *base
        name: mixed
        type: kafka
        dependencies: {kafka_ref: main, kafka_user: shop}
        credential_keys: {KAFKA_PASSWORD: password}
        random_keys: {SESSION: {length: 21, special: false}}
        custom_keys: {PORT: 8080, DEBUG: false, TEMPLATE: "${x}"}
        constant_keys: {ca.crt: kafka_ca}
      - {<<: *base, name: overridden, resource_key: other key, type: s3, dependencies: {bucket: absent}}
      - {<<: *base, name: merged, type: s3, dependencies: {bucket: media}, merge: true, random_keys: {r: null}}
      - {<<: *base, name: filled, custom_keys: {first: seed}, lifecycle: {ignore_changes: [data]}}
"#;

const OUTPUTS: &str = r#"
  databases        = { shop = { host = "pg.example.test", username = "owner", password = "MARKER" } }
  kafka_users      = { shop = { password = "MARKER" } }
  rabbitmq         = { host = "mq.example.test", management_endpoint = "https://mq.example.test", users = { shop = { password = "p@ s+" } } }
  buckets          = { media = { access_key = "media-id", secret_key = "MARKER" } }
  service_accounts = { ci = { id = terraform_data.account.output, access_key = "ci-id", secret_key = "MARKER" } }
  #"#;

fn project(stack: Stack, namespace: &str) -> Project {
    let mut project = Project::terraform(stack, ApiServer::shared());
    project.sandbox.write("infrastructure.yaml", INVENTORY.replace("NAMESPACE", namespace));
    let root = format!("{UNIT}/main.tf");
    project.sandbox.write(
        &root,
        project.sandbox.read(&root).replace("  # Other units'", &OUTPUTS.replace("MARKER", MARKER)),
    );
    // One input is unknown until the apply.
    project.sandbox.write(
        format!("{UNIT}/account.tf"),
        r#"resource "terraform_data" "account" { input = "sa-1" }"#,
    );
    project.sandbox.set_env("DOCKER_REGISTRY_USERNAME", "puller");
    project.sandbox.set_env("DOCKER_REGISTRY_PASSWORD", "pw");
    project.store("other key", json!({"only": "eA=="}));
    project.store("merged", json!({"bucket": "eA==", "endpoint": "ZcyB"}));
    project
}

fn applies_every_source(stack: Stack) {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let project = project(stack, &namespace);
    project.apply();

    let text = |name| text_of(server, &namespace, name);
    let (kafka, s3) = ("kafka.example.test", "https://s3.example.test");
    let (session, random) = (text("mixed")["SESSION"].clone(), text("merged")["r"].clone());
    assert!(
        session.len() == 21 && session.chars().all(char::is_alphanumeric) && random.len() == 32
    );
    let expected = json!({
        "empty": {},
        "database": {"host": "pg.example.test", "port": "5433", "database": "shop", "username": "owner", "password": MARKER, "ca.crt": "root CA"},
        "kafka": {
            "host": kafka, "hostname": kafka, "port": "9091", "user": "shop", "username": "shop", "password": MARKER,
            "sasl_mechanism": "PLAIN", "security_protocol": "SSL", "bootstrap_server": "kafka.example.test:9091",
            "bootstrap_servers": "kafka.example.test:9091", "bootstrap_servers_json": r#"["kafka.example.test:9091"]"#,
        },
        "rabbitmq": {
            "host": "mq.example.test", "hostname": "mq.example.test", "port": "5672", "vhost": "/a", "user": "shop", "username": "shop",
            "password": "p@ s+", "uri": "amqp://shop:p%40%20s%2B@mq.example.test:5672/%2Fa", "management_endpoint": "https://mq.example.test",
        },
        "s3": {"access_key": "media-id", "secret_key": MARKER, "bucket": "media", "endpoint": s3},
        "account": {"access_key": "ci-id", "secret_key": MARKER, "service_account_id": "sa-1", "endpoint": s3},
        "registry": {".dockerconfigjson": r#"{"auths":{"cr.example.test":{"auth":"cHVsbGVyOnB3","password":"pw","username":"puller"}}}"#},
        "mixed": {"KAFKA_PASSWORD": MARKER, "SESSION": session, "PORT": "8080", "DEBUG": "false", "TEMPLATE": "${x}", "ca.crt": "kafka CA"},
        "overridden": {"only": "x"},
        "merged": {"access_key": "media-id", "secret_key": MARKER, "bucket": "x", "endpoint": "e\u{301}", "r": random},
        "filled": {"first": "seed"},
    });
    for (name, values) in expected.as_object().unwrap() {
        assert_eq!(&json!(text(name)), values, "{name}");
    }

    // Labels follow the inventory, and ignored data is left to whatever fills it.
    server.set_value(&namespace, "filled", "first", "from a chart");
    project.replace("infrastructure.yaml", "labels: {tier: 1}", "labels: {team: shop}");
    project.apply().stdout_has("0 added, 1 changed, 0 destroyed");
    assert_eq!(
        server.secret(&namespace, "database").unwrap()["metadata"]["labels"],
        json!({"team": "shop"})
    );
    assert_eq!(text("filled")["first"], "from a chart");
    project.sandbox.sadopt(&["diff"]).success();
    project.sandbox.assert_no_marker();
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_1_5_applies_every_source() {
    applies_every_source(Stack::Legacy);
}

#[test]
#[ignore = "needs the real tools"]
fn current_terraform_applies_every_source() {
    applies_every_source(Stack::Current);
}

#[test]
#[ignore = "needs the real tools"]
fn opentofu_applies_every_source() {
    applies_every_source(Stack::Tofu);
}

#[test]
#[ignore = "needs the real tools"]
fn what_is_missing_stops_the_plan_and_no_value_is_shown() {
    let server = ApiServer::shared();
    for stack in [Stack::Legacy, Stack::Current, Stack::Tofu] {
        let namespace = server.namespace();
        let mut project = project(stack, &namespace);
        project.sandbox.set_env("DOCKER_REGISTRY_PASSWORD", "");
        project.store("empty", json!({"pasted": MARKER}));
        for (old, new) in [
            ("name: s3, type: s3", "name: s3, type: s3, adopt: true"),
            ("{database: shop}", "{database: absent}"),
            ("type: rabbitmq", "type: redis"),
            ("KAFKA_PASSWORD: password", "KAFKA_PASSWORD: pasword"),
            ("ca.crt: kafka_ca", "ca.crt: absent"),
        ] {
            project.replace("infrastructure.yaml", old, new);
        }
        project
            .run(&["plan"])
            .code(1)
            .stderr_has("s3 is adopted but has no stored values")
            .stderr_has("database is of type database, which needs dependencies.database")
            .stderr_has("rabbitmq is of type redis, which is not one of")
            .stderr_has("mixed takes KAFKA_PASSWORD from a field or constant that does not exist")
            .stderr_has("mixed takes ca.crt from")
            .stderr_has("needs DOCKER_REGISTRY_USERNAME and DOCKER_REGISTRY_PASSWORD")
            .stderr_has("empty has stored values that are not one line of base64: pasted");
        let encrypted = format!(
            "-var=secret_values_file={}",
            project.sandbox.path("infrastructure-secrets.yaml").display()
        );
        project.run(&["plan", &encrypted]).code(1).stderr_has("still encrypted");
        project.sandbox.assert_no_marker();
    }
}
