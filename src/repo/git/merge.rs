//! How each of the repository's files is merged, and where git finds that out.

use std::path::Path;

use miette::Diagnostic;

use crate::repo::{CONFIG_FILE, Error, Layout, Root, Transaction, with_lines};
use crate::sops::{Keyring, RecipientFilter};
use crate::terraform::{BLOCKS_FILE, BlocksFile, SyntaxError};
use crate::yaml::{ConflictResolver, Node, Policy, Versions};
use crate::{sops, yaml};

/// The name of the merge driver in git's attributes and configuration.
pub const MERGE_DRIVER: &str = "sadopt";

/// A version that cannot be read, or versions that cannot be merged.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum MergeError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Sops(#[from] sops::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Yaml(#[from] yaml::Error),
    #[error(transparent)]
    Hcl(#[from] SyntaxError),
}

/// Whether either side is a sops file. Such files must never be merged line by line.
pub fn is_encrypted(texts: &Versions<String>) -> bool {
    [&texts.ours, &texts.theirs].iter().any(|text| sops::is_sops_file(text.as_bytes()))
}

/// Merges the versions of the file at `path` by key.
pub fn merge(
    path: &Path,
    texts: Versions<String>,
    keyring: &Keyring,
    resolver: &mut ConflictResolver<'_>,
    may_read: &mut RecipientFilter<'_>,
) -> Result<String, MergeError> {
    if is_encrypted(&texts) {
        return Ok(sops::merge(texts, keyring, resolver, may_read)?);
    }
    if path.ends_with(BLOCKS_FILE) {
        let files = texts.try_map(|text| BlocksFile::parse(&text))?;
        return Ok(BlocksFile::merge(files.each_ref(), resolver));
    }
    let policy = if path.ends_with(sops::CONFIG_FILE) {
        sops::SopsConfig::MERGE_POLICY
    } else if path.ends_with(CONFIG_FILE) {
        Policy { merge_scalars: first_binding, ..Policy::PLAIN }
    } else {
        Policy {
            names: item_names,
            is_unit: |keys, _| matches!(keys, [.., "secrets", _]),
            ..Policy::PLAIN
        }
    };
    Ok(yaml::merge(texts, policy, resolver)?.into_text())
}

/// The two names by which a list item is matched across branches: `namespace/name` (or
/// `vhost/name`), and for a Secret also its resource key.
fn item_names(item: Node<'_>) -> Option<(String, String)> {
    let field = |name: &str| item.get(name).and_then(Node::as_str);
    let name = field("name")?;
    let scope = ["namespace", "vhost"].into_iter().find_map(field);
    let full_name = scope.map_or_else(|| name.to_owned(), |scope| format!("{scope}/{name}"));
    let key = field("namespace").map(|_| field("resource_key").unwrap_or(name).to_owned());
    Some((full_name.clone(), key.unwrap_or(full_name)))
}

/// Two people may bind an environment at once, each through a context and address of their own.
/// That is no conflict as long as `cluster` agrees, so ours are kept.
fn first_binding(keys: &[&str], texts: Versions<Option<&str>>) -> Option<String> {
    let is_new_route =
        matches!(keys, ["environments", _, "context" | "server"]) && texts.base.is_none();
    if is_new_route { texts.ours.map(str::to_owned) } else { None }
}

pub const ATTRIBUTES_FILE: &str = ".gitattributes";

/// Adds a new values file to `.gitattributes`, if the repository uses the merge driver.
pub fn stage_merge_attributes(
    root: &Root,
    layout: &Layout,
    transaction: &mut Transaction<'_>,
) -> Result<(), Error> {
    let (file, text) = root.read(ATTRIBUTES_FILE.as_ref())?;
    let text = text.filter(|text| text.contains(&format!("merge={MERGE_DRIVER}")));
    if let Some(text) = text.and_then(|text| with_merge_attributes(layout, &text)) {
        transaction.write(&file, text);
    }
    Ok(())
}

