//! Adding and removing recipients in `.sops.yaml`, in the form that it has them.

use std::path::Path;

use serde_json::Value as Json;

use super::{SopsConfig, key_groups, read_recipients, unusable};
use crate::sops::keys::KeyType;
use crate::sops::{Error, Recipient};
use crate::yaml::{
    self, Document, Edit, Node, Policy, Replacement, SpliceOptions, Style, Value, Versions,
};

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
            return Self::parse(self.text().to_owned(), &self.path);
        }
        let (index, entry) = self.entry_for(file)?;
        let mut changes = ConfigEdits::new(&self.document);
        match key_groups(entry).nth(group) {
            Some(map) => changes.add(map, true, recipient),
            None => changes.add(entry, false, recipient),
        }
        // An alias may have put the recipient into a second key group too.
        self.edited(index, changes, |edited| {
            edited.rule_for(file).is_ok_and(|rule| {
                let is_new = |&(place, member): &(usize, &Recipient)| !known.has(place, member);
                rule.key_groups.members().filter(is_new).map(|(place, _)| place).eq([group])
            })
        })
    }

    /// This configuration with `recipient` nowhere in the rule for `file`.
    pub(crate) fn without_recipient(
        &self,
        file: &Path,
        recipient: &Recipient,
    ) -> Result<Self, Error> {
        let (index, entry) = self.entry_for(file)?;
        let mut changes = ConfigEdits::new(&self.document);
        changes.remove(entry, false, recipient);
        let edited = self.edited(index, changes, |_| true)?.without_unused_name(recipient)?;
        edited.rule_for(file).map(|_| edited)
    }

    /// Makes the `changes` to the creation rule at `index`. They may reach what its aliases refer
    /// to, as long as no other rule changes and the result `is_intended`.
    fn edited(
        &self,
        index: usize,
        ConfigEdits { edits, replacements, probes, .. }: ConfigEdits<'_>,
        is_intended: impl Fn(&Self) -> bool,
    ) -> Result<Self, Error> {
        let options = SpliceOptions { replacements, last_key: None };
        let text = self.document.apply_to_anchors(&edits, options);
        match Self::parse(text.map_err(|error| unusable(&self.path, error))?, &self.path) {
            Ok(edited)
                if edited.other_rules(index) == self.other_rules(index) && is_intended(&edited) =>
            {
                Ok(edited)
            }
            // An ordinary edit names the anchor that is shared.
            _ => {
                let refusal = self.document.apply(&[edits, probes].concat()).err();
                Err(unusable(&self.path, refusal.unwrap_or(yaml::Error::Unspliceable)))
            }
        }
    }

    /// Every rule but the creation rule at `index`, with its aliases resolved.
    fn other_rules(&self, index: usize) -> Vec<Json> {
        let rules = |name| self.document.root()?.get(name);
        let creation = rules("creation_rules").into_iter().flat_map(Node::items).enumerate();
        let others = creation.filter(|(other, _)| *other != index).map(|(_, rule)| rule);
        others.chain(rules("destination_rules")).map(Node::to_json).collect()
    }
}

struct ConfigEdits<'a> {
    document: &'a Document,
    edits: Vec<Edit>,
    replacements: Vec<Replacement>,
    /// The same changes as `replacements`, as edits. They are only tried, to explain a refusal.
    probes: Vec<Edit>,
}

impl<'a> ConfigEdits<'a> {
    fn new(document: &'a Document) -> Self {
        Self { document, edits: Vec::new(), replacements: Vec::new(), probes: Vec::new() }
    }

