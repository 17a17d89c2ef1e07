//! What a user's command line tells Terraform or Terragrunt to do.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A program, its arguments, and a way to read the variables that it will see.
#[derive(Clone, Copy)]
pub struct CommandLine<'a> {
    pub program: &'a OsStr,
    pub arguments: &'a [OsString],
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
}

impl CommandLine<'_> {
    /// Whether the program's name begins with `tool`, as `terraform-1.5` does.
    pub fn runs(&self, tool: &str) -> bool {
        Path::new(self.program)
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(tool))
    }

    /// Whether Terragrunt is told to look for units below its working folder.
    pub fn runs_many_units(&self) -> bool {
        let words = self.arguments.iter().filter_map(|word| word.to_str()?.split('=').next());
        let has = |known: &[&str]| words.clone().any(|word| known.contains(&word));
        // Other programs have these words too, with other meanings.
        let short =
            ["-a", "-graph", "stack", "--filter", "-filter", "--filter-affected", "--filters-file"];
        let variables =
            ["TG_ALL", "TG_GRAPH", "TG_FILTER", "TG_FILTER_AFFECTED", "TG_FILTERS_FILE"];
        let is_set = |name: &&str| {
            (self.variable)(name)
                .is_some_and(|value| !["", "false", "0"].iter().any(|off| value == *off))
        };
        has(&["--all", "-all", "run-all", "--graph"])
            || (self.runs("terragrunt") && (has(&short) || variables.iter().any(is_set)))
    }

    /// The folder that Terraform or Terragrunt is told to work in.
    pub fn working_folder(&self) -> PathBuf {
        let of_terragrunt = |options, variable| {
            let from_variable = || (self.variable)(variable).map(PathBuf::from);
            self.option(options).or_else(from_variable).filter(|_| self.runs("terragrunt"))
        };
        let folder = self
            .option(&["chdir", "working-dir", "terragrunt-working-dir"])
            .or_else(|| of_terragrunt(&[], "TG_WORKING_DIR"));
        let config =
            of_terragrunt(&["config", "terragrunt-config"], "TG_CONFIG").unwrap_or_default();
        folder.unwrap_or_default().join(config.parent().unwrap_or(&config))
    }

    fn option(&self, names: &[&str]) -> Option<PathBuf> {
        self.arguments.iter().enumerate().find_map(|(index, argument)| {
            let option = argument.to_str()?.strip_prefix('-')?.trim_start_matches('-');
            match option.split_once('=') {
                Some((option, value)) if names.contains(&option) => Some(value.into()),
                None if names.contains(&option) => self.arguments.get(index + 1).map(PathBuf::from),
                _ => None,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, set: (&str, &str)) -> (bool, PathBuf) {
        let words = Vec::from_iter(line.split(' ').map(OsString::from));
        let variable = &|name: &str| (name == set.0).then(|| set.1.into());
        let line = CommandLine { program: &words[0], arguments: &words[1..], variable };
        (line.runs_many_units(), line.working_folder())
    }

    #[test]
    fn every_way_of_choosing_units_is_seen() {
        for line in ["run -a plan", "plan --all=true", "stack run plan", "run --filter=x plan"] {
            assert!(read(&format!("terragrunt {line}"), ("", "")).0, "{line}");
        }
        assert!(
            read("terragrunt plan", ("TG_ALL", "true")).0 && !read("ls -a", ("TG_ALL", "true")).0
        );
        assert_eq!(
            read("terragrunt plan --config b/t.hcl", ("TG_WORKING_DIR", "a")).1,
            Path::new("a/b")
        );
    }
}
