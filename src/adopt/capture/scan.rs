//! Where each live Secret stands on the way to adoption.

use std::collections::HashMap;

use serde::Serialize;

use super::skip_reason::{SkipReason, skip_reason};
use crate::adopt::diff::compare::compare;
use crate::adopt::phrase::joined;
use crate::model::{AdoptPolicy, Entries, ResourceKey, Secret, SecretData};
use crate::repo::Config;

/// The state of one live Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScanStatus {
    /// It is marked `adopt`, and agrees with the repository.
    Adopted,
    /// It has an entry, and differs from the repository.
    Drifted,
    /// It has an entry, and is not in the cluster.
    Missing,
    /// Terraform makes it.
    Declared,
    /// `capture` would take it.
    Adoptable,
    /// Something else looks after it.
    Owned,
    /// `capture` would refuse it.
    Blocked,
}

impl ScanStatus {
    /// The state of `secret`, and the reason for it. Without `stored`, no drift can be seen.
    pub fn of(
        secret: &Secret,
        entries: &Entries,
        stored: Option<&HashMap<ResourceKey, SecretData>>,
        config: &Config,
    ) -> (Self, Option<String>) {
        let Some(entry) = entries.of(&secret.reference) else {
            return match skip_reason(secret, None, config, false) {
                None => (Self::Adoptable, None),
                Some(SkipReason::Owned(owner)) if owner.policy == AdoptPolicy::Never => {
                    (Self::Owned, Some(owner.name))
                }
                Some(SkipReason::Owned(owner)) => {
                    (Self::Owned, Some(format!("{} ({})", owner.name, owner.evidence)))
                }
                Some(obstacle) => (Self::Blocked, Some(obstacle.to_string())),
            };
        };
        let comparison =
            stored.map(|stored| compare(entry, stored.get(&entry.key()), Some(secret)));
        match comparison.filter(|comparison| !comparison.differences.is_empty()) {
            Some(comparison) => (Self::Drifted, Some(joined(&comparison.differences))),
            None if entry.adopt => (Self::Adopted, None),
            None => (Self::Declared, None),
        }
    }

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Adopted => "adopted",
            Self::Drifted => "drifted",
            Self::Missing => "missing",
            Self::Declared => "declared",
            Self::Adoptable => "adoptable",
            Self::Owned => "owned",
            Self::Blocked => "blocked",
        }
    }
}

/// How much of what Terraform could manage it does. Owned and missing Secrets do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    /// Secrets with an entry.
    pub managed: usize,
    /// Those, and the adoptable and blocked ones.
    pub total: usize,
}

impl FromIterator<ScanStatus> for Coverage {
    fn from_iter<I: IntoIterator<Item = ScanStatus>>(statuses: I) -> Self {
        let counted = statuses
            .into_iter()
            .filter(|status| !matches!(status, ScanStatus::Owned | ScanStatus::Missing));
        counted.fold(Self::default(), |Self { managed, total }, status| Self {
            managed: managed
                + usize::from(!matches!(status, ScanStatus::Adoptable | ScanStatus::Blocked)),
            total: total + 1,
        })
    }
}
