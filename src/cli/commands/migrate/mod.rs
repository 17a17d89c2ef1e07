//! `sadopt migrate`

mod encrypt;
mod module;
mod move_state;
mod values;
mod write_only;

use std::fs;
use std::path::Path;

use crate::adopt::listed;
use crate::cli::{Exit, Invocation, Result, WriteArgs};
use crate::model::ModuleForm;

/// Change how the repository or the state is laid out, without touching a Secret
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt migrate module
  sadopt migrate state --write-only
  sadopt migrate values -e prod --age age1...")]
pub struct MigrateArgs {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Move the unit onto sadopt's current module
    ///
    /// Upgrades an earlier copy in place. For a module of your own, it writes sadopt's beside it and
    /// prints the block to use. Once the unit has that block, run it again: it backs the state up, moves
    /// each Secret and random value, and puts the old state back unless a plan shows no change.
    #[command(after_help = "Examples:\n  sadopt migrate module -e stage")]
    Module(WriteArgs),
    /// Take values out of the state
    ///
    /// Backs the state up first, and writes nothing to the cluster. If it is interrupted, run it again.
    #[command(group = clap::ArgGroup::new("form").required(true), after_help = "Examples:\n  sadopt migrate state --encrypted\n  sadopt migrate state --write-only -e prod")]
    State {
        /// Have OpenTofu encrypt the state and plans, or renew their passphrase
        #[arg(long, group = "form")]
        encrypted: bool,
        /// Pass stored values through write-only arguments; needs Terraform or OpenTofu 1.11
        #[arg(long, group = "form")]
        write_only: bool,
        /// Go back from write-only arguments to a state that holds the values
        #[arg(long, group = "form")]
        no_write_only: bool,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Give an environment a values file of its own, with its own readers
    ///
    /// In one transaction, moves its values out of the shared file under a new data key, gives the
    /// new file a rule in .sops.yaml, and encrypts the environment's backups for its new readers.
    #[command(after_help = "Examples:\n  sadopt migrate values -e prod --age age1...,age1...")]
    Values {
        /// The age recipients of the new file, separated by commas
        #[arg(long, value_name = "RECIPIENTS")]
        age: String,
        #[command(flatten)]
        write: WriteArgs,
    },
}

pub fn run(cx: &Invocation<'_>, args: &MigrateArgs) -> Result<Exit> {
    match &args.what {
        What::Module(write) => module::run(cx, write),
        What::State { encrypted: true, write, .. } => encrypt::run(cx, write),
        What::State { write_only: true, write, .. } => {
            write_only::run(cx, ModuleForm::WriteOnly, write)
        }
        What::State { write, .. } => write_only::run(cx, ModuleForm::Sadopt, write),
        What::Values { age, write } => values::run(cx, age, write),
    }
}

/// What is left to say after values have been taken out of the state.
fn warn_of_older_states(cx: &Invocation<'_>, unit: &Path) {
    cx.ui.warn("older versions of the state in a backend still hold the values, until you change those values");
    let names = fs::read_dir(unit)
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.file_name().to_string_lossy().into_owned());
    let copies = Vec::from_iter(names.filter(|name| {
        name.starts_with("terraform.tfstate.")
            && name.ends_with(".backup")
            && name != "terraform.tfstate.backup"
    }));
    if !copies.is_empty() {
        cx.ui.warn(format!(
            "{} in the unit may hold them too; delete what you do not need",
            listed(copies)
        ));
    }
}
