//! Reading the repository's files, and changing several of them as one.

pub(super) mod earlier_files;
pub(super) mod journal;
pub(super) mod repo_file;
pub(super) mod root;
pub(super) mod transaction;
pub(super) mod yaml_file;
