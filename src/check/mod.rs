//! Offline validation: every mistake in the repository's YAML, each with its place and its fix.

mod environments;
mod finding;
mod imports;
mod inventory_shape;
mod leaks;
mod manifests;
mod references;
mod repository;
mod schema;
mod secrets;
mod shape;
mod validate;
mod values;
mod work_tree;

pub use finding::{Finding, Severity};
pub use manifests::Resources;
pub use repository::{Outcome, check};
pub use schema::inventory_schema;
