//! Lists the commands by task in `sadopt --help`.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Adopt Secrets", &["capture", "apply", "diff", "rollback"]),
    ("Look before you act", &["scan", "plan", "verify", "check", "audit", "log"]),
    ("Change what is stored", &["create", "get", "set", "unset", "mv", "release"]),
    ("Work with Terraform by hand", &["exec", "decrypt", "imports", "backup"]),
    ("Set up", &["init", "keys", "migrate", "merge-driver"]),
    ("Generate", &["schema", "completions", "man"]),
];

pub fn group_commands(cli: Command) -> Command {
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut list = String::new();
    for (task, names) in GROUPS {
        let _ = writeln!(list, "{header}{task}:{header:#}");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(list, "  {literal}{:13}{literal:#} {about}", command.get_name());
        }
        list.push('\n');
    }
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}{header}Global options:{header:#}\n{{options}}{{after-help}}"
    );
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_a_group() {
        let cli = crate::cli::Cli::command();
        let grouped =
            BTreeSet::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        assert_eq!(grouped, cli.get_subcommands().map(Command::get_name).collect());
    }
}
