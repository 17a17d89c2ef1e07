//! Reading an edited text back. The parser lets some odd YAML pass, beside which a splice can
//! misfire, and a block scalar takes in whatever is indented below it.

use super::action::{Action, ChildActions};
use crate::yaml::table::Id;
use crate::yaml::{Document, Node, ValueRef};

/// Whether `edited` holds what `original` does after `action`, and nothing else.
pub(super) fn is_expected_result(
    original: &Document,
    action: &Action<'_>,
    edited: &Document,
) -> bool {
    let (mut old, mut new) = (original.roots(), edited.roots());
    let is_first_right = match (old.next(), action, new.next()) {
        (_, Action::Replace(content), Some(root)) => is_content(content, root),
        (_, Action::Remove, Some(root)) => is_content(&ValueRef::Map(Vec::new()), root),
        (Some(was), _, Some(root)) => has_become(original, was, action, root),
        (was, _, root) => was.is_none() && root.is_none(),
    };
    is_first_right && pairwise(old, new, is_same)
}

fn has_become(original: &Document, old: Node<'_>, action: &Action<'_>, new: Node<'_>) -> bool {
    match action {
        Action::Keep => is_same(old, new),
        Action::Remove => false,
        Action::Replace(content) => is_content(content, new),
        Action::Enter(inside) => {
            has_shape_of(old, new) && has_children(original, old, inside, new.children())
        }
    }
}

fn has_children<'a>(
    original: &Document,
    old: Node<'_>,
    inside: &ChildActions<'_>,
    mut new: impl Iterator<Item = Node<'a>>,
) -> bool {
    let mut next_is = |test: &dyn Fn(Node<'a>) -> bool| new.next().is_some_and(test);
    let ids: Vec<Id> = original.table.children(old.id).collect();
    let are_kept = ids.chunks(if old.is_map() { 2 } else { 1 }).all(|entry| {
        let Some((value, key)) = entry.split_last() else { return true };
        let action = inside.actions.get(value).unwrap_or(&Action::Keep);
        let is_key = |key: &Id, new: Node<'_>| match inside.names.get(key) {
            Some(name) => new.text() == Some(name),
            None => is_same(Node::new(original, *key), new),
        };
        matches!(action, Action::Remove)
            || key.iter().all(|key| next_is(&|new| is_key(key, new)))
                && next_is(&|new| has_become(original, Node::new(original, *value), action, new))
    });
    are_kept
        && inside.added.iter().all(|(key, content)| {
            (key.is_none() || next_is(&|new| new.text() == *key))
                && next_is(&|new| is_content(content, new))
        })
        && !next_is(&|_| true)
}

fn is_same(old: Node<'_>, new: Node<'_>) -> bool {
    has_shape_of(old, new) && pairwise(old.children(), new.children(), is_same)
}

fn has_shape_of(old: Node<'_>, new: Node<'_>) -> bool {
    (old.text(), old.style(), old.is_map()) == (new.text(), new.style(), new.is_map())
}

fn is_content(content: &ValueRef<'_>, node: Node<'_>) -> bool {
    match content {
        ValueRef::Str(text) => node.text() == Some(text),
        ValueRef::Bare(text) => node.text() == Some(text),
        ValueRef::List(items) => node.is_list() && pairwise(items.iter(), node.items(), is_content),
        ValueRef::Map(entries) => {
            node.is_map()
                && pairwise(entries.iter(), node.own_entries(), |(name, content), (key, value)| {
                    key.text() == Some(name) && is_content(content, value)
                })
        }
    }
}

/// Whether both are equally long, and each pair fits.
fn pairwise<A, B>(
    mut first: impl Iterator<Item = A>,
    mut second: impl Iterator<Item = B>,
    fits: impl Fn(A, B) -> bool,
) -> bool {
    first.all(|a| second.next().is_some_and(|b| fits(a, b))) && second.next().is_none()
}
