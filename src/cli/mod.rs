//! The command line: arguments, commands, prompts and output.

mod args;
mod commands;
mod error;
mod input;
mod invocation;
mod live;
mod output;
mod unit;
mod write;

use std::process::ExitCode;

use clap::Parser;

use self::args::GlobalArgs;
use self::commands::Command;
use self::invocation::Invocation;
use self::output::ui::Ui;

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

/// How a command ended, when it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Exit(u8);

impl Exit {
    const DONE: Self = Self(0);
    const FINDINGS: Self = Self(1);
    const FAILED: Self = Self(2);

    fn findings_if(found: bool) -> Self {
        if found { Self::FINDINGS } else { Self::DONE }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let ui = Ui::new(&global);
    let outcome = Invocation::start(global, &ui).and_then(|cx| {
        let outcome = command.run(&cx);
        // A conflict is the likely cause of any other failure.
        cx.require_no_conflict().and(outcome)
    });
    let Exit(code) = outcome.unwrap_or_else(|error| {
        ui.error(&error);
        Exit::FAILED
    });
    code.into()
}
