//! Manifests in the format of the tf-gapi module.

use serde_json::json;

use super::assert_finding;
use crate::support::Sandbox;

const FILE: &str = "manifests/all.yaml";
const VALID: &str = "\
apiVersion: tf-gapi.lukerops.com/v1alpha1
kind: CustomResourceDefinition
metadata: { name: bucket.example.test }
spec:
  group: example.test
  kind: Bucket
  versions:
    - { name: v0, enabled: false, specSchema: &schema { type: object, properties: {
        owner: { type: string, minLength: 2, maxLength: 5 },
        days: { type: integer, minimum: 1, maximum: 90 },
        public: { type: bool },
        tags: { type: array, items: { type: string }, minItems: 1, maxItems: 2 } } } }
    - { name: v1, deprecated: true, specSchema: *schema }
    - { name: v2, specSchema: *schema }
---
apiVersion: example.test/v2
kind: Bucket # instance
metadata: { name: logs }
spec:
  owner: ops
  days: 30
  public: no
  tags: [a]
";

fn with_manifest(old: &str, new: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    assert!(VALID.contains(old), "{old}");
    sandbox.write(FILE, VALID.replacen(old, new, 1));
    sandbox
}

#[test]
fn each_mistake_is_found_at_its_line() {
    let second = "tags: [a]\n---\n{apiVersion: example.test/v2, kind: Bucket, metadata: {name: logs}, spec: {owner: me, days: 1, public: true, tags: [b]}}";
    for (old, new, rule, words) in [
        ("owner: ops", "owner: o", "range", "at least 2"),
        ("owner: ops", "owner: operations", "range", "at most 5"),
        ("owner: ops", "owner: 42", "misread", "as a number"),
        ("days: 30", "days: 0", "range", "at least 1"),
        ("days: 30", "days: 91", "range", "at most 90"),
        ("days: 30", "days: 1.5", "type", "whole number"),
        ("public: no", "public: \"no\"", "type", "true or false"),
        ("tags: [a]", "tags: []", "range", "at least 1"),
        ("tags: [a]", "tags: [a, b, c]", "range", "at most 2"),
        ("tags: [a]", "tags: [[a]]", "type", "an item of `tags` must be text"),
        ("tags: [a]", "tags: [a]\n  colour: red", "unknown-field", "use one of `owner`"),
        ("owner: ops\n  days: 30", "owner: ops", "required", "has no `days`"),
        ("metadata: { name: logs }", "metadata: {}", "required", "has no `name`"),
        ("example.test/v2", "example.test/v0", "disabled-version", "use `example.test/v2`"),
        ("example.test/v2", "other.test/v2", "reference", "not a defined group and version"),
        ("Bucket # instance", "Buckit # instance", "reference", "did you mean `Bucket`?"),
        ("tags: [a]", second, "duplicate-resource", "named `logs`"),
        ("{ type: bool }", "{ type: boolean }", "value", "use one of `object`"),
        ("minLength: 2", "minLenght: 2", "unknown-field", "did you mean `minLength`?"),
        ("minimum: 1", "minimum: 91", "range", "above `maximum`"),
        ("type: array, items: { type: string }", "type: array", "required", "has no `items`"),
        ("name: v0,", "name: v1, ", "duplicate-resource", "defined twice"),
    ] {
        let marker =
            if words == "defined twice" { "deprecated" } else { new.lines().last().unwrap() };
        assert_finding(&with_manifest(old, new), &[FILE], (FILE, marker), rule, words);
    }
}

#[test]
fn valid_instances_are_given_to_terraform_and_a_deprecated_one_only_warns() {
    let sandbox = with_manifest("example.test/v2", "example.test/v1");
    sandbox.write("sadopt.yaml", "manifests: ['**/m*/*.yaml']\n");
    let report = sandbox.sadopt(&["check", "-o", "json"]).success().json();
    assert_eq!(
        (&report["warnings"], &report["findings"][0]["rule"]),
        (&json!(1), &json!("deprecated-version"))
    );
    assert_eq!(
        report["resources"]["example.test"]["Bucket"]["v1"]["logs"]["spec"],
        json!({"owner": "ops", "days": 30, "public": false, "tags": ["a"]})
    );

    let invalid =
        with_manifest("days: 30", "days: 0").sadopt(&["check", FILE, "-o", "json"]).code(1);
    assert_eq!(invalid.json()["resources"], json!({}));
    sandbox.sadopt(&["check", "absent.yaml"]).code(2).stderr_has("absent.yaml");
    sandbox.write("sadopt.yaml", "manifests: [typo/*.yaml]\n");
    sandbox.sadopt(&["check"]).code(2).stderr_has("matches no file");
}
