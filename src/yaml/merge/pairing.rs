//! Finding the three versions of each child of a collection.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::entry::{EntryText, Shape};
use super::{Policy, Side, Versions};

pub(super) struct Row<'a> {
    pub name: String,
    pub entries: Versions<Option<EntryText<'a>>>,
}

/// The children of both sides. `None` if the items of a list cannot be told apart, or if each side
/// put them in another order.
pub(super) fn rows<'a>(
    children: Versions<Vec<EntryText<'a>>>,
    shape: Shape,
    policy: Policy,
    keys: &[&str],
) -> Option<Vec<Row<'a>>> {
    let lists = children.each_ref();
    let names = match shape {
        Shape::Map => lists.map(|list| {
            list.iter().map(|entry| entry.key.unwrap_or_default().to_owned()).collect()
        }),
        Shape::List
            if (policy.is_positional)(keys)
                && [lists.ours, lists.theirs].iter().all(|list| list.len() == lists.base.len()) =>
        {
            lists.map(|list| (1..=list.len()).map(|place| place.to_string()).collect())
        }
        Shape::List => by_names(lists, policy).or_else(|| by_content(lists))?,
    };
    let places =
        names.each_ref().map(|names| HashMap::<&String, usize>::from_iter(names.iter().zip(0..)));
    let is_common = |name: &&String| {
        [&places.base, &places.ours, &places.theirs].iter().all(|places| places.contains_key(*name))
    };
    let sequences = names.each_ref().map(|names| Vec::from_iter(names.iter().filter(is_common)));
    let order = match (sequences.winner(), shape) {
        (Some(Side::Theirs), _) => interleave(&names.theirs, &names.ours),
        (None, Shape::List) => return None,
        _ => interleave(&names.ours, &names.theirs),
    };

    let mut unclaimed = children.map(|list| Vec::from_iter(list.into_iter().map(Some)));
    let row = |name: &String| {
        let claim = |list: &mut [Option<EntryText<'a>>], places: &HashMap<&String, usize>| {
            list[*places.get(name)?].take()
        };
        let entries = Versions {
            base: claim(&mut unclaimed.base, &places.base),
            ours: claim(&mut unclaimed.ours, &places.ours),
            theirs: claim(&mut unclaimed.theirs, &places.theirs),
        };
        Row { name: name.clone(), entries }
    };
    Some(order.into_iter().map(row).collect())
}

/// The names in the order of `first`. One that only `second` has comes after the name that it
/// follows there, and after those that only `first` has in that place.
fn interleave<'a>(first: &'a [String], second: &'a [String]) -> Vec<&'a String> {
    let [in_first, in_second] = [first, second].map(HashSet::<&String>::from_iter);
    let mut additions: HashMap<Option<&String>, Vec<&String>> = HashMap::new();
    let mut previous = None;
    for name in second {
        if in_first.contains(name) {
            previous = Some(name);
        } else {
            additions.entry(previous).or_default().push(name);
        }
    }
    let mut order = Vec::new();
    let mut waiting = additions.remove(&None).unwrap_or_default();
    for name in first {
        if in_second.contains(name) {
            order.append(&mut waiting);
            waiting = additions.remove(&Some(name)).unwrap_or_default();
        }
        order.push(name);
    }
    order.append(&mut waiting);
    order
}

fn by_names(lists: Versions<&Vec<EntryText<'_>>>, policy: Policy) -> Option<Versions<Vec<String>>> {
    let both = |list: &Vec<EntryText<'_>>| {
        list.iter().map(|item| (policy.names)(item.node())).collect::<Option<Vec<_>>>().ok_or(())
    };
    let mut names = lists.try_map(both).ok()?;
    // Two different items that claim one second name have to meet, so that they conflict.
    let known: HashSet<String> =
        names.base.iter().chain(&names.ours).map(|(first, _)| first.clone()).collect();
    let theirs: HashSet<String> = names.theirs.iter().map(|(first, _)| first.clone()).collect();
    let rivals = names.ours.iter().filter(|(first, _)| !theirs.contains(first));
    let rivals: HashMap<_, _> = rivals.map(|(first, second)| (second, first)).collect();
    for (first, second) in names.theirs.iter_mut().filter(|(first, _)| !known.contains(first)) {
        if let Some(&rival) = rivals.get(second) {
            first.clone_from(rival);
        }
    }
    distinct(names.map(|list| list.into_iter().map(|(first, _)| first).collect()))
}

fn by_content(lists: Versions<&Vec<EntryText<'_>>>) -> Option<Versions<Vec<String>>> {
    let name = |item: &EntryText<'_>| {
        item.meaning().fold(String::new(), |mut name, part| {
            let _infallible = write!(name, "{part:?}");
            name
        })
    };
    let names = distinct(lists.map(|list| list.iter().map(name).collect()))?;
    // An item that both sides lack may be one that each changed in its own way.
    let sets = names.each_ref().map(HashSet::<&String>::from_iter);
    let both_took =
        sets.base.iter().any(|name| !sets.ours.contains(name) && !sets.theirs.contains(name));
    let add_the_same =
        sets.ours.symmetric_difference(&sets.theirs).all(|name| sets.base.contains(name));
    (!both_took || add_the_same).then_some(names)
}

fn distinct(names: Versions<Vec<String>>) -> Option<Versions<Vec<String>>> {
    let is_distinct = |list: &Vec<String>| HashSet::<&String>::from_iter(list).len() == list.len();
    let are_distinct = [&names.base, &names.ours, &names.theirs].map(is_distinct) == [true; 3];
    are_distinct.then_some(names)
}
