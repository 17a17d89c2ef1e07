//! What a rollback undoes.

pub(super) mod plan;
pub(super) mod repository;
pub(super) mod revision;
pub(super) mod scope;
