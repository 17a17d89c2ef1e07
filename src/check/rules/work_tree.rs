//! What git shows: tracked files with values in clear, and files in conflict.

use std::fs::File;
use std::path::Path;

use super::leaks::{first_clear_value, may_hold_values};
use crate::check::diagnostics::{FileDiagnostics, Finding, START};
use crate::check::repository::CheckResult;
use crate::repo::{Config, Root};
use crate::terraform::is_saved_plan;
use crate::text;
use crate::threads::map_all;
use crate::yaml::Document;

pub(crate) fn check_work_tree(root: &Root, config: &Config) -> CheckResult {
    let Ok(tracked) = root.git().tracked(".") else {
        let part = "values in clear in other files, since git does not track this folder";
        return CheckResult { left_out: vec![part.to_owned()], ..CheckResult::default() };
    };
    let others = tracked.iter().filter(|path| **path != config.values);
    let mut findings =
        map_all(others, |path| find_leak(root, config, path).unwrap_or_default()).concat();
    findings.extend(root.conflict_search(config)().iter().flat_map(|path| unmerged(path)));
    CheckResult { findings, ..CheckResult::default() }
}

fn find_leak(root: &Root, config: &Config, path: &Path) -> Option<Vec<Finding>> {
    let bytes = File::open(root.path().join(path)).and_then(text::read_limited).ok()?;
    let position = if is_saved_plan(&bytes) {
        START
    } else {
        // What is not YAML or JSON text is no dump.
        let text = text::decode(&bytes).ok()?;
        (path == config.inventory || may_hold_values(config, path, &text)).then_some(())?;
        let document = Document::parse_with_duplicates(text).ok()?;
        first_clear_value(&document, &config.values_path)?.position()
    };
    let diagnostics = FileDiagnostics::of_values(path);
    diagnostics.report_at(
        position,
        "tracked-plaintext",
        "git tracks this file, and it holds Secrets' values in clear",
        "remove it with `git rm --cached`, and rotate its values if it was ever pushed",
    );
    Some(diagnostics.into_findings())
}

fn unmerged(path: &Path) -> Vec<Finding> {
    let diagnostics = FileDiagnostics::of_values(path);
    diagnostics.report_at(
        START,
        "unmerged",
        "git has this file in conflict, so it may lack the other side's changes",
        "run `sadopt merge-driver --repair`, and then `git add`",
    );
    diagnostics.into_findings()
}
