//! Deciding what a batch of edits does to each node, or why it must not be made.

mod action;
mod splice;
mod verify;

use std::collections::HashSet;
use std::ops::Range;

use self::action::{Action, ChildActions};
pub use self::action::{Replacement, SpliceOptions};
use self::verify::is_expected_result;
use super::render::{MAX_SIMPLE_KEY, ValueRef};
use super::table::Id;
use super::{Document, Error, Node, Path, PathTree, Segment, Style, Value, misread_as};

/// One change to a document. Its path refers to the document as it was parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Replaces a node, or adds a key at the end of its map. Missing parents are created.
    Set(Path, Value),
    /// Adds an item at the end of a list. A missing list is created.
    Append(Path, Value),
    /// Takes a key or an item out, if it is there.
    Remove(Path),
    /// Gives a key another name. Its value may be edited in the same batch.
    Rename(Path, String),
}

impl Edit {
    fn path(&self) -> &Path {
        let (Self::Set(path, _)
        | Self::Append(path, _)
        | Self::Remove(path)
        | Self::Rename(path, _)) = self;
        path
    }
}

impl Document {
    /// The text with `edits` made. All other bytes stay, and new text follows the style around it.
    pub fn apply(&self, edits: &[Edit]) -> Result<String, Error> {
        let action = self.plan(edits)?;
        let edited = Self::parse(splice::write(self, &action, SpliceOptions::default())).ok();
        let edited = edited.filter(|edited| is_expected_result(self, &action, edited));
        edited.map(Self::into_text).ok_or(Error::Unspliceable)
    }

    /// As [`Self::apply`], with `options`. The caller must read the result back.
    pub(crate) fn apply_with(
        &self,
        edits: &[Edit],
        options: SpliceOptions<'_>,
    ) -> Result<String, Error> {
        Ok(splice::write(self, &self.plan(edits)?, options))
    }

    fn plan<'a>(&self, edits: &'a [Edit]) -> Result<Action<'a>, Error> {
        let tree = PathTree::new(edits.iter().map(|edit| (edit.path(), edit)));
        if NodeEdits::of(&tree)?.name.is_some() {
            return Err(Error::NotFound { path: tree.path() });
        }
        match self.table.roots.first() {
            Some(&root) => self.decide(root, &tree),
            None => Ok(create(&tree)?.map_or(Action::Keep, Action::Replace)),
        }
    }

    fn decide<'a>(&self, id: Id, tree: &Tree<'a>) -> Result<Action<'a>, Error> {
        let edits_here = NodeEdits::of(tree)?;
        let node = Node::new(self, id);
        if edits_here.remove || edits_here.value.is_some() {
            if edits_here.value.is_some_and(|value| already_is(node, value)) {
                return Ok(Action::Keep);
            }
            self.refuse_shared(id..self.table.records[id].next(), tree)?;
            return Ok(edits_here
                .value
                .map_or(Action::Remove, |value| Action::Replace(value.into())));
        }
        let action = if node.is_null() {
            create(tree)?.map_or(Action::Keep, Action::Replace)
        } else {
            let inside = self.decide_inside(node, tree, &edits_here.items)?;
            let is_idle =
                inside.actions.is_empty() && inside.names.is_empty() && inside.added.is_empty();
            if is_idle { Action::Keep } else { Action::Enter(inside) }
        };
        if !matches!(action, Action::Keep) {
            self.refuse_shared(node.id..node.id + 1, tree)?;
        }
        Ok(action)
    }

    fn decide_inside<'a>(
        &self,
        node: Node<'_>,
        tree: &Tree<'a>,
        items: &[&'a Value],
    ) -> Result<ChildActions<'a>, Error> {
        let wrong_shape =
            |expected| Error::WrongShape { path: tree.path(), expected, position: node.position() };
        if !items.is_empty() && !node.is_list() {
            return Err(wrong_shape("a list"));
        }
        let mut inside = ChildActions::default();
        inside.added.extend(items.iter().map(|&item| (None, item.into())));
        let list: Vec<Id> = self.table.children(node.id).take_while(|_| node.is_list()).collect();
        let mut renamed = Vec::new();
        for (segment, below) in &tree.below {
            let edits_here = NodeEdits::of(below)?;
            let child = match segment {
                Segment::Key(_) if !node.is_map() => return Err(wrong_shape("a map")),
                Segment::Index(_) if !node.is_list() => return Err(wrong_shape("a list")),
                Segment::Index(index) => match list.get(*index) {
                    Some(&item) if edits_here.name.is_none() => item,
                    _ => return Err(Error::NotFound { path: below.path() }),
                },
                Segment::Key(name) => {
                    let key = self.own_key(node.id, name);
                    let hides_merged = edits_here.value.is_some() || key.is_some();
                    if !hides_merged || edits_here.remove || edits_here.name.is_some() {
                        self.refuse_merged(node, name, below)?;
                    }
                    let Some(key) = key else {
                        inside
                            .added
                            .extend(create(below)?.map(|content| (Some(name.as_str()), content)));
                        continue;
                    };
                    let new_name = edits_here.name.filter(|new_name| new_name != name);
                    if edits_here.remove || new_name.is_some() {
                        self.refuse_shared(key..key + 1, below)?;
                    }
                    if let Some(new_name) = new_name {
                        inside.names.insert(key, new_name);
                        renamed.push((new_name, below));
                    }
                    key + 1
                }
            };
            match self.decide(child, below)? {
                Action::Keep => {}
                action => drop(inside.actions.insert(child, action)),
            }
        }
        self.check_names(node, &inside, &renamed)?;
        Ok(inside)
    }

    fn check_names(
        &self,
        map: Node<'_>,
        inside: &ChildActions<'_>,
        renamed: &[(&str, &Tree<'_>)],
    ) -> Result<(), Error> {
        if renamed.is_empty() {
            return Ok(());
        }
        let mut taken: HashSet<&str> = inside.added.iter().filter_map(|(key, _)| *key).collect();
        let stays = |key: Id| {
            !inside.names.contains_key(&key)
                && !matches!(inside.actions.get(&(key + 1)), Some(Action::Remove))
        };
        for &(name, tree) in renamed {
            let problem = if !taken.insert(name) || self.own_key(map.id, name).is_some_and(stays) {
                "taken"
            } else if name.escape_debug().count() > MAX_SIMPLE_KEY {
                "too long"
            } else {
                continue;
            };
            return Err(Error::BadName { path: tree.path(), problem });
        }
        Ok(())
    }

    /// Refuses to change `nodes` if an alias outside them refers to one of them.
    fn refuse_shared(&self, nodes: Range<Id>, tree: &Tree<'_>) -> Result<(), Error> {
        let is_shared =
            |id: &Id| self.table.last_alias.get(id).is_some_and(|&alias| alias >= nodes.end);
        nodes.clone().find(is_shared).map_or(Ok(()), |id| Err(self.shared(id, tree)))
    }

    /// Refuses to change the key `name` if a merge key of `map` supplies it.
    fn refuse_merged(&self, map: Node<'_>, name: &str, tree: &Tree<'_>) -> Result<(), Error> {
        match map.merged_maps().find(|source| source.get(name).is_some()) {
            None => Ok(()),
            Some(source) if self.table.last_alias.contains_key(&source.id) => {
                Err(self.shared(source.id, tree))
            }
            Some(source) => Err(Error::Merged {
                path: tree.path(),
                position: map.merge_key().unwrap_or(source).position(),
            }),
        }
    }

    fn shared(&self, anchored: Id, tree: &Tree<'_>) -> Error {
        let records = &self.table.records;
        let alias = self.table.last_alias.get(&anchored).map(|&alias| records[alias]);
        let name = alias.map_or("", |alias| &self.text()[alias.start() + 1..alias.end()]);
        Error::Shared {
            path: tree.path(),
            anchor: name.escape_debug().to_string(),
            position: self.position(records[anchored].open()),
        }
    }
}

type Tree<'a> = PathTree<'a, &'a Edit>;

/// The edits that end at one node.
#[derive(Default)]
struct NodeEdits<'a> {
    value: Option<&'a Value>,
    items: Vec<&'a Value>,
    remove: bool,
    name: Option<&'a str>,
}

