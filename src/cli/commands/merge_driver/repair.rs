//! `sadopt merge-driver --repair`

use std::collections::BTreeSet;
use std::path::Path;

use miette::{Context, miette};

use super::dropped::protect_dropped_secrets;
use super::recipient_filter::recipient_filter;
use crate::adopt::{Conflict, ConflictChoices};
use crate::check::{Finding, Severity, check};
use crate::cli::{
    Exit, Hint, Impact, Invocation, Result, Summary, SummaryLine, WriteArgs, lock_root, printable,
    shell_command,
};
use crate::repo::{
    Access, CONFIG_FILE, Config, Git, Layout, MergeInput, Repository, Root, Transaction,
    ValuesFile, YamlFile, map_at,
};
use crate::sops::EncryptedFile;
use crate::terraform::BLOCKS_FILE;
use crate::yaml::{Side, Versions};
use crate::{repo, yaml};

pub fn run(cx: &Invocation<'_>, choices: &ConflictChoices<'_>, args: &WriteArgs) -> Result<Exit> {
    let root = lock_root(cx, Root::find(&cx.folder)?, Access::Write)?;
    let config = config(&root)?;
    let Merged { transaction, conflicts, inventories } = merge_anew(cx, &root, &config, choices)?;
    let settled = choices.settle(&conflicts, config.layout.values_path())?;

    let paths = transaction.paths();
    let paths =
        Vec::from_iter(paths.iter().map(|path| cx.shown(&root, path).display().to_string()));
    let files = paths.iter().map(|path| {
        SummaryLine::new(Impact::Replaces, "merge", path, "is made anew from both sides")
    });
    let sides = settled.iter().map(|(name, side)| match side {
        Side::Ours => SummaryLine::new(Impact::Replaces, "ours", name, "their change is dropped"),
        Side::Theirs => SummaryLine::new(Impact::Replaces, "theirs", name, "our change is dropped"),
    });
    let question = "Replace these files, and any edits made to them since the merge?";
    if !Summary::new(None, files.chain(sides)).finish(
        cx,
        args,
        Some(question),
        &root,
        transaction,
    )? {
        return Ok(Exit::DONE);
    }
    let repository = Repository::open(root, Access::Read)?;
    let mut paths = BTreeSet::from_iter(paths);
    if let Some(inventories) = inventories {
        paths.extend(
            protect_dropped_secrets(cx, &repository, inventories)?
                .iter()
                .map(|path| cx.shown(&repository.root, path).display().to_string()),
        );
    }
    let add =
        shell_command(["git", "add", "--"].into_iter().chain(paths.iter().map(String::as_str)));
    cx.ui.next(format!("`{add}`, and commit or continue"));
    check_result(cx, &repository.root)
}

struct Merged {
    /// The writes of each file that is in conflict or broken.
    transaction: Transaction<'static>,
    conflicts: Vec<Conflict>,
    /// The versions of the inventory, if that is among those files.
    inventories: Option<Versions<String>>,
}

