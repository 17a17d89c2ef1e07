//! An environment's entries, against one another and against the stored values.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::references::items;
use super::values::Stored;
use crate::adopt::{Expected, listed, nearest};
use crate::check::diagnostics::{FileDiagnostics, suggestion};
use crate::model::Entry;
use crate::repo::{Config, Feature};
use crate::yaml::Node;

/// An entry and where it is written.
pub(crate) struct EntryNode<'a> {
    pub node: Node<'a>,
    pub entry: Entry,
}

impl<'a> EntryNode<'a> {
    /// Where `field` is, or else the entry.
    pub fn at(&self, field: &str) -> Node<'a> {
        self.node.get(field).unwrap_or(self.node)
    }
}

/// The entries of `environment`, or `None` for each one that the shape's rules report.
pub(crate) fn read_entries(environment: Node<'_>) -> Vec<Option<EntryNode<'_>>> {
    items(environment, &["secrets"])
        .map(|node| Some(EntryNode { node, entry: Entry::read(node).ok()? }))
        .collect()
}

/// Reports fields that the module would pass over in silence, though they show what was meant.
pub(crate) fn check_misplaced(diagnostics: &FileDiagnostics, environment: Node<'_>) {
    for (key, _) in items(environment, &["secrets"]).flat_map(Node::entries) {
        match key.text() {
            Some("ignore_changes") => diagnostics.report(
                key,
                "unknown-field",
                "`ignore_changes` has no effect here",
                "put it under `lifecycle`",
            ),
            Some("data" | "stringData") => {
                diagnostics.hide_lines();
                diagnostics.report(
                    key,
                    "clear-value",
                    "values do not belong in the inventory",
                    "treat them as leaked; remove them, and use `sadopt capture` or `sadopt set`",
                );
            }
            _ => {}
        }
    }
}

pub(crate) fn check_duplicates(diagnostics: &FileDiagnostics, entries: &[EntryNode<'_>]) {
    let (mut by_secret, mut by_key) = (HashMap::new(), HashMap::new());
    for declared @ EntryNode { node, entry } in entries {
        let line_of = |first: Node<'_>| first.position().line;
        if let Some(first) = by_secret.insert(&entry.secret, *node) {
            let message = format!("`{}` has an entry on line {} too", entry.secret, line_of(first));
            diagnostics.report(
                *node,
                "duplicate-secret",
                message,
                "keep one entry; two would overwrite each other",
            );
        } else if let Some(first) = by_key.insert(entry.key(), *node) {
            let message = format!(
                "the entry on line {} has the resource key `{}` too",
                line_of(first),
                entry.key()
            );
            let fix = format!("give this one `resource_key: {}`", entry.secret);
            diagnostics.report(declared.at("resource_key"), "duplicate-resource-key", message, fix);
        }
    }
}

/// Checks an entry against the values stored for its environment.
pub(crate) fn check_entry(
    diagnostics: &FileDiagnostics,
    declared: &EntryNode<'_>,
    stored: &BTreeMap<&str, Stored>,
    config: &Config,
) {
    let EntryNode { node, entry } = declared;
    let (secret, values) =
        (&entry.secret, stored.get(entry.key().as_str()).map(|stored| &stored.data));
    if entry.adopt && values.is_none() {
        let message =
            format!("`{secret}` is adopted, and no values are stored under `{}`", entry.key());
        return diagnostics.report(
            declared.at("adopt"),
            "adopt-without-values",
            message,
            format!("run `sadopt capture {secret}`"),
        );
    }

    let can_merge = config.has(Feature::Merge);
    let computed = Expected::of(&Entry { adopt: false, ..entry.clone() }, None).keys;
    if values.is_some() && !computed.is_empty() && !(entry.adopt || entry.merge) {
        let message = format!(
            "stored values replace all the computed data of `{secret}`: {}",
            listed(computed.keys())
        );
        let keep_both = if can_merge { "set `merge: true` to have both, " } else { "" };
        let fix = format!("{keep_both}set `adopt: true` if that is meant, or remove the values");
        diagnostics.report(*node, "override", message, fix);
    } else if entry.merge && !can_merge {
        let fix = "use sadopt's module, or add `merge` to `supports` in sadopt.yaml";
        diagnostics.report(
            declared.at("merge"),
            "override",
            "the module is not known to have the merge mode",
            fix,
        );
    }

    let (expected, kind) = (Expected::of(entry, values), entry.secret_type());
    let has = |key: &&str| expected.is_open || expected.keys.contains_key(*key);
    let lacking = match kind.as_str() {
        "kubernetes.io/basic-auth" if !["username", "password"].iter().any(has) => vec!["password"],
        _ => kind.required_keys().iter().copied().filter(|key| !has(key)).collect(),
    };
    if !lacking.is_empty() {
        let message = format!("a Secret of type `{kind}` needs {}", listed(&lacking));
        diagnostics.report(
            declared.at("k8s_type"),
            "required-key",
            message,
            format!("store it with `sadopt set {secret} {}`", lacking[0]),
        );
    }
}

/// Reports stored values that no entry uses.
pub(crate) fn check_orphans(
    diagnostics: &FileDiagnostics,
    entries: &[EntryNode<'_>],
    stored: &BTreeMap<&str, Stored>,
) {
    let keys: HashSet<_> = entries.iter().map(|declared| declared.entry.key()).collect();
    let without_values: Vec<_> =
        keys.iter().map(|key| key.as_str()).filter(|key| !stored.contains_key(key)).collect();
    for (key, Stored { at, .. }) in stored.iter().filter(|(key, _)| !keys.contains(**key)) {
        let fix = match nearest(key, without_values.iter().copied()) {
            Some(meant) => suggestion(key, [meant]),
            None => "declare the Secret, or remove the values with `sops unset`".to_owned(),
        };
        diagnostics.report_at(
            *at,
            "values-without-entry",
            format!("no entry has the resource key `{key}`"),
            fix,
        );
    }
}
