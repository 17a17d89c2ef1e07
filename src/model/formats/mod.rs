//! The formats of values, and of the files that values come from.

pub(super) mod certificate;
pub(super) mod docker_config;
pub(super) mod env_file;
#[cfg(test)]
pub(crate) mod examples;
pub(super) mod jwt;