/// `.gitattributes` with the lines that `text` lacks, or `None` if it has them all.
pub fn with_merge_attributes(layout: &Layout, text: &str) -> Option<String> {
    let patterns = layout.merged_patterns().into_iter();
    with_lines(text, patterns.map(|pattern| format!("{pattern} merge={MERGE_DRIVER}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Side;

    fn merged(path: &str, [base, ours, theirs]: [&str; 3]) -> (String, Vec<String>) {
        let (mut conflicts, keyring) = (Vec::new(), Keyring::from_vars([("", ""); 0]));
        let texts = Versions { base, ours, theirs }.map(str::to_owned);
        let mut resolver = |name: &str| {
            conflicts.push(name.to_owned());
            Side::Theirs
        };
        let text = merge(path.as_ref(), texts, &keyring, &mut resolver, &mut |_, _| true);
        (text.unwrap(), conflicts)
    }

    #[test]
    fn two_secrets_cannot_both_get_one_key() {
        let entry = |namespace| format!("secrets:\n  - name: db\n    namespace: {namespace}\n");
        assert_eq!(
            merged("inventory.yaml", ["secrets: []\n", &entry("a"), &entry("b")]),
            (entry("b"), vec!["secrets.a/db".into()])
        );

        let import = |namespace| {
            format!(
                "import {{\n  to = kubernetes_secret.this[\"db\"]\n  id = \"{namespace}/db\"\n}}\n"
            )
        };
        let (text, conflicts) = merged("live/sadopt.tf", ["", &import("a"), &import("b")]);
        assert!(text.ends_with(&import("b")) && !text.contains("a/db"), "{text}");
        assert_eq!(conflicts, ["import.a/db"]);
    }

    #[test]
    fn an_adoption_under_a_key_that_the_other_side_has_changed_is_a_conflict() {
        let entry = |field| format!("secrets:\n  - name: db\n    namespace: a\n    {field}\n");
        let (_, conflicts) = merged(
            "inventory.yaml",
            [&entry(""), &entry("resource_key: new"), &entry("adopt: true")],
        );
        assert_eq!(conflicts, ["secrets.a/db"]);
    }

    #[test]
    fn first_captures_conflict_only_if_their_clusters_differ() {
        let binding = |context, cluster| {
            format!("environments:\n  stage:\n    context: {context}\n    cluster: {cluster}\n")
        };
        assert_eq!(
            merged(CONFIG_FILE, ["", &binding("a", "c"), &binding("b", "c")]),
            (binding("a", "c"), Vec::new())
        );
        assert_eq!(
            merged(CONFIG_FILE, ["", &binding("a", "c"), &binding("b", "d")]).1,
            ["environments.stage.cluster"]
        );
    }

    #[test]
    fn key_groups_keep_their_order() {
        let rules = |first, second| {
            format!(
                "creation_rules:\n  - key_groups:\n      - age:\n          - age1a{first}\n      - age:\n          - age1b{second}\n"
            )
        };
        let (c, d) = ("\n          - age1c", "\n          - age1d");
        assert_eq!(
            merged(".sops.yaml", [&rules("", ""), &rules("", d), &rules(c, "")]),
            (rules(c, d), Vec::new())
        );
    }

    #[test]
    fn recipients_are_merged_in_either_form() {
        for form in ["age: @", "age: [@]", "key_groups:\n      - age: [@]"] {
            let rules = |keys| {
                format!("creation_rules:\n  - path_regex: f\n    {}\n", form.replace('@', keys))
            };
            let (text, conflicts) = merged(
                ".sops.yaml",
                [&rules("age1a,age1b"), &rules("age1a"), &rules("age1a,age1b,age1c")],
            );
            let key_groups = sops::SopsConfig::parse(text, "/.sops.yaml".as_ref())
                .unwrap()
                .rule_for("/f".as_ref())
                .unwrap()
                .key_groups;
            assert_eq!(
                (
                    Vec::from_iter(key_groups.recipients().iter().map(ToString::to_string)),
                    conflicts.len()
                ),
                (vec!["age1a".to_owned(), "age1c".to_owned()], 0)
            );
        }
    }
}
