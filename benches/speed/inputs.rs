//! Made-up Secrets, and the files that other tools would write about them.

use std::fmt::Write;

use base64::prelude::*;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

/// The key that every Secret has.
pub const KEY: &str = "password";
const PLANNED_RESOURCES: usize = 5000;

/// How many Secrets there are, and what each one holds.
#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub title: &'static str,
    pub count: usize,
    pub per_namespace: usize,
    /// Each key, with the length of its value.
    keys: &'static [(&'static str, usize)],
}

impl Shape {
    pub const LARGE: Self = Self {
        name: "large",
        title: "10,000 Secrets",
        count: 10_000,
        per_namespace: 100,
        keys: &[
            ("ca.crt", 1536),
            ("database", 16),
            ("host", 24),
            (KEY, 32),
            ("token", 32),
            ("username", 16),
        ],
    };
    pub const SMALL: Self = Self { name: "small", title: "10 Secrets", count: 10, ..Self::LARGE };
    pub const TENFOLD: Self =
        Self { name: "tenfold", title: "100,000 Secrets", count: 100_000, ..Self::LARGE };
    pub const TINY: Self = Self {
        name: "tiny",
        title: "20,000 of 8 bytes",
        count: 20_000,
        per_namespace: 2000,
        keys: &[(KEY, 8)],
    };
    pub const HEAVY: Self = Self {
        name: "heavy",
        title: "10 of 1 MiB",
        count: 10,
        per_namespace: 10,
        keys: &[("bundle", (1 << 20) - 64), (KEY, 32)],
    };

    /// So many Secrets of six short keys.
    pub const fn of_credentials(count: usize) -> Self {
        let keys = &[
            ("database", 16),
            ("host", 24),
            (KEY, 32),
            ("port", 4),
            ("token", 32),
            ("username", 16),
        ];
        Self { name: "credentials", title: "", count, per_namespace: 100, keys }
    }

    pub fn last(self) -> usize {
        self.count - 1
    }

    pub fn namespace(self, index: usize) -> String {
        format!("team-{:04}", index / self.per_namespace)
    }

    pub fn reference(self, index: usize) -> String {
        format!("{}/{}", self.namespace(index), name(index))
    }

    /// The value of [`KEY`].
    pub fn password(self, index: usize) -> String {
        let mut values = self.values(index);
        values.find(|(key, _)| *key == KEY).unwrap().1
    }

    pub fn values(self, index: usize) -> impl Iterator<Item = (&'static str, String)> {
        let value = move |&(key, length)| (key, noise(&format!("{index}{key}"), length));
        self.keys.iter().map(value)
    }

    fn data(self, index: usize) -> impl Iterator<Item = (&'static str, String)> {
        (self.values(index)).map(|(key, value)| (key, BASE64_STANDARD.encode(value)))
    }

    pub fn secret(self, index: usize) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": self.namespace(index), "name": name(index)},
            "type": "Opaque",
            "data": object(self.data(index)),
        })
    }

    /// The first `count` Secrets, as `kubectl get -o json` lists them.
    pub fn json_dump(self, count: usize) -> String {
        let items = Vec::from_iter((0..count).map(|index| format!("{:#}", self.secret(index))));
        let items = items.join(",\n");
        format!(r#"{{"apiVersion": "v1", "items": [{items}], "kind": "List"}}"#)
    }

    /// Every Secret, as `kubectl get -o yaml` lists them.
    pub fn yaml_dump(self) -> String {
        let mut text = "apiVersion: v1\nitems:\n".to_owned();
        for index in 0..self.count {
            text += "- apiVersion: v1\n  data:\n";
            for (key, value) in self.data(index) {
                writeln!(text, "    {key}: {value}").unwrap();
            }
            let (name, namespace) = (name(index), self.namespace(index));
            text += &format!(
                "  kind: Secret\n  metadata:\n    name: {name}\n    namespace: {namespace}\n  type: Opaque\n"
            );
        }
        text + "kind: List\n"
    }

    pub fn planned(self) -> usize {
        self.count.min(PLANNED_RESOURCES)
    }

    /// What `terraform show -json` prints for a plan that only imports. It has each value four times.
    pub fn plan(self) -> String {
        let (mut resources, mut changes) = (Vec::new(), Vec::new());
        for index in 0..self.planned() {
            let (name, id) = (name(index), self.reference(index));
            let values = json!({
                "id": id, "type": "Opaque", "immutable": false, "binary_data": null,
                "data": object(self.values(index)),
                "metadata": [{
                    "name": name, "namespace": self.namespace(index), "labels": {}, "annotations": {},
                }],
            });
            let mut resource = json!({
                "address": format!("module.secrets.kubernetes_secret.this[{name:?}]"),
                "mode": "managed", "type": "kubernetes_secret", "name": "this", "index": name,
            });
            let mut change = resource.clone();
            change["change"] = json!({
                "actions": ["no-op"], "importing": {"id": id},
                "before": values, "after": values, "after_unknown": {},
            });
            resource["values"] = values;
            resources.push(resource);
            changes.push(change);
        }
        let values = json!({"root_module": {"child_modules": [{"resources": resources}]}});
        let plan = json!({
            "format_version": "1.2",
            "planned_values": values,
            "resource_changes": changes,
            "prior_state": {"values": values},
        });
        plan.to_string()
    }
}

/// The name of a Secret, which is its resource key too.
pub fn name(index: usize) -> String {
    format!("secret-{index:06}")
}

fn object(members: impl Iterator<Item = (&'static str, String)>) -> Map<String, Value> {
    Map::from_iter(members.map(|(key, text)| (key.to_owned(), text.into())))
}

/// Text that looks random and is the same in every run.
fn noise(seed: &str, length: usize) -> String {
    let blocks = (0u32..).flat_map(|block| {
        Sha256::new_with_prefix(seed).chain_update(block.to_be_bytes()).finalize()
    });
    let mut text = BASE64_URL_SAFE.encode(Vec::from_iter(blocks.take(length * 3 / 4 + 3)));
    text.truncate(length);
    text
}
