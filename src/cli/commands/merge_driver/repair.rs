//! `sadopt merge-driver --repair`

use std::path::Path;

use crate::adopt::{Choices, require_one_side};
use crate::check::{Severity, check};
use crate::cli::args::WriteArgs;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::text::{printable, shell_command};
use crate::cli::{Error, Exit, Invocation, Result};
use crate::repo::{self, Access, CONFIG_FILE, Config, Root, Transaction};
use crate::sops::EncryptedFile;
use crate::terraform::BLOCKS_FILE;
use crate::yaml::{self, Side};

pub fn run(cx: &Invocation<'_>, choices: &Choices<'_>, args: &WriteArgs) -> Result<Exit> {
    let root = cx.lock(Root::find(&cx.folder)?, Access::Write)?;
    let (config, unmerged) = (config(&root)?, root.git().unmerged()?);
    let units = root.git().tracked(&format!(":(glob)**/{BLOCKS_FILE}"))?;
    let (mut transaction, mut steps, mut conflicts) =
        (Transaction::default(), Vec::new(), Vec::new());
    for path in config.merged_files().into_iter().chain(units) {
        let (source, text) = root.read(&path)?;
        let (texts, branches) = match text {
            _ if unmerged.contains(&path) => root.unmerged_versions(&path)?,
            Some(text) if is_broken(cx, &text, path == config.values)? => {
                root.merged_versions(&path)?
            }
            _ => continue,
        };
        steps.push(Step::new(
            Weight::Replaces,
            "merge",
            cx.shown(&root, &path).display(),
            "is made anew from both sides",
        ));
        let mut failure = None;
        let merged = repo::merge(&path, texts, &cx.keyring, &mut |name| {
            let asked = || {
                failure
                    .is_none()
                    .then(|| ask(cx, name))?
                    .map_err(|error| failure = Some(error))
                    .ok()?
            };
            let side = choices.side(name).or_else(asked);
            conflicts.push((name.to_owned(), side));
            side.unwrap_or(Side::Ours)
        });
        failure.map_or(Ok(()), Err)?;
        let merged = merged.map_err(|error| Error { hints: Vec::new(), ..error.into() })?;
        branches.refuse_returns(&root.git(), &path, &merged)?;
        transaction.write(&source, merged.text);
    }
    choices.require_used(&Vec::from_iter(conflicts.iter().map(|(name, _)| name.as_str())))?;
    let open: Vec<_> = conflicts
        .iter()
        .filter(|(_, side)| side.is_none())
        .map(|(name, _)| name.as_str())
        .collect();
    if !open.is_empty() {
        return Err(Error::new(format!(
            "nothing was written, because both sides changed these:\n{}",
            open.join("\n")
        ))
        .hint(
            "choose for each with --ours KEY or --theirs KEY, where KEY is any part of its name",
        ));
    }
    require_one_side(&Vec::from_iter(
        conflicts.iter().filter_map(|(name, side)| Some((name.as_str(), (*side)?))),
    ))?;
    steps.extend(conflicts.iter().map(|(name, side)| match side {
        Some(Side::Theirs) => Step::new(Weight::Replaces, "theirs", name, "our change is dropped"),
        _ => Step::new(Weight::Replaces, "ours", name, "their change is dropped"),
    }));

    let paths: Vec<_> = transaction
        .paths()
        .iter()
        .map(|path| cx.shown(&root, path).display().to_string())
        .collect();
    let question = "Replace these files, and any edits made to them since the merge?";
    if Plan::new(None, steps).carry_out(cx, args, Some(question), &root, transaction)? {
        let add =
            shell_command(["git", "add", "--"].into_iter().chain(paths.iter().map(String::as_str)));
        cx.ui.next(format!("`{add}`, and commit or continue"));
        // Each file is merged alone, so the sides chosen may not fit together.
        let mut findings = check(&root, &[], &cx.keyring)?.findings;
        findings
            .retain(|finding| finding.severity == Severity::Error && finding.rule != "unmerged");
        if let Some(first) = findings.first() {
            cx.ui.warn(format!("the result does not pass `sadopt check`: {}; repair again with the other side, or mend it", first.message));
            return Ok(Exit::FINDINGS);
        }
    }
    Ok(Exit::DONE)
}

/// The settings, or our side of them where they are broken too.
fn config(root: &Root) -> Result<Config> {
    let path = Path::new(CONFIG_FILE);
    let (source, text) = root.read(path)?;
    let text = match text.unwrap_or_default() {
        text if yaml::conflict_marker(&text).is_none() => text,
        _ if root.git().unmerged()?.iter().any(|unmerged| unmerged == path) => {
            root.unmerged_versions(path)?.0.ours
        }
        _ => root.merged_versions(path)?.0.ours,
    };
    Ok(Config::read(&source.parse(text)?)?)
}

fn is_broken(cx: &Invocation<'_>, text: &str, is_values: bool) -> Result<bool> {
    if !is_values {
        return Ok(yaml::conflict_marker(text).is_some());
    }
    match EncryptedFile::parse(text.to_owned()).and_then(|file| file.unlock(&cx.keyring)) {
        Err(error) if error.suggests_bad_merge() => Ok(true),
        outcome => outcome
            .map(|_| false)
            .map_err(|error| Error::from(error).context("cannot check the values file")),
    }
}

fn ask(cx: &Invocation<'_>, conflict: &str) -> Result<Option<Side>> {
    const OURS: &str = "ours: this branch or, in a rebase, the one that you rebase onto";
    const THEIRS: &str = "theirs: the merged branch or, in a rebase, your commit";
    if !cx.ui.is_interactive() {
        return Ok(None);
    }
    cx.ui.aside(&format!("Both sides changed {}.\n", printable(conflict)));
    let answer = cx.ui.choose("The side that stays", vec![OURS, THEIRS])?;
    Ok(answer.map(|answer| if answer == OURS { Side::Ours } else { Side::Theirs }))
}
