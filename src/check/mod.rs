//! Offline validation: every mistake in the repository's YAML, each with its place and its fix.

mod checker;
mod diagnostics;
mod environments;
mod repository;
mod rules;
mod shape;

pub(crate) use self::checker::{Checker, unless_not_text};
pub(crate) use self::diagnostics::{
    CheckResult, FileDiagnostics, Finding, START, Severity, suggestion,
};
pub(crate) use self::repository::check;
pub(crate) use self::rules::entries::{
    EntryNode, check_duplicates, check_entry, check_fields, check_misplaced, check_orphans,
    read_entries,
};
pub(crate) use self::rules::imports::check_imports;
pub(crate) use self::rules::leaks::{first_clear_value, may_hold_values, values_maps};
pub(crate) use self::rules::manifests::{Resources, check_manifests};
pub(crate) use self::rules::references::{check_references, items};
pub(crate) use self::rules::values::{CheckedValues, StoredData};
pub(crate) use self::rules::work_tree::check_work_tree;
pub(crate) use self::shape::definition::{
    Bounds, Field, Naming, Shape, TEXT, list, map, named, object, optional, required,
};
pub(crate) use self::shape::inventory::inventory;
pub(crate) use self::shape::json_schema::inventory_schema;
pub(crate) use self::shape::validate::{boolean, integer, validate};
