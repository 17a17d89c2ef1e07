//! Giving one file a creation rule that no other file has.

use std::path::Path;

use serde_json::{Map, Value as Json, json};

use super::{SopsConfig, absolute, unusable};
use crate::sops::Error;
use crate::sops::keys::KeyType;
use crate::yaml::{self, Edit, Node, Value};

/// The fields of a rule that say what is encrypted. A rule may have only one of them.
const SELECTORS: [&str; 6] = [
    "encrypted_regex",
    "unencrypted_regex",
    "encrypted_suffix",
    "unencrypted_suffix",
    "encrypted_comment_regex",
    "unencrypted_comment_regex",
];

/// What a new rule does not take over from the rule that it is modelled on.
#[derive(Clone, Copy, Default)]
pub struct RuleChanges<'a> {
    /// Its only recipients, separated by commas.
    pub age: Option<&'a str>,
    pub encrypted_regex: Option<&'a str>,
}

impl SopsConfig {
    /// Whether one rule governs both files.
    pub fn has_one_rule_for(&self, [first, second]: [&Path; 2]) -> bool {
        matches!((self.entry_for(first), self.entry_for(second)), (Ok((a, _)), Ok((b, _))) if a == b)
    }

    /// This configuration with a rule for `file` alone, which no earlier rule hides. It is a copy of
    /// the rule for `model`, if there is one, with `changes`.
    pub fn with_own_rule(
        &self,
        file: &Path,
        model: &Path,
        changes: RuleChanges<'_>,
    ) -> Result<Self, Error> {
        let copied = self.entry_for(model).map(|(_, entry)| entry.to_json());
        let mut fields: Map<_, _> =
            copied.ok().and_then(|entry| entry.as_object().cloned()).unwrap_or_default();
        fields.remove("path_regex");
        if let Some(pattern) = changes.encrypted_regex {
            fields.retain(|name, _| !SELECTORS.contains(&name.as_str()));
            fields.insert("encrypted_regex".to_owned(), json!(pattern));
        }
        if let Some(age) = changes.age {
            let names_readers = |name: &str| {
                ["key_groups", "shamir_threshold", "aws_profile"].contains(&name)
                    || KeyType::ALL.iter().any(|key_type| key_type.config_field(false) == name)
            };
            fields.retain(|name, _| !names_readers(name));
            fields.insert("age".to_owned(), json!(age));
        }
        let file = absolute(file);
        let seen =
            self.path.parent().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(&file);
        let pattern = json!(format!("(^|/){}$", regex::escape(&seen.to_string_lossy())));
        // The recipients come last, where a list of them can grow.
        let rule = Vec::from_iter(
            [("path_regex".to_owned(), pattern)].into_iter().chain(fields.into_iter().rev()),
        );

        let rules = self.document.root().and_then(|root| root.get("creation_rules"));
        let text = match rules.and_then(|rules| rules.items().next()) {
            Some(first) if self.entry_for(&file).is_ok() => self.with_rule_before(first, rule),
            _ => {
                let rule = to_value_map(&rule);
                let append = Edit::Append(yaml::Path::keys(["creation_rules"]), rule);
                self.document.apply(&[append]).map_err(|error| unusable(&self.path, error))?
            }
        };
        let edited = Self::parse(text, &self.path)?;
        edited.rule_for(&file).map(|_| edited)
    }

    fn with_rule_before(&self, first: Node<'_>, rule: Vec<(String, Json)>) -> String {
        let text = self.text();
        let (before, after) = text.split_at(first.span().start);
        let mut lines = Vec::from_iter(before.split_inclusive(self.line_break()));
        let is_comment = |line: &str| line.trim_start().starts_with('#');
        let is_remark = |line: &mut &str| is_comment(line) || line.trim().is_empty();
        while lines.pop_if(is_remark).is_some() {}
        let Some((indent, _)) = lines
            .pop()
            .and_then(|line| line.split_once('-'))
            .filter(|(indent, _)| indent.trim().is_empty())
        else {
            // The list is in brackets.
            return format!("{before}{}, {after}", Json::Object(rule.into_iter().collect()));
        };
        // The comments above the first rule are its own.
        while lines.pop_if(|line| is_comment(line)).is_some() {}
        let yaml = Value::List(vec![to_value_map(&rule)]).to_yaml();
        let added =
            String::from_iter(yaml.lines().map(|line| [indent, line, self.line_break()].concat()));
        let (above, below) = text.split_at(lines.concat().len());
        [above, &added, below].concat()
    }
}

fn to_value_map(fields: &[(String, Json)]) -> Value {
    Value::Map(fields.iter().map(|(name, json)| (name.clone(), to_value(json))).collect())
}

fn to_value(json: &Json) -> Value {
    match json {
        Json::String(text) => Value::Str(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(to_value).collect()),
        Json::Object(fields) => {
            Value::Map(fields.iter().map(|(name, json)| (name.clone(), to_value(json))).collect())
        }
        other => Value::Bare(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_rule_wins_and_other_files_keep_theirs() {
        for text in [
            "creation_rules:\n  # all\n  - age: age1a\n",
            "creation_rules:\r\n-\r\n  key_groups: [{age: [age1a]}]\r\n",
            "creation_rules: [{age: age1a}]\n",
            "creation_rules:\r  - # all - of us\r    age: age1a\r",
            "creation_rules:\n- path_regex: old\n  age: age1a\n",
        ] {
            let config = SopsConfig::parse(text.to_owned(), "/r/.sops.yaml".as_ref()).unwrap();
            let (new, old) = (Path::new("/r/new.yaml"), Path::new("/r/old.yaml"));
            for (age, expected) in [(Some("age1b"), "age1b"), (None, "age1a")] {
                let edited = config
                    .with_own_rule(new, old, RuleChanges { age, encrypted_regex: None })
                    .unwrap();
                let reader =
                    |file| edited.rule_for(file).unwrap().key_groups.groups.concat()[0].to_string();
                assert_eq!([reader(new), reader(old)], [expected, "age1a"], "{}", edited.text());
                assert!(!edited.has_one_rule_for([new, old]));
            }
        }
    }
}
