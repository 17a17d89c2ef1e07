//! Reads the files, and runs every rule on them.

use std::path::PathBuf;

use crate::adopt::counted;
use crate::check::{CheckResult, Checker, Resources, check_manifests, check_work_tree};
use crate::repo::{Config, Error, Root};
use crate::sops::Keyring;
use crate::threads::concurrently;
use crate::yaml::Document;

/// Checks the repository at `root`, and the given `manifests` with those that it configures.
/// Also returns the valid instances in those manifests.
pub fn check(
    root: &Root,
    manifests: &[PathBuf],
    keyring: &Keyring,
) -> Result<(CheckResult, Resources), Error> {
    let config = Config::read(root)?;
    let mut checker = Checker { root, config: &config, result: CheckResult::default() };
    let has_manifests = !(manifests.is_empty() && config.manifests.is_empty());
    if root.observe(config.layout.inventory())?.exists() {
        let (checked, under_git) = concurrently(
            || checker.check_inventory(keyring),
            || check_work_tree(root, &config.layout),
        );
        let CheckResult { findings, left_out } = checked.and(under_git)?;
        checker.result.findings.extend(findings);
        checker.result.left_out.extend(left_out);
    } else if !has_manifests {
        return Err(Error::Missing(config.layout.inventory().into()));
    }
    let resources = checker.check_manifest_files(manifests)?;
    let mut result = checker.result;
    // A node that aliases share is met once for each of them.
    result.findings.sort();
    result.findings.dedup();
    leave_out_ignored(&mut result, &config.check_ignore)?;
    Ok((result, resources))
}

/// Takes out the findings in the files and folders that match one of `globs`, and says how many.
fn leave_out_ignored(result: &mut CheckResult, globs: &[String]) -> Result<(), Error> {
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    for text in globs {
        let pattern = glob::Pattern::new(text.trim_start_matches("./").trim_matches('/'))
            .map_err(|error| not_a_glob(text, &error))?;
        let ignored = result.findings.extract_if(.., |finding| {
            finding.file.ancestors().any(|path| pattern.matches_path_with(path, options))
        });
        if let count @ 1.. = ignored.count() {
            let findings = counted(count, "finding");
            result.left_out.push(format!("`{text}` with its {findings}, as `check_ignore` says"));
        }
    }
    Ok(())
}

fn not_a_glob(text: &str, error: &glob::PatternError) -> Error {
    Error::Config(format!("`{text}` is not a glob: {}", error.msg))
}

impl Checker<'_> {
    fn check_manifest_files(&mut self, given: &[PathBuf]) -> Result<Resources, Error> {
        let mut paths = given.to_vec();
        for pattern in &self.config.manifests {
            let absolute =
                format!("{}/{pattern}", glob::Pattern::escape(&self.root.path().to_string_lossy()));
            let found = glob::glob(&absolute).map_err(|error| not_a_glob(pattern, &error))?;
            let count = paths.len();
            paths.extend(found.flatten().filter(|path| path.is_file()));
            if paths.len() == count {
                return Err(Error::Config(format!(
                    "`{pattern}` under `manifests` matches no file"
                )));
            }
        }
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let from_root = |path: PathBuf| self.root.relative(&path).to_owned();
        let mut paths: Vec<_> = paths.into_iter().map(real).map(from_root).collect();
        paths.sort();
        paths.dedup();
        // An editor or a hook may name the files that have been checked already.
        paths.retain(|path| !self.config.layout.is_own_file(path));
        let mut files = Vec::new();
        for path in &paths {
            let (diagnostics, text) = self.read(path)?;
            if text.is_none() && diagnostics.count() == 0 {
                return Err(Error::Io {
                    action: "read",
                    path: path.clone(),
                    source: std::io::ErrorKind::NotFound.into(),
                });
            }
            files.push((text.and_then(|text| diagnostics.parse(text)), diagnostics));
        }
        let documents = files.iter().flat_map(|(document, diagnostics)| {
            document.iter().flat_map(Document::roots).map(move |root| (diagnostics, root))
        });
        let resources =
            check_manifests(&documents.filter(|(_, root)| !root.is_null()).collect::<Vec<_>>());
        self.finish(files.into_iter().map(|(_, diagnostics)| diagnostics));
        Ok(resources)
    }
}
