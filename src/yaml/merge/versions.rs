//! The three versions of anything that is merged.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

#[derive(Clone, Copy, Debug)]
pub struct Versions<T> {
    pub base: T,
    pub ours: T,
    pub theirs: T,
}

impl<T> Versions<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Versions<U> {
        Versions { base: change(self.base), ours: change(self.ours), theirs: change(self.theirs) }
    }

    pub(crate) fn try_map<U, E>(
        self,
        mut change: impl FnMut(T) -> Result<U, E>,
    ) -> Result<Versions<U>, E> {
        Ok(Versions {
            ours: change(self.ours)?,
            theirs: change(self.theirs)?,
            base: change(self.base)?,
        })
    }

    pub(crate) fn each_ref(&self) -> Versions<&T> {
        Versions { base: &self.base, ours: &self.ours, theirs: &self.theirs }
    }

    pub fn of(self, side: Side) -> T {
        match side {
            Side::Ours => self.ours,
            Side::Theirs => self.theirs,
        }
    }

    /// The side whose version holds all changes, unless each made its own.
    pub(crate) fn winner_by(&self, same: impl Fn(&T, &T) -> bool) -> Option<Side> {
        if same(&self.theirs, &self.base) || same(&self.ours, &self.theirs) {
            Some(Side::Ours)
        } else {
            same(&self.ours, &self.base).then_some(Side::Theirs)
        }
    }

    pub(crate) fn winner(&self) -> Option<Side>
    where
        T: PartialEq,
    {
        self.winner_by(T::eq)
    }
}

impl<T: Ord + Clone> Versions<&[T]> {
    /// What either side has, but for what either side removed. Ours come first.
    pub(crate) fn union(self) -> Vec<T> {
        let sets = self.map(BTreeSet::from_iter);
        let stays = |item: &&T| {
            !sets.base.contains(item) || sets.ours.contains(item) && sets.theirs.contains(item)
        };
        let theirs = self.theirs.iter().filter(|item| !sets.ours.contains(item));
        self.ours.iter().chain(theirs).filter(stays).cloned().collect()
    }
}
