//! Makes the commands that a message suggests work on the environment that the message is about.

use crate::model::EnvName;

/// The commands that work on one environment, and take options after their arguments.
const COMMANDS: [&str; 15] = [
    "apply", "audit", "backup", "capture", "create", "diff", "imports", "log", "migrate", "mv",
    "plan", "release", "rollback", "scan", "set",
];

/// `message` with `-e ENV` after each such command in backticks, unless it names an environment.
pub fn with_environment(message: &str, env: &EnvName) -> String {
    let lacks_environment = |text: &str| match Vec::from_iter(text.split(' '))[..] {
        ["sadopt", command, ref arguments @ ..] => {
            COMMANDS.contains(&command)
                && !arguments.iter().any(|word| ["-e", "--help"].contains(word))
        }
        _ => false,
    };
    let parts = message.split('`').enumerate().map(|(index, text)| {
        let is_in_backticks = index % 2 == 1;
        if is_in_backticks && lacks_environment(text) {
            format!("{text} -e {env}")
        } else {
            text.to_owned()
        }
    });
    Vec::from_iter(parts).join("`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_needs_the_environment_gets_it() {
        let in_prod = |message| with_environment(message, &"prod".parse().unwrap());
        assert_eq!(
            in_prod("`sadopt capture a/b` keeps `k`; `sadopt apply` undoes it"),
            "`sadopt capture a/b -e prod` keeps `k`; `sadopt apply -e prod` undoes it"
        );
        for unchanged in [
            "`sadopt capture -e stage a/b`",
            "`sadopt exec --`",
            "sadopt plan failed",
            "`sadopt create --help`",
        ] {
            assert_eq!(in_prod(unchanged), unchanged);
        }
    }
}
