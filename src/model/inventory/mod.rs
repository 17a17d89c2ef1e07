//! What the inventory declares.

pub(super) mod entries;
pub(super) mod entry;
pub(super) mod env_name;
pub(super) mod resource_key;
pub(super) mod source_type;
