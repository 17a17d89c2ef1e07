//! Files that hold Secrets' values in clear.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::adopt::credentials_in;
use crate::model::{Base64Value, SecretBytes};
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
    let values_of = |root: Node<'a>| {
        let objects = [root].into_iter().chain(root.get("items").unwrap_or(root).items());
        let stored = values_maps(root, values_path)
            .into_iter()
            .flat_map(|(_, map)| children(map))
            .flat_map(children);
        objects.flat_map(manifest_values).chain(stored).collect::<Vec<_>>()
    };
    let is_clear = |text: &str| {
        !text.is_empty() && sops::type_and_length(text).is_none() && !is_placeholder(text)
    };
    document.roots().flat_map(values_of).find(|value| value.as_str().is_some_and(is_clear))
}

/// The values of a Secret's manifest. A template has settings such as a user's name beside its
/// placeholders, so there only credentials count.
fn manifest_values(object: Node<'_>) -> Vec<Node<'_>> {
    let is_secret = object.get("kind").and_then(Node::as_str) == Some("Secret");
    let fields = ["data", "stringData"].into_iter().filter(|_| is_secret);
    let mut values = Vec::from_iter(fields.flat_map(|field| {
        let entries = object.get(field).into_iter().flat_map(Node::entries);
        entries.map(move |(key, value)| (field, key, value))
    }));
    if values.iter().any(|(.., value)| value.as_str().is_some_and(is_placeholder)) {
        values.retain(|&(field, key, value)| {
            let text = SecretBytes::from(value.as_str().unwrap_or_default().to_owned());
            let decoded = Base64Value::from_text(text.clone()).decode().ok();
            let bytes = decoded.filter(|_| field == "data").unwrap_or(text);
            let key = key.text().and_then(|key| key.parse().ok());
            key.is_some_and(|key| !credentials_in(&key, &bytes).is_empty())
        });
    }
    values.into_iter().map(|(.., value)| value).collect()
}

/// Whether a template engine or a secret manager puts the real value in place of `text`.
fn is_placeholder(text: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // Helm, Jinja, envsubst and Flux.
            r"\{\{|\$\{|^\$[A-Z_][A-Z0-9_]*$|^\$\([A-Za-z_][A-Za-z0-9_.]*\)$",
            // 1Password, vals, Bank-Vaults and the Argo CD Vault plugin.
            r"op://|^ref\+[a-z0-9]+://|^vault:[^#]+#|<path:[^>]+>",
            // What sed, a pipeline or a person fills in.
            r"^(<[A-Za-z_ -]+>|__[A-Z0-9_]+__|#\{[A-Za-z0-9_.]+\}#?)$",
        ];
        Regex::new(&forms.join("|")).expect("the regex is valid")
    });
    PLACEHOLDER.is_match(text.trim())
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
