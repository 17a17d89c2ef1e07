//! Adding and removing recipients in `.sops.yaml`, in the form that it has them.

use std::path::Path;

use super::{SopsConfig, key_groups, read_recipients, unusable};
use crate::sops::keys::KeyType;
use crate::sops::{Error, Recipient};
use crate::yaml::{self, Edit, Node, Policy, Replacement, SpliceOptions, Style, Value, Versions};

impl SopsConfig {
    /// How two versions of the file are merged: rules by their pattern, and recipients as a set.
    pub const MERGE_POLICY: Policy = Policy {
        names: rule_names,
        is_positional: |keys| keys.last() == Some(&"key_groups"),
        merge_scalars: merge_recipients,
        ..Policy::PLAIN
    };

    /// This configuration with `recipient` in the rule for `file`: in its key group number
    /// `group`, from zero, if it has groups.
    pub(crate) fn with_recipient(
        &self,
        file: &Path,
        recipient: &Recipient,
        group: usize,
    ) -> Result<Self, Error> {
        let known = self.rule_for(file)?.key_groups;
        if group >= known.groups.len() {
            return Err(Error::BadKeyGroups { problem: ".sops.yaml has no such key group" });
        } else if known.has(group, recipient) {
            return self.edited(ConfigEdits::default());
        }
        let (path, entry) = self.entry_path(file)?;
        let (path, map, in_group) = match key_groups(entry).nth(group) {
            Some(map) => (path.key("key_groups").index(group), map, true),
            None => (path, entry, false),
        };
        let name = recipient.key_type().config_field(in_group);
        let (path, mut changes) = (path.key(name), ConfigEdits::default());
        match map
            .get(name)
            .filter(|field| field.as_str().is_some_and(|text| !text.trim().is_empty()))
        {
            Some(field) => {
                let mut parts = parts(field.as_str().unwrap_or_default());
                parts.push(recipient.to_string());
                changes.set_parts(path, map, field, &parts);
            }
            None if in_group => changes.edits.push(Edit::Append(path, group_item(recipient))),
            None if map.get(name).is_some_and(Node::is_list) => {
                changes.edits.push(Edit::Append(path, recipient.to_string().into()))
            }
            None => changes.edits.push(Edit::Set(path, recipient.to_string().into())),
        }
        self.edited(changes)
    }

    /// This configuration with `recipient` nowhere in the rule for `file`.
    pub(crate) fn without_recipient(
        &self,
        file: &Path,
        recipient: &Recipient,
    ) -> Result<Self, Error> {
        let (path, entry) = self.entry_path(file)?;
        let mut changes = ConfigEdits::default();
        changes.remove(&path, entry, false, recipient);
        let edited = self.edited(changes)?.without_unused_name(recipient)?;
        edited.rule_for(file).map(|_| edited)
    }

    fn entry_path(&self, file: &Path) -> Result<(yaml::Path, Node<'_>), Error> {
        let (index, entry) = self.entry_for(file)?;
        Ok((yaml::Path::keys(["creation_rules"]).index(index), entry))
    }

    fn edited(
        &self,
        ConfigEdits { edits, replacements, probes }: ConfigEdits,
    ) -> Result<Self, Error> {
        let options = SpliceOptions { replacements, last_key: None };
        let text =
            self.document.apply(&probes).and_then(|_| self.document.apply_with(&edits, options));
        Self::parse(text.map_err(|error| unusable(&self.path, error))?, &self.path)
    }
}

#[derive(Default)]
struct ConfigEdits {
    edits: Vec<Edit>,
    replacements: Vec<Replacement>,
    /// The same changes as `replacements`, as edits. They are only tried, because an edit is
    /// refused where an alias shares the node, and a replacement of text is not.
    probes: Vec<Edit>,
}

impl ConfigEdits {
    fn remove(&mut self, path: &yaml::Path, map: Node<'_>, in_group: bool, recipient: &Recipient) {
        let nested = if in_group { "merge" } else { "key_groups" };
        for (index, group) in map.get(nested).into_iter().flat_map(Node::items).enumerate() {
            self.remove(&path.key(nested).index(index), group, true, recipient);
        }
        let name = recipient.key_type().config_field(in_group);
        let Some(field) = map.get(name) else { return };
        for (index, item) in field.items().enumerate() {
            self.remove_from(path.key(name).index(index), field, item, recipient);
        }
        self.remove_from(path.key(name), map, field, recipient);
    }

