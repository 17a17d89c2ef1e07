//! A three-way merge of `sadopt.tf`, block by block.

use std::collections::{BTreeMap, BTreeSet};

use super::{Blocks, Instance};
use crate::yaml::{Arbiter, Side, Versions};

impl Blocks {
    /// The blocks that both sides want.
    pub(super) fn merge(versions: Versions<&Self>, arbiter: &mut Arbiter<'_>) -> Self {
        let imports = merge_links(versions.map(|blocks| &blocks.imports), &mut |secret| {
            arbiter(&format!("import.{secret}"))
        });
        let moves = merge_links(versions.map(Self::moves), &mut |from: &Instance| {
            arbiter(&format!("moved.{}", from.key))
        });
        let mut blocks = Self::default();
        blocks.imports = imports;
        for (from, to) in moves {
            blocks.add_move(from, to);
        }
        let imported = versions.map(|blocks| Vec::from_iter(&blocks.imported));
        let released: BTreeSet<_> = blocks.guards().map(|(secret, _)| secret).collect();
        let imported = imported.each_ref().map(Vec::as_slice).union().into_iter();
        blocks.imported = imported
            .filter(|secret| !released.contains(secret))
            .cloned()
            .collect();
        blocks
    }
}

/// Merges blocks that each lead to an address, which no two may share.
fn merge_links<K: Ord + Clone>(
    links: Versions<&BTreeMap<K, Instance>>,
    arbiter: &mut dyn FnMut(&K) -> Side,
) -> BTreeMap<K, Instance> {
    let keys: BTreeSet<_> = links.ours.keys().chain(links.theirs.keys()).collect();
    let mut sources: BTreeMap<&Instance, &K> = BTreeMap::new();
    for key in keys {
        let targets = links.map(|links| links.get(key));
        let Some(target) = targets.of(targets.winner().unwrap_or_else(|| arbiter(key))) else {
            continue;
        };
        let source = sources.entry(target).or_insert(key);
        if *source != key {
            let (ours, theirs) = if targets.ours == Some(target) {
                (key, *source)
            } else {
                (*source, key)
            };
            *source = if arbiter(ours) == Side::Ours {
                ours
            } else {
                theirs
            };
        }
    }
    sources
        .into_iter()
        .map(|(target, key)| (key.clone(), target.clone()))
        .collect()
}
