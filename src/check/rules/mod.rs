//! The rules that a shape cannot express.

pub(super) mod entries;
pub(super) mod imports;
pub(super) mod leaks;
pub(super) mod manifests;
pub(super) mod references;
pub(super) mod values;
pub(super) mod work_tree;
