//! The three versions of anything that is merged.

use std::collections::BTreeSet;

/// One of the two versions that are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The version that is merged into.
    Ours,
    /// The version that is merged in.
    Theirs,
}

/// Something in its three versions.
#[derive(Clone, Copy, Debug)]
pub struct Versions<T> {
    /// The common ancestor.
    pub base: T,
    /// The version that is merged into.
    pub ours: T,
    /// The version that is merged in.
    pub theirs: T,
}

impl<T> Versions<T> {
    /// The versions that `change` makes of these.
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Versions<U> {
        Versions { base: change(self.base), ours: change(self.ours), theirs: change(self.theirs) }
    }

    /// As [`Self::map`], up to the first failure.
    pub fn try_map<U, E>(
        self,
        mut change: impl FnMut(T) -> Result<U, E>,
    ) -> Result<Versions<U>, E> {
        Ok(Versions {
            ours: change(self.ours)?,
            theirs: change(self.theirs)?,
            base: change(self.base)?,
        })
    }

    /// Borrows each version.
    pub fn each_ref(&self) -> Versions<&T> {
        Versions { base: &self.base, ours: &self.ours, theirs: &self.theirs }
    }

    /// One side's version.
    pub fn of(self, side: Side) -> T {
        match side {
            Side::Ours => self.ours,
            Side::Theirs => self.theirs,
        }
    }

    /// The side whose version holds all changes, unless each made its own.
    pub fn winner_by(&self, same: impl Fn(&T, &T) -> bool) -> Option<Side> {
        if same(&self.theirs, &self.base) || same(&self.ours, &self.theirs) {
            Some(Side::Ours)
        } else {
            same(&self.ours, &self.base).then_some(Side::Theirs)
        }
    }

    /// [`Self::winner_by`] equality.
    pub fn winner(&self) -> Option<Side>
    where
        T: PartialEq,
    {
        self.winner_by(T::eq)
    }
}

impl<T: Ord + Clone> Versions<&[T]> {
    /// What either side has, but for what either side removed. Ours come first.
    pub fn union(self) -> Vec<T> {
        let sets = self.map(BTreeSet::from_iter);
        let stays = |item: &&T| {
            !sets.base.contains(item) || sets.ours.contains(item) && sets.theirs.contains(item)
        };
        let theirs = self.theirs.iter().filter(|item| !sets.ours.contains(item));
        self.ours.iter().chain(theirs).filter(stays).cloned().collect()
    }
}
