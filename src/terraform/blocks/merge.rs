//! A three-way merge of `sadopt.tf`, block by block.

use std::collections::{BTreeMap, BTreeSet};

use crate::terraform::{Blocks, Instance};
use crate::yaml::{ConflictResolver, Side, Versions};

impl Blocks {
    /// The blocks that both sides want.
    pub(crate) fn merge(versions: Versions<&Self>, resolver: &mut ConflictResolver<'_>) -> Self {
        let imports = merge_links(versions.map(|blocks| &blocks.imports), &mut |secret| {
            resolver(&format!("import.{secret}"))
        });
        let moves = merge_links(versions.map(Self::moves), &mut |from: &Instance| {
            resolver(&format!("moved.{}", from.key))
        });
        let mut blocks = Self::default();
        blocks.imports = imports;
        for (from, to) in moves {
            blocks.add_move(from, to);
        }
        for side in [versions.ours, versions.theirs] {
            let is_own =
                |(from, to): &(&Instance, &Instance)| versions.base.moves().get(from) != Some(to);
            for (from, to) in side.moves().iter().filter(is_own) {
                blocks.keep_addresses(side, from, to);
            }
        }
        let noted = versions.map(|blocks| Vec::from_iter(&blocks.released));
        blocks.released =
            noted.each_ref().map(Vec::as_slice).union().into_iter().cloned().collect();
        let imported = versions.map(|blocks| Vec::from_iter(&blocks.imported));
        let released: BTreeSet<_> = blocks.guards().map(|(secret, _)| secret).collect();
        let imported = imported.each_ref().map(Vec::as_slice).union().into_iter();
        blocks.imported = imported.filter(|secret| !released.contains(secret)).cloned().collect();
        blocks
    }

    /// A move of `side` that lost a conflict may have been applied. So its addresses join the
    /// winning chain, or the next apply would destroy the Secret that the state has there.
    fn keep_addresses(&mut self, side: &Self, from: &Instance, to: &Instance) {
        let end = match self.moves().get(from) {
            Some(kept) if kept == to => return,
            Some(_) => self.last_address(from),
            None if to.guarded_secret().is_some() => to.clone(),
            None => return,
        };
        let lost_end = side.last_address(from);
        for address in side.former_addresses(&lost_end).into_iter().chain([lost_end]) {
            let chain = self.former_addresses(&end);
            if address != end && address.guarded_secret().is_none() && !chain.contains(&address) {
                self.remove_move(&address);
                self.add_move(address, chain.last().unwrap_or(&end).clone());
            }
        }
    }
}

/// Merges blocks that each lead to an address, which no two may share.
fn merge_links<K: Ord + Clone>(
    links: Versions<&BTreeMap<K, Instance>>,
    resolver: &mut dyn FnMut(&K) -> Side,
) -> BTreeMap<K, Instance> {
    let keys: BTreeSet<_> = links.ours.keys().chain(links.theirs.keys()).collect();
    let mut sources: BTreeMap<&Instance, &K> = BTreeMap::new();
    for key in keys {
        let targets = links.map(|links| links.get(key));
        let Some(target) = targets.of(targets.winner().unwrap_or_else(|| resolver(key))) else {
            continue;
        };
        let source = sources.entry(target).or_insert(key);
        if *source != key {
            let (ours, theirs) =
                if targets.ours == Some(target) { (key, *source) } else { (*source, key) };
            *source = if resolver(ours) == Side::Ours { ours } else { theirs };
        }
    }
    sources.into_iter().map(|(target, key)| (key.clone(), target.clone())).collect()
}
