//! Reads the entries out of the inventory, and writes edits into it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Entries, Entry, EnvName, SecretEdit};
use crate::repo::{EntryError, Error, Layout, Root, YamlFile, map_at, read_from_git};
use crate::yaml::{Edit, Node, Path, Value};

pub struct Inventory {
    pub yaml: YamlFile,
}

impl Inventory {
    pub fn read(root: &Root, layout: &Layout) -> Result<Self, Error> {
        let (file, text) = root.read_utf8(layout.inventory())?;
        let text = text.ok_or_else(|| Error::Missing(file.path.clone()))?;
        Ok(Self { yaml: YamlFile::parse(file, text)? })
    }

    /// The inventory as it was at a commit. One that did not exist yet is empty.
    pub fn at_commit(root: &Root, layout: &Layout, commit: &str) -> Result<Self, Error> {
        let (file, text) = read_from_git(root, commit, layout.inventory())?;
        Ok(Self { yaml: YamlFile::parse(file, text.unwrap_or_default())? })
    }

    fn error_at(&self, node: Node<'_>, problem: impl ToString) -> Error {
        Error::at(&self.yaml.file.path, node, problem)
    }

    pub(crate) fn environments(&self) -> Result<BTreeSet<EnvName>, Error> {
        let environments = self.section(&["environments"])?;
        let names = environments.into_iter().flat_map(|map| map.entries());
        names
            .map(|(key, _)| {
                key.text().unwrap_or_default().parse().map_err(|error| self.error_at(key, error))
            })
            .collect()
    }

    pub fn all_entries(&self) -> Result<BTreeMap<EnvName, Entries>, Error> {
        let lists = self
            .environments()?
            .into_iter()
            .map(|env| self.entries(&env).map(|entries| (env, entries)));
        lists.collect()
    }

    pub fn entries(&self, env: &EnvName) -> Result<Entries, Error> {
        let mut entries = Entries::default();
        let environment = self.section(&["environments", env.as_str()])?;
        let list = environment.and_then(|environment| environment.get("secrets"));
        let Some(list) = list.filter(|list| !list.is_null()) else {
            return Ok(entries);
        };
        if !list.is_list() {
            return Err(self.error_at(list, "`secrets` must be a list"));
        }
        for item in list.items() {
            let entry = Entry::read(item).map_err(|EntryError { position, problem }| {
                Error::Content { path: self.yaml.file.path.clone(), position, problem }
            })?;
            entries.push(entry).map_err(|problem| self.error_at(item, problem))?;
        }
        Ok(entries)
    }

    fn section(&self, keys: &[&str]) -> Result<Option<Node<'_>>, Error> {
        if let Some(second) = self.yaml.document.roots().skip(1).find(|root| !root.is_null()) {
            return Err(
                self.error_at(second, "Terraform reads one YAML document; remove the `---` above")
            );
        }
        map_at(&self.yaml.file.path, &self.yaml.document, keys)
    }

    /// The text after `secret_edits`, or `None` if they change no entry.
    pub(in crate::repo) fn text_after(
        &self,
        env: &EnvName,
        entries: &Entries,
        secret_edits: &[SecretEdit],
    ) -> Result<Option<String>, Error> {
        let list = Path::keys(["environments", env.as_str(), "secrets"]);
        let mut edits = Vec::new();
        for edit in secret_edits {
            let item = entries.index_of(&edit.secret).map(|index| list.index(index));
            let found = item.zip(entries.of(&edit.secret));
            match (found, &edit.after.entry) {
                (None, None) => {}
                (None, Some(new)) => {
                    edits.push(Edit::Append(list.clone(), Value::Map(new.fields())))
                }
                (Some((item, _)), None) => edits.push(Edit::Remove(item)),
                (Some((item, old)), Some(new)) => {
                    field_edits(&item, &old.fields(), new.fields(), &mut edits)
                }
            }
        }
        self.yaml.edited(&edits)
    }
}

/// Touches only the fields that differ, so that comments on the others stay.
fn field_edits(
    map: &Path,
    old: &[(String, Value)],
    new: Vec<(String, Value)>,
    edits: &mut Vec<Edit>,
) {
    let is_kept = |field: &String| new.iter().any(|(kept, _)| kept == field);
    let dropped = old.iter().filter(|(field, _)| !is_kept(field));
    edits.extend(dropped.map(|(field, _)| Edit::Remove(map.key(field))));
    for (field, value) in new {
        let path = map.key(&field);
        match (old.iter().find(|(name, _)| *name == field), value) {
            (Some((_, was)), value) if *was == value => {}
            (Some((_, Value::Map(was))), Value::Map(fields)) => {
                field_edits(&path, was, fields, edits)
            }
            (_, value) => edits.push(Edit::Set(path, value)),
        }
    }
}
