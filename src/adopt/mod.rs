//! The decisions: what to capture, what differs, and what to undo. Nothing here does I/O.

mod audit;
mod blocks;
mod capture;
mod conflict_choices;
mod credentials;
mod desired;
mod diff;
mod edit;
mod environment;
mod gate;
mod log;
mod operation;
mod phrase;
mod plain_text;
mod prepare;
mod recipients;
mod resource_keys;
mod rollback;
mod selector;

pub(crate) use self::audit::accept::{Acceptances, Accepted};
pub(crate) use self::audit::against::ComparedEnvironment;
pub(crate) use self::audit::expiry::{expiring, keystores};
pub(crate) use self::audit::finding::{Finding, Severity, most_urgent_first};
pub(crate) use self::audit::readers::known_to_removed_readers;
pub(crate) use self::audit::references::broken_references;
pub(crate) use self::audit::sharing::{shared_with, shared_within};
pub(crate) use self::audit::values::{AuditedValue, audited_values};
pub(crate) use self::blocks::after_merge::keep_lost_addresses;
pub(crate) use self::blocks::follow_edits::{
    BlocksError, StateAddresses, blocks_after, blocks_after_migration,
};
pub(crate) use self::blocks::prune::prune;
pub(crate) use self::capture::annotations::{annotations_to_encrypt, free_text_annotations};
pub(crate) use self::capture::effect::CaptureEffect;
pub(crate) use self::capture::entry::{CaptureWarning, declare};
pub(crate) use self::capture::key_chooser::KeyChooser;
pub(crate) use self::capture::pending::{changes_to_settle, pending_changes, take_keys};
pub(crate) use self::capture::plan::{Capture, CapturePlan};
pub(crate) use self::capture::scan::{Coverage, ScanStatus, scan};
pub(crate) use self::capture::skip_reason::{SkipReason, check_secret};
pub(crate) use self::conflict_choices::{Conflict, ConflictChoices};
pub(crate) use self::credentials::recognise::{
    credentials_in, is_common, is_credential, is_word, names_password,
};
pub(crate) use self::credentials::within_text::{Encoding, may_hold, passwords_in};
pub(crate) use self::desired::{DataSource, DesiredData};
pub(crate) use self::diff::applied::as_applied;
pub(crate) use self::diff::compare::{Basis, Comparison, Difference, compare};
pub(crate) use self::diff::drift::{Drift, NextStep, capture_only};
pub(crate) use self::diff::mismatch::MismatchCause;
pub(crate) use self::diff::review::{EntryChange, RepoVersion, Review, ReviewedSecret};
pub(crate) use self::diff::side::{Side, side_by_history, side_of_key};
pub(crate) use self::edit::create::{Creation, InCluster, Template};
pub(crate) use self::edit::everywhere::{Form, Holder, Obstacle, Rotation};
pub(crate) use self::edit::release::release;
pub(crate) use self::edit::rename::rename;
pub(crate) use self::edit::set::{SetEffect, set, unset};
pub(crate) use self::environment::{
    check_backup, check_dump, check_dump_not_foreign, check_plan, check_state, evident_environment,
};
pub(crate) use self::gate::computed::hazards_of_computed;
pub(crate) use self::gate::declared::{against_stored, ignored_fields};
pub(crate) use self::gate::emptied::{EmptiedKeys, emptied_keys, plan_emptied_keys};
pub(crate) use self::gate::hazard::Hazard;
pub use self::gate::judge::{Gate, Scope};
pub(crate) use self::gate::key_pair::{check_key_pair, mismatched_key};
pub(crate) use self::gate::live_change::Update;
pub(crate) use self::gate::objects::judge_object;
pub(crate) use self::gate::reach::{LiveVersions, Reach, is_as_planned, needed_namespaces};
pub(crate) use self::gate::verdict::{Verdict, mark_allowed};
pub(crate) use self::gate::write_only::{
    hazards_of_write_only, reveal_write_only, still_in_state, write_only_data,
};
pub(crate) use self::gate::writes::{Writes, needs_live};
pub(crate) use self::log::{LogRecord, changes_by_secret};
pub(crate) use self::operation::Operation;
pub(crate) use self::phrase::{counted, joined, listed, nearest};
pub(crate) use self::plain_text::{ExpectsPlainText, require_decoding};
pub(crate) use self::prepare::predict::predict_plan;
pub(crate) use self::prepare::random::{store_random_keys, undrawn_keys};
pub(crate) use self::prepare::state_edits::{
    PrepareError, UnitVersions, has_import_block, may_need_state_edits,
};
pub(crate) use self::prepare::targets::targets;
pub(crate) use self::prepare::unchanged::{is_refreshed, plan_without_changes};
pub(crate) use self::recipients::{add_recipients, key_group, remove_recipients};
pub(crate) use self::resource_keys::{KeyError, find_entry, require_free_key};
pub(crate) use self::rollback::plan::{Edits, Rollback, RollbackPlan, restored_parts};
pub(crate) use self::rollback::repository::{Applied, KeepReason, Undo, forces_replacement};
pub(crate) use self::rollback::revision::edits_since;
pub(crate) use self::rollback::scope::{NotUndone, beyond_command, selected_in_backup};
pub use self::selector::Pattern;
pub(crate) use self::selector::Selector;
