//! The recipients of a file, in sops's key groups.

use std::collections::BTreeSet;

use super::Recipient;
use crate::sops::Error;
use crate::yaml::Node;

/// Who may read a file: one recipient from each of `threshold` groups. Most files have one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyGroups {
    pub groups: Vec<Vec<Recipient>>,
    /// sops's `shamir_threshold`.
    pub threshold: usize,
}

impl KeyGroups {
    pub(crate) fn recipients(&self) -> Vec<&Recipient> {
        let mut seen = BTreeSet::new();
        self.groups.iter().flatten().filter(|&recipient| seen.insert(recipient)).collect()
    }

    /// Every recipient, with the place of its group.
    pub(crate) fn members(&self) -> impl Iterator<Item = (usize, &Recipient)> {
        let groups = self.groups.iter().enumerate();
        groups.flat_map(|(place, group)| group.iter().map(move |recipient| (place, recipient)))
    }

    /// Whether the group at this place has a recipient of this name.
    pub(crate) fn has(&self, group: usize, recipient: &Recipient) -> bool {
        self.groups
            .get(group)
            .is_some_and(|group| group.iter().any(|known| known.is_named_like(recipient)))
    }

    /// The recipient of this name, with all that the groups say of it.
    pub(crate) fn find(&self, recipient: &Recipient) -> Option<&Recipient> {
        self.groups.iter().flatten().find(|known| known.is_named_like(recipient))
    }

    /// The recipients that are in none of the groups of `other`.
    pub fn missing_from(&self, other: &Self) -> Vec<&Recipient> {
        self.recipients().into_iter().filter(|recipient| other.find(recipient).is_none()).collect()
    }

    /// Whether both have the same recipients in the same groups, in whatever order within them.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_within(other) && other.is_within(self)
    }

    pub(in crate::sops) fn has_shape_of(&self, other: &Self) -> bool {
        (self.groups.len(), self.threshold) == (other.groups.len(), other.threshold)
    }

    /// Whether `wider` has the same groups, each with at least these recipients.
    pub(in crate::sops) fn is_within(&self, wider: &Self) -> bool {
        self.has_shape_of(wider)
            && self.members().all(|(group, recipient)| {
                wider.groups[group].iter().any(|known| known.is_same_key(recipient))
            })
    }

    /// The `shamir_threshold` in `map`. Without one, it takes all groups.
    pub(in crate::sops) fn read_threshold(map: Node<'_>, groups: usize) -> Result<usize, Error> {
        let Some(node) = map.get("shamir_threshold").filter(|node| groups > 1 && !node.is_null())
        else {
            return Ok(groups);
        };
        match node.as_str().map(str::parse) {
            Some(Ok(0)) => Ok(groups),
            Some(Ok(threshold)) if (2..=groups).contains(&threshold) => Ok(threshold),
            _ => Err(Error::malformed(
                node,
                "shamir_threshold is not between 2 and the number of key groups",
            )),
        }
    }
}