    fn remove_from(
        &mut self,
        path: yaml::Path,
        parent: Node<'_>,
        node: Node<'_>,
        recipient: &Recipient,
    ) {
        let key_type = recipient.key_type();
        let is_it = |other: &Recipient| other.is_named_like(recipient);
        if !read_recipients(node, key_type).is_ok_and(|all| all.iter().any(is_it)) {
            return;
        }
        let mut parts = parts(node.as_str().unwrap_or_default());
        parts.retain(|part| !key_type.parse(part).as_ref().is_some_and(is_it));
        if parts.is_empty() {
            self.edits.push(Edit::Remove(path));
        } else {
            self.set_parts(path, parent, node, &parts);
        }
    }

    /// Rewrites a comma-separated string. One that is written a part to a line stays so.
    fn set_parts(&mut self, path: yaml::Path, parent: Node<'_>, node: Node<'_>, parts: &[String]) {
        let is_spaced = node.as_str().is_some_and(|text| text.contains(", "));
        let edit = Edit::Set(path, parts.join(if is_spaced { ", " } else { "," }).into());
        let is_own_block =
            node.style() == Some(Style::Block) && parent.span().contains(&node.span().start);
        let source = node.source();
        match source.find(['\r', '\n']) {
            Some(header) if is_own_block => {
                let start = source.len() - source[header..].trim_start().len();
                let text = parts.join(&format!(",{}", &source[header..start]));
                self.replacements
                    .push(Replacement { span: node.span().start + start..node.span().end, text });
                self.probes.push(edit);
            }
            _ => self.edits.push(edit),
        }
    }
}

fn parts(text: &str) -> Vec<String> {
    let parts = text.split(',').map(str::trim);
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

/// A lone rule without a pattern, or a lone key group, needs no name to be told apart.
fn rule_names(item: Node<'_>) -> Option<(String, String)> {
    let pattern = item.get("path_regex").and_then(Node::as_str).unwrap_or("*");
    item.is_map().then(|| (pattern.to_owned(), pattern.to_owned()))
}

fn merge_recipients(keys: &[&str], texts: Versions<Option<&str>>) -> Option<String> {
    KeyType::ALL.iter().find(|key_type| keys.last() == Some(&key_type.config_field(false)))?;
    let lists = texts.map(|text| parts(text.unwrap_or_default()));
    Some(lists.each_ref().map(Vec::as_slice).union().join(","))
}

/// In a key group, the keys of cloud services are maps.
fn group_item(recipient: &Recipient) -> Value {
    match (recipient.key_type(), recipient) {
        (KeyType::Age | KeyType::Pgp | KeyType::Vault, _) => recipient.to_string().into(),
        (_, Recipient::AzureKv { vault_url, name, version }) => {
            Value::map([("vaultUrl", vault_url), ("key", name), ("version", version)])
        }
        _ => Value::map(recipient.fields()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(rule: &str) -> SopsConfig {
        let text = format!(
            "keys: [&b age1b]\ncreation_rules:\n  - path_regex: x\n    age: age1b\n  - path_regex: f # ours\n{rule}"
        );
        SopsConfig::parse(text, Path::new("/.sops.yaml")).unwrap()
    }

    #[test]
    fn a_recipient_is_added_and_removed_in_the_form_that_the_rule_has() {
        let (file, recipient) = (Path::new("/f"), "age1b".parse().unwrap());
        for (without, with) in [
            ("    age: age1a # c\n", "    age: age1a,age1b # c\n"),
            ("    age: \"age1a, age1c\"\n", "    age: \"age1a, age1c, age1b\"\n"),
            ("    age: >-\n      age1a\n", "    age: >-\n      age1a,\n      age1b\n"),
            ("    age:\n    - age1a\n", "    age:\n    - age1a\n    - age1b\n"),
            ("    pgp: AB\n", "    pgp: AB\n    age: age1b\n"),
            (
                "    key_groups:\n      - age: [age1a]\n",
                "    key_groups:\n      - age: [age1a, age1b]\n",
            ),
        ] {
            assert_eq!(
                config(without).with_recipient(file, &recipient, 0).unwrap().text(),
                config(with).text()
            );
            assert_eq!(
                config(with).with_recipient(file, &recipient, 0).unwrap().text(),
                config(with).text()
            );
            assert_eq!(
                config(with).without_recipient(file, &recipient).unwrap().text(),
                config(without).text()
            );
        }
        let merged = config("    key_groups:\n      - merge: [{age: [age1a, *b]}]\n");
        assert_eq!(
            merged.without_recipient(file, &recipient).unwrap().text(),
            merged.text().replace(", *b", "")
        );
    }

    #[test]
    fn recipients_that_other_rules_share_are_not_touched() {
        for rule in [
            "    age: &team >-\n      age1a\n  - age: *team\n",
            "    age: &team [age1a]\n  - age: *team\n",
        ] {
            let error = config(rule)
                .with_recipient(Path::new("/f"), &"age1c".parse().unwrap(), 0)
                .unwrap_err();
            assert!(std::error::Error::source(&error).unwrap().to_string().contains("&team"));
        }
    }
}
