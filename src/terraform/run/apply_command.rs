//! Takes a user's `apply` or `destroy` apart, so that its plan can be judged before it is applied.

use std::ffi::OsString;

use crate::terraform::CommandLine;

/// The options that a saved plan has fixed, and that its apply refuses.
const FOR_PLAN: [&str; 9] = [
    "destroy",
    "exclude",
    "exclude-file",
    "refresh",
    "replace",
    "target",
    "target-file",
    "var",
    "var-file",
];
const FOR_APPLY: [&str; 3] = ["auto-approve", "backup", "state-out"];
const FOR_BOTH: [&str; 8] = [
    "compact-warnings",
    "input",
    "json",
    "lock",
    "lock-timeout",
    "no-color",
    "parallelism",
    "state",
];
/// The options whose value may be the next word, Terragrunt's included.
const WITH_VALUE: [&str; 23] = [
    "auth-provider-cmd",
    "backup",
    "config",
    "download-dir",
    "exclude",
    "exclude-file",
    "feature",
    "iam-assume-role",
    "lock-timeout",
    "log-format",
    "log-level",
    "parallelism",
    "replace",
    "source",
    "source-map",
    "state",
    "state-out",
    "target",
    "target-file",
    "tf-path",
    "var",
    "var-file",
    "working-dir",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ApplyCommand {
    /// The words before the subcommand, such as `-chdir=DIR` or `run --`.
    pub leading: Vec<OsString>,
    /// Terragrunt's own options, which every subcommand needs.
    pub for_all: Vec<OsString>,
    pub for_plan: Vec<OsString>,
    pub for_apply: Vec<OsString>,
    pub plan_file: Option<OsString>,
    pub is_approved: bool,
    /// Whether it leaves out some resources.
    pub is_narrowed: bool,
}

impl ApplyCommand {
    /// `None` unless this applies or destroys one unit.
    pub fn recognise(line: CommandLine<'_>) -> Option<Self> {
        if !["terraform", "tofu", "terragrunt"].iter().any(|tool| line.runs(tool))
            || line.runs_many_units()
        {
            return None;
        }
        let mut words = Words(line.arguments);
        let mut command = Self::default();
        let subcommand = loop {
            match words.next()? {
                (None, [word]) if word == "apply" || word == "destroy" => break word.to_str()?,
                (None, [word]) if word != "run" => return None,
                (_, words) => command.leading.extend_from_slice(words),
            }
        };
        if subcommand == "destroy" {
            command.for_plan.push("-destroy".into());
        }
        let more = (line.variable)(&format!("TF_CLI_ARGS_{subcommand}")).unwrap_or_default();
        let more = shlex::split(more.to_str()?)?.into_iter().map(OsString::from);
        let rest = Vec::from_iter(more.chain(words.0.iter().cloned()));
        for (option, words) in Words(&rest) {
            match option {
                Some("h" | "help" | "refresh-only") => return None,
                Some(option) => command.add_option(option, words),
                None if command.plan_file.is_some() => return None,
                None => command.plan_file = words.first().cloned(),
            }
        }
        // The user's Terraform decides which of these it takes beside a saved plan.
        if command.plan_file.is_some() {
            command.for_apply = [command.options_only_for_plan(), command.for_apply].concat();
        }
        Some(command)
    }

    fn options_only_for_plan(&self) -> Vec<OsString> {
        let options = Words(&self.for_plan)
            .filter(|(option, _)| option.is_some_and(|option| FOR_PLAN.contains(&option)));
        options.flat_map(|(_, words)| words.to_vec()).collect()
    }

    /// The name and value of each `-var`.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        Words(&self.for_plan).filter_map(|found| match found {
            (Some("var"), [joined]) => joined.to_str()?.split_once('=')?.1.split_once('='),
            (Some("var"), [_, assignment]) => assignment.to_str()?.split_once('='),
            _ => None,
        })
    }

    fn add_option(&mut self, option: &str, words: &[OsString]) {
        let word = words[0].to_string_lossy();
        self.is_approved |= option == "auto-approve" && !word.ends_with("=false");
        self.is_narrowed |= option.starts_with("target") || option.starts_with("exclude");
        if FOR_PLAN.contains(&option) {
            self.for_plan.extend_from_slice(words);
        } else if FOR_APPLY.contains(&option) {
            self.for_apply.extend_from_slice(words);
        } else if FOR_BOTH.contains(&option) || !word.starts_with("--") {
            self.for_plan.extend_from_slice(words);
            self.for_apply.extend_from_slice(words);
        } else {
            self.for_all.extend_from_slice(words);
        }
    }
}

/// Gives each option's name with its one or two words, and each other word without a name.
struct Words<'a>(&'a [OsString]);

impl<'a> Iterator for Words<'a> {
    type Item = (Option<&'a str>, &'a [OsString]);

    fn next(&mut self) -> Option<Self::Item> {
        let option = self.0.first()?.to_str().and_then(|word| word.strip_prefix('-'));
        let option =
            option.map(|option| option.trim_start_matches('-').trim_start_matches("terragrunt-"));
        let count = if option.is_some_and(|option| WITH_VALUE.contains(&option)) { 2 } else { 1 };
        let (words, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        Some((option.and_then(|option| option.split('=').next()), words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    fn recognise(line: &str, from_environment: &str) -> Option<ApplyCommand> {
        let line = words(line);
        let variable =
            &|name: &str| name.starts_with("TF_CLI_ARGS_").then(|| from_environment.into());
        ApplyCommand::recognise(CommandLine { program: &line[0], arguments: &line[1..], variable })
    }

    #[test]
    fn each_option_goes_to_the_step_that_takes_it() {
        let line =
            "/bin/terragrunt run --working-dir apply -- destroy -var a=b -lock=false --source x";
        let expected = ApplyCommand {
            leading: words("run --working-dir apply --"),
            for_all: words("--source x"),
            for_plan: words("-destroy -target=t -var a=b -lock=false"),
            for_apply: words("--auto-approve -lock=false"),
            plan_file: None,
            is_approved: true,
            is_narrowed: true,
        };
        assert_eq!(Vec::from_iter(expected.variables()), [("a", "b")]);
        assert_eq!(recognise(line, "--auto-approve -target=t"), Some(expected));
        let saved = recognise("tofu -chdir=x apply -parallelism 2 my.plan", "").unwrap();
        assert_eq!((saved.plan_file, saved.is_approved), (Some("my.plan".into()), false));
    }

    #[test]
    fn other_commands_are_left_alone() {
        for line in [
            "kubectl apply",
            "terraform workspace select apply",
            "terraform apply -refresh-only",
            "terraform apply -help",
            "terragrunt run --all apply",
            "terraform",
        ] {
            assert_eq!(recognise(line, ""), None, "{line}");
        }
    }
}
