//! The decisions: what to capture, what differs, and what to undo. Nothing here does I/O.

mod blocks;
mod capture;
mod conflict_choices;
mod diff;
mod edit;
mod gate;
mod identity;
mod phrase;
mod recipients;
mod rollback;
mod selector;

pub(crate) use self::blocks::prune::{is_plan_of, prune};
pub(crate) use self::capture::entry::CaptureWarning;
pub(crate) use self::capture::plan::{Capture, CaptureEffect, CaptureError, CapturePlan};
pub(crate) use self::capture::scan::{Coverage, ScanStatus};
pub(crate) use self::conflict_choices::{ChoiceError, Conflict, ConflictChoices};
pub(crate) use self::diff::compare::{Basis, Comparison, Difference, Expected, compare};
pub(crate) use self::diff::review::{EntryChange, RepoVersion, Review, ReviewedSecret};
pub(crate) use self::edit::rename::{declared, release, rename};
pub(crate) use self::edit::set::{Assignment, Slot};
pub(crate) use self::gate::hazard::Hazard;
pub use self::gate::verify::Verifier;
pub(crate) use self::gate::verify::{Verdict, unsettled};
pub(crate) use self::gate::writes::Writes;
pub(crate) use self::identity::{ObservedCluster, check_dump};
pub(crate) use self::phrase::{joined, listed, nearest};
pub(crate) use self::recipients::{add_recipients, key_group, remove_recipients};
pub(crate) use self::rollback::repository::{Applied, Undo, restored_parts, undo};
pub use self::selector::Pattern;
pub(crate) use self::selector::Selector;
