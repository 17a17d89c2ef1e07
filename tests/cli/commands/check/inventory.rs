//! The inventory's shape and references.

use insta::assert_snapshot;
use sadopt::yaml::Document;

use super::assert_finding;
use crate::support::team::{INVENTORY, Team};

const VALID: &str = include_str!("../../../fixtures/every-section.yaml");

/// What to replace, with what, the rule that then fails, and words of its finding.
type Case = (&'static str, &'static str, &'static str, &'static str);

/// Mistakes that the JSON Schema can express too.
#[rustfmt::skip]
const SHAPE: &[Case] = &[
    ("partitions: 6", "partitions: six", "type", "`partitions` must be a whole number"),
    ("partitions: 6", "partitions: 0", "range", "at least 1"),
    ("port: 9091", "port: 90910", "range", "at most 65535"),
    ("enabled: true", "enabled: maybe", "type", "true or false"),
    ("folder_roles: [viewer]", "folder_roles: viewer", "type", "must be a list"),
    ("versioning: { enabled: true }", "versioning: enabled", "type", "must be a map"),
    ("acl: private", "acl: [private]", "type", "must be text"),
    ("- name: reports", "- title: reports", "required", "has no `name`"),
    ("storage.uploader", "storage.uploder", "value", "did you mean `storage.uploader`?"),
    ("ACCESS_ROLE_PRODUCER", "WRITER", "value", "use one of `ACCESS_ROLE_PRODUCER`"),
    ("type: kafka", "type: kafak", "value", "did you mean `kafka`?"),
    ("destination_type: queue", "destination_type: topic", "value", "`queue`, `exchange`"),
    ("name: kafka-login", "name: Kafka_Login", "name", "lowercase"),
    ("- name: proc", "- name: proc.eu", "name", "a namespace is"),
    ("RETRIES: 3", "RE TRIES: 3", "name", "a data key is"),
    ("team: processing", "team: two words", "name", "a label is"),
    ("example.test/owner", "example.test/owner/x", "name", "a key is"),
    ("name: chart-filled", "name: 007", "misread", "as a number"),
];

#[rustfmt::skip]
const BEYOND_THE_SCHEMA: &[Case] = &[
    ("name: chart-filled", "name: no", "misread", "reads `no` as a boolean write it in quotes"),
    ("name: chart-filled", "name: 2024-01-02", "misread", "as a date"),
    ("TLS: true", "TLS: on", "misread", "as a boolean"),
    ("TLS: true", "VERSION: 1.10", "misread", "as a number"),
    ("TLS: true", "Y: true", "misread", "as a boolean"),
    ("partitions: 6", "partitions: 010", "type", "leading zero"),
    ("acl: private", "name: again", "duplicate-key", "repeats the one on line 12"),
    ("acl: private", "acl: a: b", "syntax", "invalid YAML"),
    ("replicationFactor", "replication_factor", "unknown-field", "did you mean `replicationFactor`?"),
    ("- name: reports", "- nmae: reports", "unknown-field", "did you mean `name`?"),
    ("    buckets:", "    bukets:", "unknown-field", "did you mean `buckets`?"),
    ("lifecycle: { ignore_changes: true }", "ignore_changes: yes", "unknown-field", "under `lifecycle`"),
    ("lifecycle: { ignore_changes: true }", "data: { k: MARKER-must-never-be-seen-7f3a }", "clear-value", "do not belong"),
    ("deletionPolicy: orphan", "deletionPolicy: Orphan", "value", "did you mean `orphan`?"),
    ("clusterRef: main", "clusterRef: mian", "reference", "did you mean `main`?"),
    ("clusterRef: \"main\"", "clusterRef: other", "reference", "use one of `main`"),
    ("owner: producer", "owner: nobody", "reference", "not a Kafka user"),
    ("topic: events", "topic: event", "reference", "did you mean `events`?"),
    ("user: worker, vhost: orders", "user: workr, vhost: orders", "reference", "not a RabbitMQ user"),
    ("name: ha, vhost: billing", "name: ha, vhost: biling", "reference", "did you mean `billing`?"),
    ("exchange: amq.topic", "exchange: outbox", "reference", "exchanges of the vhost `orders`"),
    ("source: inbox", "source: inbx", "reference", "did you mean `inbox`?"),
    ("destination: jobs", "destination: invoices", "reference", "queues of the vhost `orders`"),
    ("destination_type: queue", "destination_type: exchange", "reference", "`jobs` is not among the exchanges"),
    ("kafka_ref: main", "kafka_ref: none", "reference", "`kafka_cluster_refs`"),
    ("kafka_user: producer", "kafka_user: produser", "reference", "did you mean `producer`?"),
    ("USER: username", "USER: login", "reference", "not a field of the type `kafka`"),
    ("lifecycle: { ignore_changes: true }", "credential_keys: { A: host }", "reference", "has no fields"),
    ("ca.crt: kafka_ca", "ca.crt: kafka_cert", "reference", "not in `constants`"),
    ("- name: chart-filled", "- name: \"kafka-login\"", "duplicate-secret", "has an entry on line 53"),
    ("lifecycle: { ignore_changes: true }", "resource_key: kafka-login", "duplicate-resource-key", "resource_key: proc/chart-filled"),
];

