//! The decisions: what to capture, what differs, and what to undo. Nothing here does I/O.

mod assign;
mod capture;
mod choices;
mod compare;
mod declare;
mod hazard;
mod identity;
mod keys;
mod obstacle;
mod prune;
mod review;
mod rollback;
mod selector;
mod slip;
mod survey;
mod team;
mod verify;

pub use assign::{AssignError, Assignment, Slot};
pub use capture::{Capture, CaptureError, CapturePlan, Effect};
pub use choices::{ChoiceError, Choices};
pub use compare::{Basis, Comparison, Difference, Expected, compare};
pub use declare::Caution;
pub use hazard::Hazard;
pub use identity::{IdentityError, Sighting};
pub use keys::{KeyError, declared, release, rename};
pub use obstacle::{Obstacle, obstacle_to};
pub use prune::prune;
pub use review::{EntryChange, Review, SecretChange, State};
pub use rollback::{Kept, Undo, restored_parts, undo};
pub use selector::{Pattern, Selector, SelectorError};
pub use slip::Slip;
pub use survey::{Coverage, Standing};
pub use team::{TeamError, admit, dismiss, key_group};
pub use verify::{Verdict, Writes, verify};

/// Names in backticks, separated by commas. A long list ends in a count.
pub fn listed<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(SHOWN)
        .map(|name| format!("`{name}`"))
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Several findings as one sentence.
pub fn joined<T: std::fmt::Display>(findings: impl IntoIterator<Item = T>) -> String {
    let findings: Vec<_> = findings
        .into_iter()
        .map(|finding| finding.to_string())
        .collect();
    findings.join("; ")
}
