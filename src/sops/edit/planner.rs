//! Working out what changes do to a file's text and to its MAC.

use std::collections::HashMap;
use std::ops::Range;

use crate::sops::cipher::{Plaintext, ValueType};
use crate::sops::rule::Scope;
use crate::sops::{Content, DecryptedFile, Error, METADATA_KEY, ValueEdit, leaves};
use crate::yaml::{self, Edit, Node, Path, PathTree, Replacement, Segment, Value};

type Tree<'a> = PathTree<'a, &'a ValueEdit>;

/// Walks a file and its changes together.
pub(super) struct EditPlanner<'a> {
    file: &'a DecryptedFile,
    /// The keys above the present node, as a list and in the form that the cipher takes.
    keys: Vec<&'a str>,
    cipher_path: String,
    edits: Vec<Edit>,
    replacements: Vec<Replacement>,
    /// The plaintext of each new value.
    written: Vec<&'a [u8]>,
    patches: Vec<MacPatch>,
}

/// In the input of the MAC, the values of `nodes` are replaced by a range of
/// [`EditPlanner::written`].
struct MacPatch {
    nodes: Range<usize>,
    written: Range<usize>,
}

impl<'a> EditPlanner<'a> {
    pub fn new(file: &'a DecryptedFile) -> Self {
        Self {
            file,
            keys: Vec::new(),
            cipher_path: String::new(),
            edits: Vec::new(),
            replacements: Vec::new(),
            written: Vec::new(),
            patches: Vec::new(),
        }
    }

    pub fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    /// Writes the edited file, with the MAC of the values that it should now hold.
    pub fn finish(mut self) -> Result<DecryptedFile, Error> {
        // The sort is stable: of the additions at one place, the innermost map's stay first.
        self.patches.sort_by_key(|patch| (patch.nodes.start, patch.nodes.end));
        let file = self.file;
        let (mut mac, mut next) = (file.encrypted.new_mac(), 0);
        for patch in self.patches {
            let replaced = file.leaves.within(patch.nodes);
            file.hash(next..replaced.start, &mut mac);
            self.written[patch.written].iter().for_each(|plain| mac.update(plain));
            next = replaced.end;
        }
        file.hash(next..file.leaves.all.len(), &mut mac);
        file.rewrite(self.edits, self.replacements, &file.key, mac)
    }

