//! Which live Secrets can be adopted, and what adopting them stores.

pub(super) mod annotations;
pub(super) mod effect;
pub(super) mod entry;
pub(super) mod key_chooser;
pub(super) mod pending;
pub(super) mod plan;
pub(super) mod scan;
pub(super) mod skip_reason;
