//! `sadopt merge-driver`

mod drive;
mod dropped;
mod install;
mod recipient_filter;
mod repair;

use std::path::PathBuf;

use crate::adopt::ConflictChoices;
use crate::cli::{Exit, Invocation, Result, WriteArgs};
use crate::yaml::Versions;

/// Merge the values, the inventory and sadopt's own files key by key, for git
///
/// After --install, git calls this by itself. Two branches that changed different Secrets or keys
/// then merge and rebase without a conflict.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("mode").required(true),
    after_help = "\
Examples:
  sadopt merge-driver --install
  sadopt merge-driver --repair
  sadopt merge-driver --repair --theirs db.password --ours '*'"
)]
pub struct MergeDriverArgs {
    /// Set up .gitattributes and this clone's git configuration
    #[arg(long, group = "mode")]
    install: bool,
    /// Merge anew each file that is in conflict, or that a merge without the driver has broken
    #[arg(long, group = "mode")]
    repair: bool,
    /// Keep our side of the conflicts with this in their name; '*' is all others
    #[arg(long, value_name = "KEY", requires = "repair")]
    ours: Vec<String>,
    /// Take their side of the conflicts with this in their name; '*' is all others
    #[arg(long, value_name = "KEY", requires = "repair")]
    theirs: Vec<String>,
    /// What git passes as %O %A %B %P; the result replaces OURS
    #[arg(
        group = "mode",
        num_args = 4,
        action = clap::ArgAction::Set,
        value_names = ["BASE", "OURS", "THEIRS", "PATH"]
    )]
    files: Vec<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &MergeDriverArgs) -> Result<Exit> {
    match &args.files[..] {
        [base, ours, theirs, path] => {
            let files = Versions { base, ours, theirs }.map(PathBuf::as_path);
            drive::run(cx, files, path, args.write.dry_run)
        }
        _ if args.install => install::run(cx, &args.write),
        _ => repair::run(cx, &ConflictChoices::new(&args.ours, &args.theirs)?, &args.write),
    }
}
