//! Brings hand-made Kubernetes Secrets under Terraform and sops.
//!
//! Imports point one way: `cli`, `check`, `adopt`, `repo`, `terraform`, `cluster`, `sops`, `yaml`,
//! `sensitive`. A module uses only those after it.

pub mod cluster;
pub mod sensitive;
pub mod sops;
pub mod yaml;