fn merge_anew(
    cx: &Invocation<'_>,
    root: &Root,
    config: &Config,
    choices: &ConflictChoices<'_>,
) -> Result<Merged> {
    let unmerged = Git::at(root.path()).unmerged()?;
    let mut paths = Git::at(root.path()).tracked(".")?;
    paths.retain(|path| config.layout.is_own_file(path));
    paths.sort_by_key(|path| {
        (!config.layout.is_values_file(path), path.ends_with(BLOCKS_FILE), path.clone())
    });
    paths.dedup();
    let has_several = paths.iter().filter(|path| config.layout.is_values_file(path)).count() > 1;
    let (mut transaction, mut conflicts, mut inventories) =
        (Transaction::default(), Vec::new(), None);

    for path in paths {
        if has_several
            && config.layout.is_values_file(&path)
            && ValuesFile::read(root, &config.layout, &path)?
                .lacks_key(&cx.keyring)
                .unwrap_or_default()
        {
            cx.ui.warn(format!("{} is left out, since you hold no key for it", path.display()));
            continue;
        }
        let (source, text) = root.read(&path)?;
        let MergeInput { texts, branches } = match text {
            _ if unmerged.contains(&path) => MergeInput::in_progress(root, &path)?,
            Some(text) if is_broken(cx, root, &config.layout, &path, &text)? => {
                MergeInput::last_merge(root, &path)?
            }
            _ => continue,
        };
        if path == config.layout.inventory() {
            inventories = Some(texts.clone());
        }
        let unit_of = config.layout.environment_of_blocks(&path);
        let mut failure = None;
        let mut resolver = |name: &str| {
            let name =
                &unit_of.as_ref().map_or_else(|| name.to_owned(), |env| format!("{env}.{name}"));
            let mut side = choices.side(name);
            if side.is_none() && failure.is_none() {
                side = ask(cx, name).unwrap_or_else(|error| {
                    failure = Some(error);
                    None
                });
            }
            conflicts.push(Conflict { name: name.to_owned(), side });
            side.unwrap_or(Side::Ours)
        };
        let mut recipient_filter = recipient_filter(cx, Git::at(root.path()), branches, &path);
        let merged = repo::merge(&path, texts, &cx.keyring, &mut resolver, &mut recipient_filter);
        failure.map_or(Ok(()), Err)?;
        let merged = merged.context(format!("cannot use {}", path.display()))?;
        if config.layout.is_values_file(&path) {
            require_only_own_values(config, &path, &merged)?;
        }
        transaction.write(&source, merged);
    }
    Ok(Merged { transaction, conflicts, inventories })
}

/// A branch from before `migrate values` would bring the moved values back to their old readers.
fn require_only_own_values(config: &Config, path: &Path, merged: &str) -> Result<()> {
    let file = EncryptedFile::parse(merged.to_owned())?;
    for env in config.bindings.keys().filter(|env| config.layout.values(env) != path) {
        let keys = config.layout.values_keys(env);
        if keys != config.layout.values_path() && map_at(path, file.document(), &keys)?.is_some() {
            let error = miette!("that would put the values of {env} back into {}", path.display());
            return Err(error.hint(format!("take the side without them, and `sadopt capture` or `sadopt set` the other side's changes in {env} again")));
        }
    }
    Ok(())
}

/// Each file is merged alone, so the sides chosen may not fit together.
fn check_result(cx: &Invocation<'_>, root: &Root) -> Result<Exit> {
    let findings = check(root, &[], &cx.keyring)?.0.findings;
    let mut errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    // The other side would mend neither of these, and both have been mentioned.
    let first = errors.find(|finding| !["unmerged", "recipient"].contains(&finding.rule));
    if let Some(Finding { message, .. }) = first {
        cx.ui.warn(format!(
            "the result does not pass `sadopt check`: {message}; repair again with the other \
             side, or mend it"
        ));
    }
    Ok(Exit::findings_if(first.is_some()))
}

/// The settings, or our side of them where they are broken too.
fn config(root: &Root) -> Result<Config> {
    let path = Path::new(CONFIG_FILE);
    let (source, text) = root.read(path)?;
    let text = match text.unwrap_or_default() {
        text if yaml::conflict_marker(&text).is_none() => text,
        _ if Git::at(root.path()).unmerged()?.iter().any(|unmerged| unmerged == path) => {
            MergeInput::in_progress(root, path)?.texts.ours
        }
        _ => MergeInput::last_merge(root, path)?.texts.ours,
    };
    Ok(Config::of(root, &YamlFile::parse(source, text)?.document)?)
}

fn is_broken(
    cx: &Invocation<'_>,
    root: &Root,
    layout: &Layout,
    path: &Path,
    text: &str,
) -> Result<bool> {
    if !layout.is_values_file(path) {
        return Ok(yaml::conflict_marker(text).is_some());
    }
    match ValuesFile::read(root, layout, path)?.decrypt(&cx.keyring) {
        Ok(_) => Ok(false),
        Err(error) if error.suggests_bad_merge() => Ok(true),
        Err(error) => Err(error).context("cannot check the values file"),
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
