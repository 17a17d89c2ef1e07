//! What the gate says of one change, and how `--allow` accepts a hazard.

use std::collections::BTreeSet;

use miette::Diagnostic;

use crate::adopt::{Hazard, Pattern, Writes};
use crate::model::SecretRef;
use crate::terraform::{Instance, ResourceChange};

#[derive(Debug, Default)]
pub struct Verdict<'a> {
    /// `None` for a declared Secret that the plan lacks.
    pub change: Option<&'a ResourceChange>,
    /// `None` if its name is computed, or the resource holds several Secrets.
    pub secret: Option<&'a SecretRef>,
    /// The Secrets in the namespace or the Helm release that it changes.
    pub held: Vec<SecretRef>,
    pub writes: Writes,

    /// Why not to apply.
    pub hazards: Vec<Hazard>,
    /// Whether it writes data that the repository does not store, and the gate so cannot check.
    pub is_computed: bool,
    /// Whether the Secret is, or was, one of the inventory.
    pub is_entry: bool,
    /// Whether it creates a Secret again that was deleted.
    pub is_restore: bool,
    /// Whether `--allow` names it.
    pub is_allowed: bool,
}

/// An `--allow` without a glob that would accept the harm to several Secrets at once.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("--allow {0} fits several Secrets")]
#[diagnostic(help("give namespace/name, the address, or a glob"))]
pub struct AmbiguousAllow(String);

impl Verdict<'_> {
    /// The Secrets that the apply would overwrite or delete.
    pub fn affected_secrets(&self) -> Vec<&SecretRef> {
        let is_written = self.change.is_some_and(|change| change.action.reaches_cluster());
        self.secret.filter(|_| is_written).into_iter().chain(&self.held).collect()
    }

    fn is_named(&self, name: &str, pattern: Option<&Pattern>) -> bool {
        let has_address = self.change.is_some_and(|ResourceChange { address, .. }| {
            address == name
                || Instance::parse(address).is_some_and(|instance| instance.key.as_str() == name)
        });
        has_address
            || self.secret.zip(pattern).is_some_and(|(secret, pattern)| pattern.matches(secret))
    }
}

/// Marks the verdicts that `--allow name` means. `false` if none has a hazard that it can accept.
pub fn mark_allowed(verdicts: &mut [Verdict<'_>], name: &str) -> Result<bool, AmbiguousAllow> {
    let pattern = name.parse::<Pattern>().ok();
    let mut meant = BTreeSet::new();
    for verdict in verdicts {
        if verdict.hazards.iter().any(Hazard::can_be_allowed)
            && verdict.is_named(name, pattern.as_ref())
        {
            verdict.is_allowed = true;
            meant.insert(verdict.secret);
        }
    }
    if meant.len() > 1 && !pattern.is_some_and(|pattern| pattern.is_glob()) {
        return Err(AmbiguousAllow(name.to_owned()));
    }
    Ok(!meant.is_empty())
}
