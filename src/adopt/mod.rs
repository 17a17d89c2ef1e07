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
mod phrase;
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
pub use phrase::{joined, listed, nearest};
pub use prune::prune;
pub use review::{EntryChange, Review, SecretChange, State};
pub use rollback::{Kept, Undo, restored_parts, undo};
pub use selector::{Pattern, Selector, SelectorError};
pub use slip::Slip;
pub use survey::{Coverage, Standing};
pub use team::{TeamError, admit, dismiss, key_group};
pub use verify::{Verdict, Writes, verify};
