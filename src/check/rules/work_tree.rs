//! What git shows: tracked files with values in clear, files in conflict, and guards that a commit
//! would leave out.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use crate::check::{CheckResult, FileDiagnostics, START, first_clear_value, may_hold_values};
use crate::repo::{Error, Git, Layout, Root, unmerged_own_files};
use crate::terraform::{BLOCKS_FILE, BlocksFile, is_saved_plan};
use crate::text;
use crate::threads::map_all;
use crate::yaml::{Document, Position};

pub fn check_work_tree(root: &Root, layout: &Layout) -> Result<CheckResult, Error> {
    let (git, mut result) = (Git::at(root.path()), CheckResult::default());
    if git.work_tree().is_none() {
        let part = "values in clear in other files, since git does not track this folder";
        result.left_out.push(part.to_owned());
        return Ok(result);
    }
    let modified = HashSet::<_>::from_iter(git.modified()?);
    let search = |path: &Path| {
        let on_disk = File::open(root.path().join(path)).and_then(text::read_limited).ok();
        // A commit takes what is staged, whatever has become of the file since.
        let staged = if modified.contains(path) { git.read(":0", path)? } else { None };
        let mut versions = on_disk.into_iter().chain(staged);
        Ok::<_, Error>(versions.find_map(|bytes| find_leak(layout, path, &bytes)))
    };
    let tracked = git.tracked(".")?;
    let others = tracked.iter().filter(|path| !layout.is_values_file(path));
    let mut report = |path: &Path, at, rule, message, fix| {
        let diagnostics = FileDiagnostics::of_values(path);
        diagnostics.report_at(at, rule, message, fix);
        result.findings.extend(diagnostics.into_findings());
    };
    for (path, leak) in map_all(others, |path| (path, search(path))) {
        if let Some(position) = leak? {
            let message = "git tracks this file, and it holds Secrets' values in clear";
            let fix = "remove it with `git rm --cached`, and rotate its values if it was ever pushed; if they are not real, list it under `check_ignore` in sadopt.yaml";
            report(path, position, "tracked-plaintext", message, fix);
        }
    }
    let inventory = layout.inventory().to_owned();
    if tracked.contains(&inventory) && !modified.contains(&inventory) {
        let unstaged =
            git.untracked(&format!("*{BLOCKS_FILE}"))?.into_iter().chain(modified.iter().cloned());
        for path in unstaged.filter(|path| path.ends_with(BLOCKS_FILE)) {
            let on_disk = root.read(&path)?.1.unwrap_or_default();
            if has_other_moves(&on_disk, &git.read(":0", &path)?.unwrap_or_default()) {
                let message = "git has the inventory without this file's moved blocks, and an apply of that commit would delete Secrets";
                report(&path, START, "unstaged-guard", message, "`git add` it");
            }
        }
    }
    for path in unmerged_own_files(root, layout)? {
        let message = "git has this file in conflict, so it may lack the other side's changes";
        report(
            &path,
            START,
            "unmerged",
            message,
            "run `sadopt merge-driver --repair`, and then `git add`",
        );
    }
    Ok(result)
}

/// Whether `on_disk` has a move that `staged` lacks. What cannot be parsed is another rule's finding.
fn has_other_moves(on_disk: &str, staged: &[u8]) -> bool {
    let [on_disk, staged] = [on_disk, &String::from_utf8_lossy(staged)]
        .map(|text| BlocksFile::parse(text).unwrap_or_default().blocks);
    on_disk.moves().iter().any(|(from, to)| staged.moves().get(from) != Some(to))
}

fn find_leak(layout: &Layout, path: &Path, bytes: &[u8]) -> Option<Position> {
    if is_saved_plan(bytes) {
        return Some(START);
    }
    // What is not YAML or JSON text is no dump.
    let text = text::decode(bytes).ok()?;
    if path != layout.inventory() && !may_hold_values(layout, path, &text) {
        return None;
    }
    let document = Document::parse_with_duplicates(text).ok()?;
    Some(first_clear_value(&document, layout.values_path())?.position())
}