    /// Adds to a key group, or to a rule that has none.
    fn add(&mut self, map: Node<'_>, in_group: bool, recipient: &Recipient) {
        let name = recipient.key_type().config_field(in_group);
        let (field, path) = (map.get(name), self.document.path_of(map).key(name));
        let item = if in_group { group_item(recipient) } else { recipient.to_string().into() };
        if let Some(list) = field.filter(|field| field.is_list()) {
            return self.edits.push(Edit::Append(self.document.path_of(list), item));
        }
        let mut parts = parts(field.and_then(Node::as_str).unwrap_or_default());
        match field {
            // Huawei's is the one field of a rule that sops does not take as a string.
            _ if in_group || recipient.key_type() == KeyType::HuaweiKms => {
                let items = parts.into_iter().map(Value::from).chain([item]);
                self.edits.push(Edit::Set(path, Value::List(items.collect())));
            }
            Some(field) if !parts.is_empty() => {
                parts.push(recipient.to_string());
                self.set_parts(path, map, field, &parts);
            }
            _ => self.edits.push(Edit::Set(path, item)),
        }
    }

    fn remove(&mut self, map: Node<'_>, in_group: bool, recipient: &Recipient) {
        let nested = if in_group { "merge" } else { "key_groups" };
        for group in map.get(nested).into_iter().flat_map(Node::items) {
            self.remove(group, true, recipient);
        }
        let name = recipient.key_type().config_field(in_group);
        let Some(field) = map.get(name) else { return };
        for (index, item) in field.items().enumerate() {
            self.remove_from(self.document.path_of(field).index(index), field, item, recipient);
        }
        let path = match map.get_own(name) {
            Some(_) => self.document.path_of(map).key(name),
            None => self.document.path_of(field),
        };
        self.remove_from(path, map, field, recipient);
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

    #[test]
    fn an_anchor_that_no_other_rule_uses_is_edited_where_it_is_written() {
        let (file, recipient) = (Path::new("/f"), "age1b".parse().unwrap());
        for text in [
            "team: &team\n  - age: [age1a@]\ncreation_rules:\n  - key_groups: *team\n",
            "team: &team {age: [age1a@]}\ncreation_rules:\n  - key_groups: [*team]\n",
            "team: &team [age1a@]\ncreation_rules:\n  - age: *team\n",
            "base: &base {age: [age1a@]}\ncreation_rules:\n  - <<: *base\n",
        ] {
            let [without, with] = ["", ", age1b"].map(|more| {
                SopsConfig::parse(text.replace('@', more), Path::new("/.sops.yaml")).unwrap()
            });
            assert_eq!(without.with_recipient(file, &recipient, 0).unwrap().text(), with.text());
            assert_eq!(with.without_recipient(file, &recipient).unwrap().text(), without.text());
        }
    }

    #[test]
    fn a_recipient_does_not_reach_a_second_key_group_through_an_alias() {
        let twice =
            config("    key_groups:\n      - &team {age: [age1a]}\n      - merge: [*team]\n");
        assert!(twice.with_recipient(Path::new("/f"), &"age1c".parse().unwrap(), 0).is_err());
    }

    #[test]
    fn a_cloud_key_is_written_as_sops_reads_it() {
        let added = |rule, recipient: &str| {
            config(rule).with_recipient(Path::new("/f"), &recipient.parse().unwrap(), 0).unwrap()
        };
        let rule = |config: &SopsConfig| config.entry_for(Path::new("/f")).unwrap().1.to_json();
        let huawei = added("    age: age1a\n", "hckms:region:id");
        assert_eq!(rule(&huawei)["hckms"], serde_json::json!(["region:id"]));
        let azure = added("    age: age1a\n", "https://kv.invalid/keys/k");
        assert_eq!(rule(&azure)["azure_keyvault"], "https://kv.invalid/keys/k");

        let arn = "arn:aws:kms:region:0:key/k";
        let aws = added("    age: age1a\n    aws_profile: ops\n", arn);
        let groups = aws.rule_for(Path::new("/f")).unwrap().key_groups;
        let found = groups.find(&arn.parse().unwrap());
        assert!(matches!(found, Some(Recipient::AwsKms { profile, .. }) if profile == "ops"));
    }
}