#[test]
fn each_mistake_is_found_at_its_line() {
    let team = Team::offline();
    team.write(INVENTORY, VALID);
    team.sadopt(&["check"]).success().stdout_has("No findings");
    for (old, new, rule, words) in SHAPE.iter().chain(BEYOND_THE_SCHEMA) {
        team.write(INVENTORY, VALID);
        team.edit(INVENTORY, old, new);
        assert_finding(&team, &[], (INVENTORY, new), rule, words);
    }
}

#[test]
fn the_schema_agrees_with_check() {
    let schema =
        jsonschema::validator_for(&Team::offline().sadopt(&["schema"]).success().json()).unwrap();
    // An editor reads YAML 1.2, where `no` is text.
    let valid = VALID.replace("allow_delete: no", "allow_delete: false");
    let accepts =
        |text: String| schema.is_valid(&Document::parse(text).unwrap().root().unwrap().to_json());
    assert!(accepts(valid.clone()));
    for (old, new, ..) in SHAPE {
        assert!(!accepts(valid.replacen(old, new, 1)), "{new}");
    }
}

#[test]
fn every_finding_is_shown_in_one_run_as_a_compiler_would() {
    let team = Team::offline();
    team.edit(INVENTORY, "type: opaque", "tpye: opaque");
    team.edit(INVENTORY, "LOG_LEVEL: info", "LOG_LEVEL: off");
    assert_snapshot!(team.sadopt(&["check"]), @r#"
    --- stdout
    infrastructure.yaml:11:9: error: `tpye` is not a field of an item of `secrets` [unknown-field]
        11 |         tpye: opaque
           |         ^
       fix: did you mean `type`?

    infrastructure.yaml:12:35: error: Terraform reads `off` as a boolean [misread]
        12 |         custom_keys: { LOG_LEVEL: off } # не секрет
           |                                   ^
       fix: write it in quotes: `"off"`

    Not checked: values in clear in other files, since git does not track this folder.
    2 errors.
    --- exit 1
    "#);
    assert_snapshot!(team.sadopt(&["check", "-o", "markdown"]).stdout, @r#"
    ### 2 errors

    Not checked: values in clear in other files, since git does not track this folder.

    | Place | Severity | Finding | Fix |
    |---|---|---|---|
    | `infrastructure.yaml:11:9` | error | `tpye` is not a field of an item of `secrets` | did you mean `type`? |
    | `infrastructure.yaml:12:35` | error | Terraform reads `off` as a boolean | write it in quotes: `"off"` |
    "#);
}

#[test]
fn a_near_miss_of_a_declared_namespace_draws_a_warning() {
    let team = Team::offline();
    team.edit(INVENTORY, "namespace: proc", "namespace: porc");
    team.sadopt(&["check"]).success().stdout_has("did you mean `proc`?");
}

#[test]
fn a_number_or_a_boolean_in_quotes_passes_as_it_does_in_terraform() {
    let team = Team::offline();
    let quoted = VALID
        .replace("port: 9091", "port: \"9091\"")
        .replace("enabled: true", "enabled: 'true'")
        .replace("allow_delete: no", "allow_delete: \"false\"");
    team.write(INVENTORY, &quoted);
    team.sadopt(&["check"]).success().stdout_has("No findings");
    let schema = jsonschema::validator_for(&team.sadopt(&["schema"]).success().json()).unwrap();
    assert!(schema.is_valid(&Document::parse(quoted).unwrap().root().unwrap().to_json()));

    team.edit(INVENTORY, "\"9091\"", "\"90910\"");
    assert_finding(&team, &[], (INVENTORY, "90910"), "range", "at most 65535");
}
