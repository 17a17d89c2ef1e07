//! sadopt beside the real tools: the API server, sops, Terraform and shells.

mod cluster;
mod module;
mod shell;
mod sops;
