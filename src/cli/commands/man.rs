//! `sadopt man`

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use miette::{Context, IntoDiagnostic};

use crate::cli::{Cli, Exit, Invocation, Result};

/// Write a man page for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt man ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The folder, which is created if need be
    folder: PathBuf,
}

pub fn run(_: &Invocation<'_>, args: &ManArgs) -> Result<Exit> {
    fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &args.folder))
        .into_diagnostic()
        .context(format!("cannot write to {}", args.folder.display()))?;
    Ok(Exit::DONE)
}
