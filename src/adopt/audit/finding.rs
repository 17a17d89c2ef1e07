//! One thing that needs attention. It names Secrets and keys, and never a value.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{FindingKind, SecretKeyName, SecretRef};
use crate::repo::RemovedReader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Something is broken now.
    Error,
    Warning,
    /// Worth knowing. It does not change the exit code.
    Info,
}

/// A Secret, or one key of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub secret: SecretRef,
    pub key: Option<SecretKeyName>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: FindingKind,
    /// A sentence, with any names in backticks.
    pub message: String,
    pub places: BTreeSet<Place>,
    pub fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<RemovedReader>,
}

impl Finding {
    pub fn new(
        kind: FindingKind,
        places: impl IntoIterator<Item = Place>,
        message: String,
        fix: String,
    ) -> Self {
        let severity = match kind {
            FindingKind::Expired | FindingKind::BrokenReference => Severity::Error,
            FindingKind::Expiring
            | FindingKind::SharedWithProduction
            | FindingKind::KnownToRemovedReader
            | FindingKind::OnlyInOneEnvironment => Severity::Warning,
            FindingKind::SharedWithinEnvironment => Severity::Info,
        };
        let places = places.into_iter().collect();
        Self { severity, kind, message, places, fix, expires: None, reader: None }
    }
}

pub fn most_urgent_first(findings: &mut [Finding]) {
    findings.sort_by(|a, b| {
        (a.severity, a.kind, a.expires, &a.places, &a.message)
            .cmp(&(b.severity, b.kind, b.expires, &b.places, &b.message))
    });
}

impl Place {
    pub fn new(secret: &SecretRef, key: Option<&SecretKeyName>) -> Self {
        Self { secret: secret.clone(), key: key.cloned() }
    }
}

/// As `get` and `set` take it: `proc/db password`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.secret)?;
        self.key.iter().try_for_each(|key| write!(f, " {key}"))
    }
}
