//! The module and the units that `sadopt init` writes.

pub(super) mod encryption;
pub(super) mod module;
pub(super) mod switch;

use std::path::{Component, Path, PathBuf};

use crate::model::quote;
use crate::terraform::{Runner, TERRAGRUNT_FILE};

/// The backend and provider that Terragrunt units include.
pub const TERRAGRUNT_ROOT: &str = include_str!("terragrunt-root.hcl");

/// A secrets unit that calls sadopt's module. Its paths are from the repository's root.
pub struct NewUnit<'a> {
    pub environment: &'a str,
    pub folder: &'a Path,
    pub module: &'a Path,
    pub inventory: &'a Path,
    /// The file that a Terragrunt unit includes.
    pub parent: &'a Path,
}

impl NewUnit<'_> {
    /// What the file of [`Self::render_call`] declares.
    pub const CALL_NAMES: [&'static str; 4] = [
        "module.sadopt",
        "var.sadopt_secret_values_file",
        "var.sadopt_docker_registry_username",
        "var.sadopt_docker_registry_password",
    ];

    /// The unit's one file, and its text.
    pub fn render(&self, runner: Runner) -> (PathBuf, String) {
        let (name, template) = match runner {
            Runner::Terraform => ("main.tf", include_str!("root.tf")),
            Runner::Terragrunt => (TERRAGRUNT_FILE, include_str!("terragrunt-unit.hcl")),
        };
        (self.folder.join(name), self.fill(template))
    }

    /// The file that adds sadopt's module to a root that exists, and its text.
    pub fn render_call(&self) -> (PathBuf, String) {
        (self.folder.join("sadopt_module.tf"), self.fill(include_str!("module-call.tf")))
    }

    fn fill(&self, template: &str) -> String {
        // The template's parts alternate between its own text and the name of a blank.
        let parts = template.split('@').map(|part| match part {
            "ENVIRONMENT" => within_quotes(self.environment),
            "MODULE" => self.way_to(self.module),
            "INVENTORY" => self.way_to(self.inventory),
            "PARENT" => self.way_to(self.parent),
            text => text.to_owned(),
        });
        parts.collect()
    }

    /// Terraform takes a path for a local one only if it starts with a dot.
    pub(super) fn way_to(&self, target: &Path) -> String {
        let depth = self.folder.components().filter(|part| *part != Component::CurDir).count();
        let up = if depth == 0 { "./".to_owned() } else { "../".repeat(depth) };
        within_quotes(&Path::new(&up).join(target).to_string_lossy())
    }
}

fn within_quotes(text: &str) -> String {
    let literal = quote(text);
    literal[1..literal.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text() {
        let unit = NewUnit {
            environment: "stage",
            folder: Path::new("./units/stage"),
            module: Path::new("modules/k8s-secret"),
            inventory: Path::new("a \"${b}\"@MODULE@.yaml"),
            parent: Path::new("root.hcl"),
        };
        for runner in [Runner::Terraform, Runner::Terragrunt] {
            let (_, text) = unit.render(runner);
            assert!(text.contains(r#"}/../../a \"$${b}\"@MODULE@.yaml""#), "{text}");
            crate::terraform::syntax::parse_hcl(&text).unwrap();
        }
    }
}
