//! What git shows: tracked files with values in clear, and files in conflict.

use std::fs::File;
use std::path::Path;

use super::finding::{START, Sheet};
use super::leaks::{first_clear_value, may_hold_values};
use super::{Finding, Outcome};
use crate::repo::{Config, Root};
use crate::terraform::is_saved_plan;
use crate::threads::map_all;
use crate::yaml::{self, Document};

pub(super) fn check_work_tree(root: &Root, config: &Config) -> Outcome {
    let Ok(tracked) = root.git().tracked(".") else {
        let part = "values in clear in other files, since git does not track this folder";
        return Outcome { left_out: vec![part.to_owned()], ..Outcome::default() };
    };
    let others = tracked.iter().filter(|path| **path != config.values);
    let mut findings =
        map_all(others, |path| find_leak(root, config, path).unwrap_or_default()).concat();
    findings.extend(root.conflict_search(config)().iter().flat_map(|path| unmerged(path)));
    Outcome { findings, ..Outcome::default() }
}

fn find_leak(root: &Root, config: &Config, path: &Path) -> Option<Vec<Finding>> {
    let bytes = File::open(root.path().join(path)).and_then(yaml::read_limited).ok()?;
    let position = if is_saved_plan(&bytes) {
        START
    } else {
        // What is not YAML or JSON text is no dump.
        let text = yaml::decode(bytes).ok()?;
        (path == config.inventory || may_hold_values(config, path, &text)).then_some(())?;
        let document = Document::parse_with_duplicates(text).ok()?;
        first_clear_value(&document, &config.values_path)?.position()
    };
    let sheet = Sheet::of_values(path);
    sheet.report_at(
        position,
        "tracked-plaintext",
        "git tracks this file, and it holds Secrets' values in clear",
        "remove it with `git rm --cached`, and rotate its values if it was ever pushed",
    );
    Some(sheet.into_findings())
}

fn unmerged(path: &Path) -> Vec<Finding> {
    let sheet = Sheet::of_values(path);
    sheet.report_at(
        START,
        "unmerged",
        "git has this file in conflict, so it may lack the other side's changes",
        "run `sadopt merge-driver --repair`, and then `git add`",
    );
    sheet.into_findings()
}
