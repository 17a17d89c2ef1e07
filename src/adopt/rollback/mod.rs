//! What a rollback undoes.

pub(super) mod repository;
