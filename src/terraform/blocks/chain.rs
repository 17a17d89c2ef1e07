//! The import, moved and guard blocks of one unit, as data.
//!
//! A block may or may not have been applied when the next one is written. Each Secret's
//! former addresses therefore form one chain of moves that ends at its present address, or at
//! its guard. Wherever the state holds the Secret, Terraform follows the chain to its end.

use std::collections::{BTreeMap, BTreeSet};

use miette::Diagnostic;

use crate::model::{ResourceKey, SecretRef};
use crate::terraform::{Instance, Resource};

/// The resource that released Secrets move into, keyed by `namespace/name`.
pub(crate) const GUARD_RESOURCE: &str = "sadopt_released";

/// An address at which the state may still hold a different Secret.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error(
    "Terraform's state may still hold another Secret at {0}, and reusing the address would \
     replace it"
)]
#[diagnostic(help("choose another key, or apply and then run `sadopt imports --prune`"))]
pub struct ReservedAddress(Instance);

/// The blocks that sadopt keeps in a unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    /// Where each adopted Secret is imported to.
    pub imports: BTreeMap<SecretRef, Instance>,
    /// Secrets whose import block was pruned because it had been applied.
    pub imported: BTreeSet<SecretRef>,
    /// Released Secrets whose guard was pruned because the state had forgotten them.
    pub released: BTreeSet<SecretRef>,
    /// Each former address, and the one that followed it.
    next: BTreeMap<Instance, Instance>,
    /// The same links, backwards.
    previous: BTreeMap<Instance, Instance>,
}

impl Instance {
    /// The Secret that this address guards, if it is a guard's.
    pub fn guarded_secret(&self) -> Option<SecretRef> {
        let is_guard = self.resource.name() == GUARD_RESOURCE;
        is_guard.then(|| self.key.as_str().parse().ok())?
    }
}

impl Blocks {
    /// Each former address, and the one that followed it.
    pub fn moves(&self) -> &BTreeMap<Instance, Instance> {
        &self.next
    }

    /// Each released Secret, with the address that it had last.
    pub fn guards(&self) -> impl Iterator<Item = (SecretRef, &Instance)> {
        let moves = self.next.iter();
        moves.filter_map(|(from, to)| Some((to.guarded_secret()?, from)))
    }

    /// Each released Secret, with or without a guard.
    pub fn released_secrets(&self) -> BTreeSet<SecretRef> {
        self.guards().map(|(secret, _)| secret).chain(self.released.iter().cloned()).collect()
    }

    /// Each key that the state may still use for a Secret that has since moved or been released.
    pub fn former_keys(&self) -> impl Iterator<Item = &ResourceKey> {
        self.next.keys().map(|from| &from.key)
    }

    /// The addresses whose moves lead to `address`, the latest first.
    pub fn former_addresses(&self, address: &Instance) -> Vec<Instance> {
        std::iter::successors(self.previous.get(address), |later| self.previous.get(*later))
            // The bound ends a cycle that was written by hand.
            .take(self.previous.len())
            .cloned()
            .collect()
    }

    /// Where the moves from `address` lead in the end.
    pub fn last_address(&self, address: &Instance) -> Instance {
        let chain = std::iter::successors(Some(address), |earlier| self.next.get(*earlier));
        chain.take(self.next.len() + 1).last().unwrap_or(address).clone()
    }

    /// Adds one move as it stands. `false` if another already leaves `from` or enters `to`,
    /// which Terraform would reject.
    pub fn add_move(&mut self, from: Instance, to: Instance) -> bool {
        if self.next.contains_key(&from) || self.previous.contains_key(&to) {
            return false;
        }
        self.previous.insert(to.clone(), from.clone());
        self.next.insert(from, to);
        true
    }

    /// Removes the move that leaves `from`, and returns where it led.
    pub fn remove_move(&mut self, from: &Instance) -> Option<Instance> {
        let to = self.next.remove(from)?;
        self.previous.remove(&to);
        Some(to)
    }

