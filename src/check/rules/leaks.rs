//! Files that hold Secrets' values in clear.

use std::path::Path;

use crate::repo::Layout;
use crate::sops;
use crate::yaml::{Document, Node};

/// Whether a file could hold values, which is far cheaper to tell than whether it does.
pub(crate) fn may_hold_values(layout: &Layout, path: &Path, text: &str) -> bool {
    if path == layout.inventory() || path.extension().is_some_and(|extension| extension == "tf") {
        return false;
    }
    let values_key = layout.values_section().unwrap_or("secret_values");
    let is_kind =
        |(at, _): (usize, _)| text[..at].trim_end_matches([' ', '"', '\'', ':']).ends_with("kind");
    text.match_indices("Secret").any(is_kind)
        || text.contains(values_key)
        || is_terraform_json(text)
}

fn is_terraform_json(text: &str) -> bool {
    text.contains("\"terraform_version\"") && text.contains("\"kubernetes_secret")
}

/// The first value in clear of a Secret's manifest, or of a decrypted values file.
pub(crate) fn first_clear_value<'a>(
    document: &'a Document,
    values_path: &[String],
) -> Option<Node<'a>> {
    // A state or a plan holds the values of every Secret in it.
    if let Some(version) = document.root()?.get("terraform_version")
        && is_terraform_json(document.text())
    {
        return Some(version);
    }
    let in_manifest = |object: Node<'a>| {
        let is_secret = object.get("kind").and_then(Node::as_str) == Some("Secret");
        let fields: &[&str] = if is_secret { &["data", "stringData"] } else { &[] };
        fields.iter().filter_map(move |field| object.get(field)).flat_map(children)
    };
    let values_of = |root: Node<'a>| {
        let objects = [root].into_iter().chain(root.get("items").unwrap_or(root).items());
        let stored = values_maps(root, values_path)
            .into_iter()
            .flat_map(|(_, map)| children(map))
            .flat_map(children);
        objects.flat_map(in_manifest).chain(stored).collect::<Vec<_>>()
    };
    let is_template = |text: &str| text.contains("{{") || text.contains("${");
    let is_clear = |text: &str| {
        !text.is_empty() && sops::type_and_length(text).is_none() && !is_template(text)
    };
    document.roots().flat_map(values_of).find(|value| value.as_str().is_some_and(is_clear))
}

/// Each environment's name and its map of stored Secrets, found by following `path`.
pub(crate) fn values_maps<'a>(root: Node<'a>, path: &[String]) -> Vec<(Option<&'a str>, Node<'a>)> {
    path.iter().fold(vec![(None, root)], |found, step| {
        let below = |(env, node): (Option<&'a str>, Node<'a>)| -> Vec<_> {
            let Some((prefix, suffix)) = step.split_once("{env}") else {
                return node.get(step).map(|child| (env, child)).into_iter().collect();
            };
            let name = |key: Node<'a>| {
                key.text()?
                    .strip_prefix(prefix)?
                    .strip_suffix(suffix)
                    .filter(|name| *name != sops::METADATA_KEY)
            };
            node.entries().filter_map(|(key, child)| Some((Some(name(key)?), child))).collect()
        };
        found.into_iter().flat_map(below).collect()
    })
}

fn children(map: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    map.entries().map(|(_, value)| value)
}
