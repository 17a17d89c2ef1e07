//! What sadopt asks of git, and how git merges sadopt's files.

pub(super) mod branches;
pub(super) mod command;
pub(super) mod history;
pub(super) mod merge;
pub(super) mod objects;
pub(super) mod patterns;
pub(super) mod work_tree;
