//! Whether each live Secret is adopted, can be, or cannot be.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::adopt::{Capture, Drift, SkipReason, joined};
use crate::model::{Owner, Secret, SecretRef, Secrets};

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

/// One Secret's status, and the reason for it.
pub type Scanned = (ScanStatus, Option<String>);

/// The status of each live Secret, given the `drifts` of the declared ones.
pub fn scan(
    capture: &Capture<'_>,
    secrets: &Secrets,
    drifts: &HashMap<&SecretRef, &[Drift]>,
) -> BTreeMap<SecretRef, Scanned> {
    let stored = capture.stored;
    let status = |secret: &Secret, decision| match (stored.entries.of(&secret.reference), decision)
    {
        (Some(entry), _) => match drifts.get(&entry.secret) {
            Some(drifts) if !drifts.is_empty() => (ScanStatus::Drifted, Some(joined(*drifts))),
            _ if entry.adopt => (ScanStatus::Adopted, None),
            _ => (ScanStatus::Declared, None),
        },
        (None, Ok(_)) => (ScanStatus::Adoptable, None),
        (None, Err(SkipReason::NeverAdopted(owner))) => (ScanStatus::Owned, Some(owner.name)),
        (None, Err(SkipReason::Owned(Owner { name, evidence, .. }))) => {
            (ScanStatus::Owned, Some(format!("{name} ({evidence})")))
        }
        (None, Err(SkipReason::InUnit(address))) => {
            (ScanStatus::Owned, Some(format!("Terraform ({address})")))
        }
        (None, Err(reason @ SkipReason::MayBeInUnit)) => {
            (ScanStatus::Owned, Some(reason.to_string()))
        }
        (None, Err(reason)) => (ScanStatus::Blocked, Some(reason.to_string())),
    };
    let decisions = capture.decide(secrets).into_iter();
    decisions
        .map(|(secret, decision)| (secret.reference.clone(), status(secret, decision)))
        .collect()
}

impl ScanStatus {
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
