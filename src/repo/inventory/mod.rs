//! The inventory: the file of declarations that people edit.

pub(super) mod entry_yaml;
pub(super) mod file;
pub(super) mod password_source;