impl<'a> NodeEdits<'a> {
    fn of(tree: &Tree<'a>) -> Result<Self, Error> {
        let mut edits_here = Self::default();
        let mut repeated = false;
        for &edit in &tree.here {
            match edit {
                Edit::Set(_, value) => {
                    repeated |= edits_here.value.replace(value).is_some_and(|other| other != value)
                }
                Edit::Append(_, item) => edits_here.items.push(item),
                Edit::Remove(_) => edits_here.remove = true,
                Edit::Rename(_, name) => repeated |= edits_here.name.replace(name).is_some(),
            }
        }
        let enters = !tree.below.is_empty() || !edits_here.items.is_empty();
        let replaces = edits_here.value.is_some();
        if repeated
            || replaces && enters
            || edits_here.remove && (replaces || enters || edits_here.name.is_some())
        {
            return Err(Error::Contradiction { path: tree.path() });
        }
        Ok(edits_here)
    }
}

/// The content that the edits in `tree` make where there is none yet.
fn create<'a>(tree: &Tree<'a>) -> Result<Option<ValueRef<'a>>, Error> {
    let edits_here = NodeEdits::of(tree)?;
    let mut entries = Vec::new();
    for (segment, below) in &tree.below {
        match segment {
            Segment::Key(name) => {
                entries.extend(create(below)?.map(|content| (name.as_str(), content)))
            }
            Segment::Index(_) => return Err(Error::NotFound { path: below.path() }),
        }
    }
    if edits_here.name.is_some() {
        return Err(Error::NotFound { path: tree.path() });
    }
    match (edits_here.items.is_empty(), entries.is_empty()) {
        (true, true) => Ok(edits_here.value.map(ValueRef::from)),
        (true, false) => Ok(Some(ValueRef::Map(entries))),
        (false, true) => {
            Ok(Some(ValueRef::List(edits_here.items.into_iter().map(ValueRef::from).collect())))
        }
        (false, false) => Err(Error::Contradiction { path: tree.path() }),
    }
}

fn already_is(node: Node<'_>, value: &Value) -> bool {
    match value {
        Value::Str(text) => {
            node.text() == Some(text)
                && (node.style() != Some(Style::Plain) || misread_as(text).is_none())
        }
        Value::Bool(value) => node.as_bool() == Some(*value),
        _ => false,
    }
}
