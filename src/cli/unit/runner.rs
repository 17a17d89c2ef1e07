//! The program that runs a unit, and the command line for it.

use crate::cli::{Invocation, shell_command};
use crate::model::EnvName;
use crate::repo::{Repository, Root};
use crate::terraform::{Runner, Unit};

/// The command that applies `env`, as the user would type it.
pub fn apply_command(repository: &Repository, env: &EnvName) -> String {
    if repository.bindings.len() > 1 {
        format!("sadopt apply -e {env}")
    } else {
        "sadopt apply".to_owned()
    }
}

/// The command that runs Terraform with `arguments` in an environment's unit.
pub fn terraform_command(
    cx: &Invocation<'_>,
    root: &Root,
    env: &EnvName,
    unit: &Unit,
    arguments: &[&str],
) -> String {
    let folder = cx.shown(root, &unit.folder).display().to_string();
    let folder = shell_command([if folder.is_empty() { "." } else { &folder }]);
    let option = match unit.runner {
        Runner::Terraform => "-chdir",
        Runner::Terragrunt => "--working-dir",
    };
    let start =
        shell_command(["sadopt", "exec", "-e", env.as_str(), "--", program_of(unit.runner)]);
    format!("{start} {option}={folder} {}", shell_command(arguments.iter().copied()))
}

/// The program that runs a unit. It is `tofu` where that is installed and `terraform` is not.
pub fn program_of(runner: Runner) -> &'static str {
    match runner {
        Runner::Terragrunt => "terragrunt",
        Runner::Terraform if !is_on_path("terraform") && is_on_path("tofu") => "tofu",
        Runner::Terraform => "terraform",
    }
}

pub fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
