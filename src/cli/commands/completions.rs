//! `sadopt completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::{Cli, Exit, Invocation, Result};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt completions bash > ~/.local/share/bash-completion/completions/sadopt
  sadopt completions zsh > ~/.zfunc/_sadopt")]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

pub fn run(cx: &Invocation<'_>, args: &CompletionsArgs) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sadopt", &mut script);
    cx.ui.raw(&script)?;
    Ok(Exit::DONE)
}
