//! Reading YAML with spans, and splicing it. Knows nothing of sops.
//!
//! A [`Document`] owns its text and an index of where every node is. [`Document::apply`] makes a
//! new text in which only the edited nodes differ.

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
mod splice;
#[cfg(test)]
mod tests;
mod value;
mod verify_edit;

pub use document::Document;
pub use edit::{Edit, Extras};
pub use error::{Error, Position};

pub use merge::{ConflictResolver, Policy, Side, Versions, merge};
pub use node::{Node, Style};
pub use parse::conflict_marker;
pub use path::{Path, PathTree, Step};
pub use render::Draft;
pub use scalar::{Scalar, misread_as, terraform_boolean};
pub use value::Value;

use crate::text::MAX_BYTES;

/// The most keys, values and collections in one text.
pub const MAX_NODES: usize = 10_000_000;
/// The deepest nesting, counted through aliases.
pub const MAX_DEPTH: usize = 100;
/// The most that all aliases together may add to a text when they are expanded.
pub const MAX_ALIAS_BYTES: usize = 64 << 20;
