//! The block that points a unit of the user's at sadopt's module.

use crate::terraform::{NewUnit, Runner};

/// The inputs that take other units' outputs, each with the words that show an argument to be its
/// counterpart, and its value when there is none.
const SOURCES: [(&str, &[&str], &str); 5] = [
    ("databases", &["database", "databases", "db", "postgres"], "{}"),
    ("kafka_users", &["kafka"], "{}"),
    ("rabbitmq", &["rabbit", "rabbitmq"], "null"),
    ("buckets", &["s3", "bucket", "buckets"], "{}"),
    ("service_accounts", &["sa", "accounts"], "{}"),
];

impl NewUnit<'_> {
    /// The block with every input. It takes over those of `arguments`, which the unit gives its
    /// present module, that are another unit's outputs.
    pub fn switch_block(&self, runner: Runner, arguments: &[(String, String)]) -> String {
        let (_, unit) = self.render(runner);
        let start = match runner {
            Runner::Terraform => "module \"secrets\"",
            Runner::Terragrunt => "terraform {",
        };
        let lines = unit.lines().skip_while(|line| !line.starts_with(start));
        let lines = lines.map(|line| {
            if line.contains("outputs go here") { sources(arguments) } else { format!("{line}\n") }
        });
        let variables = unit
            .split_inclusive("\n\n")
            .filter(|block| block.starts_with("variable") && !block.contains("kube_context"));
        variables.map(str::to_owned).chain(lines).collect()
    }
}

fn sources(arguments: &[(String, String)]) -> String {
    let is_output = |value: &str| {
        ["dependency.", "module.", "data.", "var."].iter().any(|scope| value.contains(scope))
    };
    let lines = SOURCES.map(|(input, words, unset)| {
        let is_counterpart = |name: &str| {
            name.split('_').any(|word| words.contains(&word)) && !name.contains("refs")
        };
        let found = arguments.iter().find(|(name, value)| is_counterpart(name) && is_output(value));
        format!("  {input:16} = {}\n", found.map_or(unset, |(_, value)| value.trim()))
    });
    lines.concat()
}
