//! Reading YAML with spans, and splicing it. Knows nothing of sops.
//!
//! A [`Document`] owns its text and an index of where every node is. [`Document::apply`] makes a
//! new text in which only the edited nodes differ.

mod anchors;
mod document;
mod edit;
mod error;
mod lines;
mod merge;
mod node;
mod parse;
mod path;
mod render;
mod scalar;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub use document::Document;
pub use edit::Edit;
pub(crate) use edit::{Replacement, SpliceOptions};
pub(crate) use error::{Error, Position};
pub(crate) use merge::ConflictResolver;
pub use merge::{Policy, Side, Versions, merge};
pub use node::Node;
pub(crate) use parse::conflict_marker;
pub use path::Path;
pub(crate) use path::{PathTree, Segment};
pub(crate) use render::ValueRef;
pub(crate) use scalar::{Scalar, misread_as, terraform_boolean};
pub(crate) use table::Style;
pub use value::Value;

use crate::text::MAX_BYTES;

/// The most keys, values and collections in one text.
pub(crate) const MAX_NODES: usize = 10_000_000;
/// The deepest nesting, counted through aliases.
pub(crate) const MAX_DEPTH: usize = 100;
/// The most that all aliases together may add to a text when they are expanded.
pub(crate) const MAX_ALIAS_BYTES: usize = 64 << 20;
