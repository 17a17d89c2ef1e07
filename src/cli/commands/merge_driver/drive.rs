//! `sadopt merge-driver BASE OURS THEIRS PATH`, as git calls it.

use std::path::Path;
use std::{env, fs};

use miette::{Context, IntoDiagnostic};

use super::recipient_filter::recipient_filter;
use crate::adopt::listed;
use crate::cli::{Exit, Hint, Invocation, Result, describe, read_input};
use crate::repo::{Branches, Git};
use crate::sops::with_conflict_marks;
use crate::yaml::{Side, Versions};
use crate::{repo, text};

/// A sops file keeps our side of each conflict, so that sops can still read it. Any other file
/// gets conflict markers.
pub fn run(
    cx: &Invocation<'_>,
    files: Versions<&Path>,
    path: &Path,
    dry_run: bool,
) -> Result<Exit> {
    let mut conflicts = Vec::new();
    let (bytes, is_clean) = merge(cx, files, path, &mut conflicts).map_err(|error| {
error.hint(format!("{} has none of their changes yet; once this is settled, `sadopt merge-driver --repair` merges it", path.display()))
})?;
    if !dry_run {
        // A merge by key leaves the mark out, and one by line has it already.
        let mark = if text::byte_order_mark(&bytes).is_empty() {
            text::byte_order_mark(&read_input(files.ours)?)
        } else {
            ""
        };
        fs::write(files.ours, [mark.as_bytes(), &bytes].concat())
            .into_diagnostic()
            .context(format!("cannot write {}", files.ours.display()))?;
    }
    if !conflicts.is_empty() {
        cx.ui.warn(format!("both sides changed {} in {}", listed(&conflicts), path.display()));
        cx.ui.next(
            "`sadopt merge-driver --repair` settles each conflict with --ours KEY or --theirs KEY",
        );
    }
    Ok(Exit::findings_if(!is_clean))
}

/// The result, and whether it needs no more attention.
fn merge(
    cx: &Invocation<'_>,
    files: Versions<&Path>,
    path: &Path,
    conflicts: &mut Vec<String>,
) -> Result<(Vec<u8>, bool)> {
    let texts = files.try_map(|file| {
        text::decode(&read_input(file)?).context(format!("cannot use {}", path.display()))
    })?;
    let spare = (!repo::is_encrypted(&texts)).then(|| texts.clone());
    let mut resolver = |name: &str| {
        conflicts.push(name.to_owned());
        Side::Ours
    };
    let git = Git::at(&cx.folder);
    let mut recipient_filter = recipient_filter(cx, git, Branches::into_head(incoming()), path);
    Ok(match (repo::merge(path, texts, &cx.keyring, &mut resolver, &mut recipient_filter), spare) {
        (Ok(ours), Some(texts)) if !conflicts.is_empty() => {
            let theirs = repo::merge(
                path,
                texts,
                &cx.keyring,
                &mut |_| Side::Theirs,
                &mut recipient_filter,
            )?;
            (mark_differences(&git, ours, theirs)?, false)
        }
        (Err(error), Some(_)) => {
            cx.ui.warn(format!(
                "cannot use {}: {}; it is merged line by line, so check it before `git add`",
                path.display(),
                describe(error)
            ));
            (git.merge_lines(files)?, false)
        }
        (Ok(merged), None) if !conflicts.is_empty() => {
            (with_conflict_marks(&merged, conflicts).into_bytes(), false)
        }
        (merged, _) => (
            merged.context(format!("cannot use {}", path.display()))?.into_bytes(),
            conflicts.is_empty(),
        ),
    })
}

/// The commit that `git merge` brings in. Until it has written MERGE_HEAD, a variable's name tells.
fn incoming() -> Option<String> {
    let mut variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    variables.find_map(|name| Some(name.strip_prefix("GITHEAD_")?.to_owned()))
}

/// One text with conflict markers wherever these two differ.
fn mark_differences(git: &Git<'_>, ours: String, theirs: String) -> Result<Vec<u8>> {
    let files = Versions { base: String::new(), ours, theirs }.try_map(|text| {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, text).map(|()| file)
    });
    let files = files.into_diagnostic().context("cannot write a temporary file")?;
    Ok(git.merge_lines(files.each_ref().map(|file| file.path()))?)
}
