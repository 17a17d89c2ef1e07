//! Offline validation: every mistake in the repository's YAML, each with its place and its fix.

mod checker;
mod diagnostics;
mod environments;
mod repository;
mod rules;
mod shape;

pub(crate) use self::diagnostics::{CheckResult, Finding, Severity};
pub(crate) use self::repository::check;
pub(crate) use self::rules::manifests::Resources;
pub(crate) use self::shape::json_schema::inventory_schema;
