//! An environment's entries, against one another and against the stored values.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::adopt::{DataSource, DesiredData, KeyError, listed, nearest};
use crate::check::{FileDiagnostics, StoredData, items, suggestion};
use crate::model::{Entry, Feature, InvalidData, Module, SecretRef};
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
    for declared @ EntryNode { entry, .. } in entries {
        if let Ok(named) = entry.key().as_str().parse::<SecretRef>()
            && named != entry.secret
            && by_secret.contains_key(&named)
        {
            let error = KeyError::Ambiguous { name: named, other: entry.secret.clone() };
            let fix = format!("run `sadopt mv {} KEY`", entry.secret);
            diagnostics.report(declared.at("resource_key"), "duplicate-resource-key", error, fix);
        }
    }
}

/// Reports the fields of an entry that its module, or Terraform, would not take as they are meant.
pub(crate) fn check_fields(
    diagnostics: &FileDiagnostics,
    declared: &EntryNode<'_>,
    module: &Module,
) {
    for (field, feature) in module.ignored_fields(&declared.entry) {
        // Scripts may know the finding for `merge` by its rule's name.
        let rule = if feature == Feature::Merge { "override" } else { "ignored-field" };
        let message = format!("the module is not known to use `{field}`");
        diagnostics.report(declared.at(field), rule, message, Module::hint_for([feature]));
    }
    let key = declared.entry.key();
    if key.is_reserved() {
        let fix = format!("run `sadopt mv {} KEY`", declared.entry.secret);
        diagnostics.report(declared.at("resource_key"), "name", KeyError::Reserved(key), fix);
    }
}

/// Checks an entry against the values stored for its environment.
pub(crate) fn check_entry(
    diagnostics: &FileDiagnostics,
    declared: &EntryNode<'_>,
    stored: &BTreeMap<&str, StoredData>,
    module: &Module,
) {
    let EntryNode { node, entry } = declared;
    let (secret, stored) = (&entry.secret, stored.get(entry.key().as_str()));
    let source = DataSource::at_creation(entry, stored.map(|stored| &stored.data), module);
    match source {
        DataSource::Missing => {
            let message =
                format!("`{secret}` is adopted, and no values are stored under `{}`", entry.key());
            let fix = format!("run `sadopt capture {secret}`");
            diagnostics.report(declared.at("adopt"), "adopt-without-values", message, fix);
        }
        DataSource::Stored(_) if !entry.adopt && !entry.merge => {
            let computed = DesiredData::of(entry, DataSource::Computed).keys;
            if !computed.is_empty() {
                let message = format!(
                    "stored values replace all the computed data of `{secret}`: {}",
                    listed(computed.keys())
                );
                let keep_both = if module.supports(Feature::Merge) {
                    "set `merge: true` to have both, "
                } else {
                    ""
                };
                let fix =
                    format!("{keep_both}set `adopt: true` if that is meant, or remove the values");
                diagnostics.report(*node, "override", message, fix);
            }
        }
        _ => {}
    }

    let mut desired = DesiredData::of(entry, source);
    desired
        .keys
        .extend(stored.iter().flat_map(|stored| &stored.hidden).map(|key| (key.clone(), None)));
    for problem in desired.problems(&entry.secret_type()) {
        let key = match problem {
            InvalidData::MissingKey(keys) => keys[0],
            InvalidData::Empty(key) | InvalidData::NotJson(key) => key,
            // This is reported in the values file, where it shows without a key too.
            InvalidData::TooLarge => continue,
        };
        let message = format!("a Secret of type `{}` {problem}", entry.secret_type());
        let fix = format!("store it with `sadopt set {secret} {key}`");
        diagnostics.report(declared.at("k8s_type"), "required-key", message, fix);
    }
}

/// Reports stored values that no entry uses.
pub(crate) fn check_orphans(
    diagnostics: &FileDiagnostics,
    entries: &[EntryNode<'_>],
    stored: &BTreeMap<&str, StoredData>,
) {
    let keys: HashSet<_> = entries.iter().map(|declared| declared.entry.key()).collect();
    let without_values: Vec<_> =
        keys.iter().map(|key| key.as_str()).filter(|key| !stored.contains_key(key)).collect();
    for (key, StoredData { at, .. }) in stored.iter().filter(|(key, _)| !keys.contains(**key)) {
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
