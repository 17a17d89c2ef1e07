//! Chooses the program that runs a unit.

use std::env;
use std::path::{Path, PathBuf};

use crate::cli::Invocation;
use crate::terraform::{Engine, Runner, Unit};

/// The engine that runs `unit`: the one that the user names, or that its files are for, or else
/// the one that is installed. Of two, Terragrunt takes OpenTofu.
pub fn engine_of(cx: &Invocation<'_>, unit: &Unit) -> Engine {
    let is_terragrunt = unit.runner == Runner::Terragrunt;
    match (named_engine(cx, unit), unit.engine) {
        (Some(program), _) => Engine::of_program(&program),
        (None, Some(engine)) if !is_terragrunt && is_on_path(engine.program()) => engine,
        (None, Some(Engine::OpenTofu)) => Engine::OpenTofu,
        _ if is_on_path("tofu") && (is_terragrunt || !is_on_path("terraform")) => Engine::OpenTofu,
        _ => Engine::Terraform,
    }
}

/// The terraform or tofu that the user has named for `unit`.
fn named_engine(cx: &Invocation<'_>, unit: &Unit) -> Option<PathBuf> {
    let for_terragrunt = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"].into_iter().find_map(env::var_os);
    let for_terragrunt =
        for_terragrunt.filter(|_| unit.runner == Runner::Terragrunt).map(PathBuf::from);
    cx.global.tf_path().map(|program| from_any_folder(cx, program)).or(for_terragrunt)
}

/// The terraform or tofu that runs `unit`, alone or beneath Terragrunt.
pub fn engine_program(cx: &Invocation<'_>, unit: &Unit) -> PathBuf {
    named_engine(cx, unit).unwrap_or_else(|| engine_of(cx, unit).program().into())
}

/// The program that is started in the folder of `unit`.
pub fn program_of(cx: &Invocation<'_>, unit: &Unit) -> PathBuf {
    match unit.runner {
        Runner::Terragrunt => "terragrunt".into(),
        Runner::Terraform => engine_program(cx, unit),
    }
}

/// A relative path is meant from the working folder, not from the unit.
pub fn from_any_folder(cx: &Invocation<'_>, program: &Path) -> PathBuf {
    if program.components().count() > 1 { cx.folder.join(program) } else { program.into() }
}

pub fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
