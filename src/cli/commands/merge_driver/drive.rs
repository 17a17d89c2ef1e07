//! `sadopt merge-driver BASE OURS THEIRS PATH`, as git calls it.

use std::path::Path;
use std::{env, fs};

use crate::adopt::listed;
use crate::cli::error::Context;
use crate::cli::{Error, Exit, Invocation, Result};
use crate::repo::{self, Branches, Git};
use crate::sops::Merged;
use crate::yaml::{self, Side, Versions};

/// A sops file keeps our side of each conflict, so that sops can still read it. Any other file
/// gets conflict markers.
pub fn run(
    cx: &Invocation<'_>,
    files: Versions<&Path>,
    path: &Path,
    dry_run: bool,
) -> Result<Exit> {
    let mut conflicts = Vec::new();
    let outcome = merge(cx, files, path, &mut conflicts).map_err(|error| Error {
        hints: vec![format!(
            "{} has none of their changes yet; once this is settled, `sadopt merge-driver \
             --repair` merges it",
            path.display()
        )],
        ..error
    })?;
    let (bytes, is_clean) = match outcome {
        Outcome::ByKey(merged) => {
            admit_newcomers(cx, path, &merged)?;
            (merged.text.into_bytes(), conflicts.is_empty())
        }
        Outcome::ByLine(bytes) => (bytes, false),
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

enum Outcome {
    ByKey(Merged),
    /// With any conflict markers.
    ByLine(Vec<u8>),
}

fn merge(
    cx: &Invocation<'_>,
    files: Versions<&Path>,
    path: &Path,
    conflicts: &mut Vec<String>,
) -> Result<Outcome> {
    let texts = files.try_map(|file| {
        yaml::decode(cx.read_input(file)?).context(format!("cannot use {}", path.display()))
    })?;
    let spare = (!repo::is_encrypted(&texts)).then(|| texts.clone());
    let merged = repo::merge(path, texts, &cx.keyring, &mut |name| {
        conflicts.push(name.to_owned());
        Side::Ours
    });
    let git = Git::at(&cx.folder);
    Ok(match (merged, spare) {
        (Ok(ours), Some(texts)) if !conflicts.is_empty() => {
            let theirs = repo::merge(path, texts, &cx.keyring, &mut |_| Side::Theirs)?;
            Outcome::ByLine(mark_differences(&git, ours.text, theirs.text)?)
        }
        (Err(error), Some(_)) => {
            cx.ui.warn(format!(
                "{}; it is merged line by line, so check it before `git add`",
                Error::from(error).causes.join(": ")
            ));
            Outcome::ByLine(git.merge_lines(files)?)
        }
        (merged, _) => Outcome::ByKey(merged?),
    })
}

fn admit_newcomers(cx: &Invocation<'_>, path: &Path, merged: &Merged) -> Result<()> {
    // `git merge` writes MERGE_HEAD only afterwards. Until then a variable is named after it.
    let mut variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let theirs = variables.find_map(|name| Some(name.strip_prefix("GITHEAD_")?.to_owned()));
    Branches::into_head(theirs).refuse_returns(&Git::at(&cx.folder), path, merged)?;

    let arriving = merged.newcomers.iter().filter(|(side, _)| *side == Side::Ours);
    let names = listed(arriving.map(|(_, recipient)| recipient));
    if !names.is_empty() {
        cx.ui.note(format!("This merge lets {names} read {}.", path.display()));
    }
    Ok(())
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