    /// Records that the Secret last declared at `from` is now declared at `to`. Where no `moved` block
    /// may lead there, `sadopt apply` moves it in the state instead.
    pub fn relocate(&mut self, from: &Instance, to: &Instance) -> Result<(), ReservedAddress> {
        let needs_move = from != to
            && (from.resource.can_move_to(&to.resource) || to.guarded_secret().is_some());

        // Terraform allows no move out of a declared address, so `to` leaves its chain.
        if self.former_addresses(from).contains(to)
            && let Some(next) = self.remove_move(to)
            && let Some(previous) = self.previous.get(to).cloned()
        {
            self.remove_move(&previous);
            self.add_move(previous, next);
        }
        let is_free = !self.next.contains_key(to);
        if is_free && (!needs_move || self.add_move(from.clone(), to.clone())) {
            Ok(())
        } else {
            Err(ReservedAddress(to.clone()))
        }
    }

    /// Moves the Secret at `address` into the guard, where no apply can destroy it.
    pub fn guard(&mut self, secret: &SecretRef, address: &Instance) -> Result<(), ReservedAddress> {
        let guard = address.resource.at_root(GUARD_RESOURCE).instance(secret.into());
        // An entry that was put back by hand still has its old guard.
        if let Some(earlier) = self.previous.get(&guard).cloned() {
            self.remove_move(&earlier);
            self.relocate(&earlier, address)?;
        }
        self.relocate(address, &guard)
    }

    /// Aims the imports into `old` at `new`, which has taken its place in the module.
    pub fn retarget_imports(&mut self, old: &Resource, new: &Resource) {
        self.imports
            .values_mut()
            .filter(|to| to.resource == *old)
            .for_each(|to| to.resource = new.clone());
    }

    /// Only the guards, with the moves that lead to them.
    pub fn only_guards(&self) -> Self {
        let mut guards = Self { released: self.released.clone(), ..Self::default() };
        for (from, to) in
            self.next.iter().filter(|(from, _)| self.last_address(from).guarded_secret().is_some())
        {
            guards.add_move(from.clone(), to.clone());
        }
        guards
    }

    /// Drops the moves that lead to `address`.
    pub fn forget(&mut self, address: &Instance) {
        for from in self.former_addresses(address) {
            self.remove_move(&from);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(key: &str) -> Instance {
        Instance::parse(&format!("kubernetes_secret.this[\"{key}\"]")).unwrap()
    }

    fn moved_through(keys: &[&str]) -> Blocks {
        let mut blocks = Blocks::default();
        for pair in keys.windows(2) {
            blocks.relocate(&at(pair[0]), &at(pair[1])).unwrap();
        }
        blocks
    }

    #[test]
    fn moving_back_keeps_one_chain_through_every_former_address() {
        let blocks = moved_through(&["z", "a", "b", "c", "a"]);
        assert_eq!(blocks, moved_through(&["z", "b", "c", "a"]));
        assert_eq!(blocks.former_addresses(&at("a")), ["c", "b", "z"].map(at));
    }

    #[test]
    fn a_former_address_is_refused_to_another_secret() {
        let mut blocks = moved_through(&["a", "b"]);
        assert!(blocks.relocate(&at("x"), &at("a")).is_err());
        assert!(blocks.relocate(&at("a"), &at("a")).is_err());
        assert_eq!(blocks, moved_through(&["a", "b"]));
    }

    #[test]
    fn a_secret_has_one_guard() {
        let (mut blocks, secret): (_, SecretRef) = (Blocks::default(), "proc/app".parse().unwrap());
        blocks.guard(&secret, &at("a")).unwrap();
        blocks.guard(&secret, &at("b")).unwrap();
        assert_eq!(blocks.guards().collect::<Vec<_>>(), [(secret, &at("b"))]);
        assert_eq!(blocks.former_addresses(&at("b")), [at("a")]);
    }
}
