//! The command line: arguments, commands, prompts and output.

mod args;
mod commands;
mod error;
mod exit;
mod gate;
mod help;
mod invocation;
mod live;
mod new_value;
mod open;
mod output;
mod unit;
mod write;

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser};

pub(crate) use self::args::{AllowArgs, Format, GlobalArgs, OutputArgs, SelectorArgs, WriteArgs};
use self::commands::Command;
pub(crate) use self::error::{Error, Hint, Result, cancelled, describe};
pub(crate) use self::exit::Exit;
pub(crate) use self::gate::planner::{NextAction, PlanRecord, Planned, Planner};
pub(crate) use self::gate::report::Verification;
pub(crate) use self::gate::review::{Review, Reviewed, require_unchanged, review_for_child};
pub(crate) use self::invocation::{Invocation, input_name, read_input};
pub(crate) use self::live::applied::{ADVICE_WITHOUT_INVENTORY, AppliedUnit};
pub(crate) use self::live::connect::{connect, connect_through, has_context};
pub(crate) use self::live::drift::{Compared, advise_on_drift, compare_all, histories_for_capture};
pub(crate) use self::live::source::{Dump, LiveSource, get_secrets, select_secrets};
pub(crate) use self::new_value::{
    GENERATED_LENGTH, ask_or_read, draw_password, generate, value_in_argument, warn_of_key_pair,
    warn_of_newline,
};
pub(crate) use self::open::{
    choose_environment, choose_values_file, lock_root, note_environment, open_repository,
    open_repository_or_folder, open_repository_or_unit, require_other_environment,
};
pub(crate) use self::output::hidden_input::RawTerminal;
pub(crate) use self::output::markdown::Markdown;
pub(crate) use self::output::table::{Cell, Table};
pub(crate) use self::output::target::Target;
pub(crate) use self::output::text::{
    BAD, FAINT, GOOD, NOTABLE, PLAIN, STRONG, printable, shell_command,
};
pub(crate) use self::output::ui::{Report, Ui};
pub(crate) use self::unit::child::ChildEnvironment;
pub(crate) use self::unit::plan_input::PlanInput;
use self::unit::pull_state::with_state_if_needed;
pub(crate) use self::unit::pull_state::{NeedsState, open_with_state};
pub(crate) use self::unit::runner::{
    engine_of, engine_program, from_any_folder, is_on_path, program_of,
};
pub(crate) use self::unit::state_protection::Protection;
pub(crate) use self::unit::terraform::Terraform;
pub(crate) use self::write::advice::{advise_on_apply, advise_on_state, warn_of_kept_backups};
pub(crate) use self::write::change_set::ChangeSet;
pub(crate) use self::write::rollback_source::RollbackSource;
pub(crate) use self::write::summary::{Impact, RestoreResult, Summary, SummaryLine};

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
  sadopt apply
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
    let matches = help::group_commands(Cli::command()).get_matches();
    let Cli { command, mut global } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    global.is_env_typed = matches.value_source("env") == Some(ValueSource::CommandLine);
    let ui = Ui::new(&global);
    let outcome = Invocation::start(global, &ui)
        .and_then(|cx| with_state_if_needed(&cx, || command.run(&cx)));
    let Exit(code) = outcome.unwrap_or_else(|error| {
        ui.error(&error);
        Exit::FAILED
    });
    code.into()
}
