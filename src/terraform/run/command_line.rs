//! What a user's command line tells Terraform or Terragrunt to do.

use std::ffi::OsString;
use std::path::PathBuf;

/// Whether Terragrunt is told to run all the units below its working folder.
pub fn runs_every_unit(arguments: &[OsString]) -> bool {
    ["--all", "-all", "run-all", "--graph"].iter().any(|word| arguments.contains(&word.into()))
}

/// The folder that Terraform or Terragrunt is told to work in.
pub fn working_folder(arguments: &[OsString]) -> Option<PathBuf> {
    const OPTIONS: [&str; 3] = ["chdir", "working-dir", "terragrunt-working-dir"];
    arguments.iter().enumerate().find_map(|(index, argument)| {
        let option = argument.to_str()?.strip_prefix('-')?.trim_start_matches('-');
        match option.split_once('=') {
            Some((option, value)) if OPTIONS.contains(&option) => Some(value.into()),
            None if OPTIONS.contains(&option) => arguments.get(index + 1).map(PathBuf::from),
            _ => None,
        }
    })
}