    pub fn visit(
        &mut self,
        node: Node<'a>,
        tree: &Tree<'a>,
        scope: Scope<'_>,
    ) -> Result<(), Error> {
        match only_change(tree)? {
            Some(ValueEdit::Set(_, content)) => return self.assign(node, content, scope),
            Some(ValueEdit::Remove(_)) => self.remove(node),
            Some(ValueEdit::Rename(..)) => {}
            None if node.is_map() => return self.enter(node, tree, scope),
            None => {
                let first = self.written.len();
                if let Some(value) = self.create(tree, scope)? {
                    if !node.is_null() {
                        let (path, position) = (tree.path(), node.position());
                        return Err(
                            yaml::Error::WrongShape { path, expected: "a map", position }.into()
                        );
                    }
                    self.write(node.numbers(), first, value);
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, map: Node<'a>, tree: &Tree<'a>, scope: Scope<'_>) -> Result<(), Error> {
        let mut missing = Vec::new();
        for (segment, below) in &tree.below {
            let name = key_of(segment, below)?;
            let change = only_change(below)?;
            match (map.own_entry(name), change) {
                (Some((key, value)), Some(ValueEdit::Rename(path, new_name)))
                    if new_name != name =>
                {
                    self.edits.push(Edit::Rename(path.clone(), new_name.clone()));
                    self.rename(key, value, new_name, scope)?;
                }
                (Some((key, value)), _) => {
                    let scope = scope.commented(self.file.document(), key, value);
                    self.below(name, scope, |planner, scope| planner.visit(value, below, scope))?;
                }
                (None, _) => match map.merge_key() {
                    Some(key)
                        if map.get(name).is_some()
                            && !matches!(change, Some(ValueEdit::Set(..))) =>
                    {
                        return Err(yaml::Error::Merged {
                            path: below.path(),
                            position: key.position(),
                        }
                        .into());
                    }
                    _ => missing.push((name, below)),
                },
            }
        }
        for (name, below) in missing {
            self.add(map, name, scope, |planner, scope| planner.create(below, scope))?;
        }
        Ok(())
    }

    /// Makes `node` equal to `content` with as few edits as there can be.
    pub fn assign(
        &mut self,
        node: Node<'a>,
        content: &'a Content,
        scope: Scope<'_>,
    ) -> Result<(), Error> {
        match content {
            Content::Text(text)
                if self.file.value(node) == Some((text.expose(), ValueType::Str)) => {}
            Content::Map(entries) if node.is_map() => {
                let mut wanted: HashMap<&str, _> =
                    entries.iter().map(|(name, content)| (name.as_str(), content)).collect();
                let is_top = self.keys.is_empty();
                for (key, value) in
                    node.own_entries().filter(|&(key, _)| !(is_top && leaves::is_metadata(key)))
                {
                    let name = key.text().unwrap_or_default();
                    let scope = scope.commented(self.file.document(), key, value);
                    self.below(name, scope, |planner, scope| match wanted.remove(name) {
                        Some(content) => planner.assign(value, content, scope),
                        None => {
                            planner.remove(value);
                            Ok(())
                        }
                    })?;
                }
                for (name, content) in
                    entries.iter().filter(|(name, _)| wanted.remove(name.as_str()).is_some())
                {
                    self.add(node, name, scope, |planner, scope| {
                        planner.encrypt_content(content, scope).map(Some)
                    })?;
                }
            }
            _ => {
                let first = self.written.len();
                let value = self.encrypt_content(content, scope)?;
                self.write(node.numbers(), first, value);
            }
        }
        Ok(())
    }

    fn remove(&mut self, node: Node<'_>) {
        self.edits.push(Edit::Remove(Path::keys(&self.keys)));
        self.patches.push(MacPatch { nodes: node.numbers(), written: 0..0 });
    }

    /// Puts `value`, whose plaintexts were written from `first` on, in place of `nodes`.
    fn write(&mut self, nodes: Range<usize>, first: usize, value: Value) {
        self.edits.push(Edit::Set(Path::keys(&self.keys), value));
        self.patches.push(MacPatch { nodes, written: first..self.written.len() });
    }

    /// Adds a key at the end of `map`, or before the metadata.
    fn add(
        &mut self,
        map: Node<'_>,
        name: &'a str,
        scope: Scope<'_>,
        make: impl FnOnce(&mut Self, Scope<'_>) -> Result<Option<Value>, Error>,
    ) -> Result<(), Error> {
        let metadata = self.keys.is_empty().then(|| map.own_entry(METADATA_KEY)).flatten();
        let place = metadata.map_or(map.numbers().end, |(key, _)| key.numbers().start);
        self.below(name, scope, |planner, scope| {
            let first = planner.written.len();
            if let Some(value) = make(planner, scope)? {
                planner.write(place..place, first, value);
            }
            Ok(())
        })
    }

    /// What the changes in `tree` store where nothing is yet.
    fn create(&mut self, tree: &Tree<'a>, scope: Scope<'_>) -> Result<Option<Value>, Error> {
        match only_change(tree)? {
            Some(ValueEdit::Set(_, content)) => {
                return self.encrypt_content(content, scope).map(Some);
            }
            Some(ValueEdit::Rename(..)) => {
                return Err(yaml::Error::NotFound { path: tree.path() }.into());
            }
            Some(ValueEdit::Remove(_)) | None => {}
        }
        let mut entries = Vec::new();
        for (segment, below) in &tree.below {
            let name = key_of(segment, below)?;
            let value = self.below(name, scope, |planner, scope| planner.create(below, scope))?;
            entries.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok((!entries.is_empty()).then_some(Value::Map(entries)))
    }

    fn encrypt_content(&mut self, content: &'a Content, scope: Scope<'_>) -> Result<Value, Error> {
        match content {
            Content::Text(_) if !scope.is_encrypted() => Err(self.would_be_clear()),
            Content::Text(text) => {
                let text = std::str::from_utf8(text.expose())
                    .map_err(|_| Error::NotText { path: Path::keys(&self.keys) })?;
                self.written.push(text.as_bytes());
                Ok(self.encrypt(text.as_bytes(), ValueType::Str)?.into())
            }
            Content::Map(entries) => {
                let mut encrypted = Vec::with_capacity(entries.len());
                for (name, content) in entries {
                    let value = self.below(name, scope, |planner, scope| {
                        planner.encrypt_content(content, scope)
                    })?;
                    encrypted.push((name.clone(), value));
                }
                Ok(Value::Map(encrypted))
            }
        }
    }

    fn rename(
        &mut self,
        key: Node<'a>,
        value: Node<'a>,
        name: &'a str,
        scope: Scope<'_>,
    ) -> Result<(), Error> {
        let file = self.file;
        let old_path = format!("{}{}:", self.cipher_path, key.text().unwrap_or_default());
        self.below(name, scope.commented(file.document(), key, value), |planner, scope| {
            for comment in file.comments(file.document().entry_span(key, value)) {
                if let Some(rest) = comment.path.strip_prefix(&old_path) {
                    let path = &format!("{}{rest}", planner.cipher_path);
                    let value =
                        Plaintext { plain: comment.plain.expose(), kind: ValueType::Comment, path };
                    planner
                        .replacements
                        .push(Replacement { span: comment.span, text: file.key.encrypt(&value)? });
                }
            }
            planner.reencrypt(value, scope)
        })
    }

    /// Encrypts all values in `node` for the present path.
    fn reencrypt(&mut self, node: Node<'a>, scope: Scope<'_>) -> Result<(), Error> {
        let (file, document) = (self.file, self.file.document());
        for (key, value) in node.own_entries() {
            let scope = scope.commented(document, key, value);
            self.below(key.text().unwrap_or_default(), scope, |planner, scope| {
                planner.reencrypt(value, scope)
            })?;
        }
        for item in node.items() {
            self.reencrypt(item, scope.commented(document, item, item))?;
        }
        let Some((leaf, (bytes, kind))) = file.leaves.of(node).zip(file.value(node)) else {
            return Ok(());
        };
        if leaf.is_encrypted && !scope.is_encrypted() {
            return Err(self.would_be_clear());
        }
        if scope.is_encrypted() && !bytes.is_empty() {
            let ciphertext = self.encrypt(bytes, kind)?;
            self.replacements.push(file.replacement(node.span(), ciphertext));
            if !leaf.is_encrypted {
                self.written.push(bytes);
                self.patches.push(MacPatch {
                    nodes: node.numbers(),
                    written: self.written.len() - 1..self.written.len(),
                });
            }
        }
        Ok(())
    }

    /// Does `work` one key further down.
    fn below<T>(
        &mut self,
        key: &'a str,
        scope: Scope<'_>,
        work: impl FnOnce(&mut Self, Scope<'_>) -> T,
    ) -> T {
        let parent = self.cipher_path.len();
        self.keys.push(key);
        self.cipher_path.extend([key, ":"]);
        let outcome = work(self, scope.below(key));
        self.keys.pop();
        self.cipher_path.truncate(parent);
        outcome
    }

    fn encrypt(&self, plain: &[u8], kind: ValueType) -> Result<String, Error> {
        self.file.key.encrypt(&Plaintext { plain, kind, path: &self.cipher_path })
    }

    fn would_be_clear(&self) -> Error {
        Error::WouldBeClear {
            path: Path::keys(&self.keys),
            rule: self.file.encrypted.rule().to_string(),
        }
    }
}

/// The change that ends at this node, which must be the only one at or below it.
fn only_change<'a>(tree: &Tree<'a>) -> Result<Option<&'a ValueEdit>, Error> {
    match tree.here.split_first() {
        None => Ok(None),
        Some((first, rest)) if tree.below.is_empty() && rest.iter().all(|other| other == first) => {
            Ok(Some(first))
        }
        Some(_) => Err(yaml::Error::Contradiction { path: tree.path() }.into()),
    }
}

fn key_of<'a>(segment: &'a Segment, tree: &Tree<'_>) -> Result<&'a str, Error> {
    match segment {
        Segment::Key(name) => Ok(name),
        Segment::Index(_) => Err(yaml::Error::NotFound { path: tree.path() }.into()),
    }
}
