//! A Secret as Kubernetes defines it.

pub(super) mod data;
pub(super) mod labels;
pub(super) mod manifest;
pub(super) mod names;
pub(super) mod owner;
pub(super) mod secret;
pub(super) mod secret_type;
