//! What a rollback undoes.

pub(super) mod plan;
pub(super) mod repository;
