//! The expected shape of a YAML file, for the validator and for editors.

pub(super) mod definition;
pub(super) mod inventory;
pub(super) mod json_schema;
pub(super) mod validate;
