//! `sadopt merge-driver`

mod install;
mod repair;

use std::fs;
use std::path::{Path, PathBuf};

use crate::adopt::{Choices, listed};
use crate::cli::args::WriteArgs;
use crate::cli::error::Context;
use crate::cli::{Error, Exit, Invocation, Result};
use crate::repo::{self, Git};
use crate::sops::{EncryptedFile, Recipient, is_sops_file};
use crate::yaml::{self, Side, Versions};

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
    #[arg(group = "mode", num_args = 4, action = clap::ArgAction::Set, value_names = ["BASE", "OURS", "THEIRS", "PATH"])]
    files: Vec<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &MergeDriverArgs) -> Result<Exit> {
    match &args.files[..] {
        [base, ours, theirs, path] => {
            let files = Versions { base, ours, theirs }.map(PathBuf::as_path);
            drive(cx, files, path, args.write.dry_run).map_err(|error| Error {
                hints: vec![format!(
                    "{} has none of their changes yet; once this is settled, `sadopt merge-driver --repair` merges it",
                    path.display()
                )],
                ..error
            })
        }
        _ if args.install => install::run(cx, &args.write),
        _ => repair::run(cx, &Choices::new(&args.ours, &args.theirs)?, &args.write),
    }
}

/// Merges for git. A sops file keeps our side of each conflict, so that sops can still read it.
/// Any other file gets conflict markers.
fn drive(cx: &Invocation<'_>, files: Versions<&Path>, path: &Path, dry_run: bool) -> Result<Exit> {
    let texts = files.try_map(|file| {
        yaml::decode(cx.read_input(file)?).context(format!("cannot use {}", path.display()))
    })?;
    let spare = (!repo::is_encrypted(&texts)).then(|| texts.clone());
    let readers = recipients(&texts.ours);
    let mut conflicts = Vec::new();
    let merged = repo::merge(path, texts, &cx.keyring, &mut |name| {
        conflicts.push(name.to_owned());
        Side::Ours
    });
    // Three versions cannot show that a recipient whom the other side adds was removed here before.
    let mut newcomers = merged.as_deref().map(recipients).unwrap_or_default();
    newcomers.retain(|recipient| !readers.contains(recipient));
    if !newcomers.is_empty() {
        cx.ui.warn(format!("this merge lets {} read {}", listed(newcomers), path.display()));
    }
    let git = Git::at(&cx.folder);
    let is_clean = merged.is_ok() && conflicts.is_empty();
    let bytes = match (merged, spare) {
        (Ok(ours), Some(texts)) if !is_clean => {
            let theirs = repo::merge(path, texts, &cx.keyring, &mut |_| Side::Theirs)?;
            mark_differences(&git, ours, theirs)?
        }
        (Err(error), Some(_)) => {
            cx.ui.warn(format!(
                "{}; it is merged line by line, so check it before `git add`",
                Error::from(error).causes.join(": ")
            ));
            git.merge_lines(files)?
        }
        (merged, _) => merged?.into_bytes(),
    };
    if !dry_run {
        fs::write(files.ours, bytes).context(format!("cannot write {}", files.ours.display()))?;
    }
    if !conflicts.is_empty() {
        cx.ui.warn(format!("both sides changed {} in {}", listed(&conflicts), path.display()));
        cx.ui.next(
            "`sadopt merge-driver --repair` settles each conflict with --ours KEY or --theirs KEY",
        );
    }
    Ok(Exit::findings_if(!is_clean))
}

fn recipients(text: &str) -> Vec<Recipient> {
    let file = is_sops_file(text.as_bytes()).then(|| EncryptedFile::parse(text.to_owned()).ok());
    file.flatten().map(|file| file.recipients()).unwrap_or_default()
}

/// One text with conflict markers wherever these two differ.
fn mark_differences(git: &Git<'_>, ours: String, theirs: String) -> Result<Vec<u8>> {
    let files = Versions { base: String::new(), ours, theirs }.try_map(|text| {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, text).map(|()| file)
    });
    let files = files.context("cannot write a temporary file")?;
    Ok(git.merge_lines(files.each_ref().map(|file| file.path()))?)
}
