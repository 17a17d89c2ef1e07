//! The command line: arguments, commands, prompts and output.

mod args;
mod commands;
mod error;
mod exit;
mod invocation;
mod live;
mod open;
mod output;
mod unit;
mod write;

use std::process::ExitCode;

use clap::Parser;


use self::commands::Command;




/// Bring hand-made Kubernetes Secrets under Terraform and sops, without changing a byte of them.
///
/// Exit codes: 0 done or no difference, 1 differences or findings, 2 error or refusal.
#[derive(Parser)]
#[command(
    name = "sadopt",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  sadopt capture proc/checklists-kafka-secret
  sadopt diff
  sadopt rollback backup.yaml"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let ui = Ui::new(&global);
    let outcome = Invocation::start(global, &ui).and_then(|cx| command.run(&cx));
    let Exit(code) = outcome.unwrap_or_else(|error| {
        ui.error(&error);
        Exit::FAILED
    });
    code.into()
}
