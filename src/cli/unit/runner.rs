//! The program that runs a unit, and the command line for it.

use std::path::Path;

use crate::cli::invocation::Invocation;
use crate::cli::output::text::shell_command;
use crate::model::EnvName;
use crate::repo::Repository;
use crate::terraform::{Runner, Unit};

impl Invocation<'_> {
    /// The commands that make a plan of an environment's unit, one to a line.
    pub fn plan_commands(&self, repository: &Repository, env: &EnvName, unit: &Unit) -> String {
        // Terragrunt runs `init` by itself.
        let is_new = unit.runner == Runner::Terraform
            && !repository.root.path().join(&unit.folder).join(".terraform").exists();
        let steps = is_new.then_some("init").into_iter().chain(["plan"]);
        Vec::from_iter(steps.map(|step| self.terraform_command(repository, env, unit, &[step])))
            .join("\n")
    }

    /// The command that runs Terraform with `arguments` in an environment's unit.
    pub fn terraform_command(
        &self,
        repository: &Repository,
        env: &EnvName,
        unit: &Unit,
        arguments: &[&str],
    ) -> String {
        let folder = Path::new(".").join(self.shown(&repository.root, &unit.folder));
        let folder =
            folder.strip_prefix(".").ok().filter(|path| *path != Path::new("")).unwrap_or(&folder);
        let place = match unit.runner {
            Runner::Terraform => format!("-chdir={}", folder.display()),
            Runner::Terragrunt => format!("--working-dir={}", folder.display()),
        };
        let start = ["sadopt", "exec", "-e", env.as_str(), "--", program_of(unit.runner), &place];
        shell_command(start.into_iter().chain(arguments.iter().copied()))
    }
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
