//! Running Terraform, OpenTofu and Terragrunt.

pub(super) mod apply_command;
pub(super) mod command_line;
pub(super) mod output;
pub(super) mod private_file;
pub(super) mod process;
