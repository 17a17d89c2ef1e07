//! Reads the files, and runs every rule on them.

use std::path::{Path, PathBuf};

use super::diagnostics::{FileDiagnostics, Finding, START};
use super::rules::leaks::may_hold_values;
use super::rules::manifests::{Resources, check_manifests};
use super::rules::work_tree::check_work_tree;
use crate::repo::{CONFIG_FILE, Config, Error, Root};
use crate::sops::Keyring;
use crate::text::EncodingError;
use crate::threads::concurrently;
use crate::yaml::{Document, Position};

/// What a check found.
#[derive(Debug, Default)]
pub struct CheckResult {
    /// In the order of files and lines.
    pub findings: Vec<Finding>,
    /// What could not be checked, and why.
    pub left_out: Vec<String>,
    /// The valid instances in manifests.
    pub resources: Resources,
}

/// Checks the repository at `root`, and the given `manifests` with those that it configures.
pub fn check(root: &Root, manifests: &[PathBuf], keyring: &Keyring) -> Result<CheckResult, Error> {
    let (source, text) = root.read(Path::new(CONFIG_FILE))?;
    let config = Config::read(&source.parse(text.unwrap_or_default())?)?;
    let mut run = Checker { root, config: &config, outcome: CheckResult::default() };
    let has_manifests = !(manifests.is_empty() && config.manifests.is_empty());
    if root.observe(&config.inventory)?.exists() {
        let (checked, under_git) =
            concurrently(|| run.check_inventory(keyring), || check_work_tree(root, &config));
        checked?;
        run.outcome.findings.extend(under_git.findings);
        run.outcome.left_out.extend(under_git.left_out);
    } else if !has_manifests {
        return Err(Error::Missing(config.inventory));
    }
    run.check_manifest_files(manifests)?;

    let mut outcome = run.outcome;
    // A node that aliases share is met once for each of them.
    outcome.findings.sort();
    outcome.findings.dedup();
    Ok(outcome)
}

/// One check in progress.
pub(super) struct Checker<'a> {
    pub root: &'a Root,
    pub config: &'a Config,
    pub outcome: CheckResult,
}

impl Checker<'_> {
    /// A file's sheet and its text, unless it is absent or not text.
    pub fn read(&self, path: &Path) -> Result<(FileDiagnostics, Option<String>), Error> {
        let file = if path == self.config.values {
            self.root.read(path)
        } else {
            self.root.read_utf8(path)
        };
        match file {
            Ok((_, Some(text)))
                if path != self.config.values && !may_hold_values(self.config, path, &text) =>
            {
                Ok((FileDiagnostics::new(path, &text), Some(text)))
            }
            Ok((_, text)) => Ok((FileDiagnostics::of_values(path), text)),
            Err(Error::Encoding(_, error)) => {
                let diagnostics = FileDiagnostics::of_values(path);
                let line = match error {
                    EncodingError::Invalid { line, .. } => line,
                    EncodingError::Utf16 => 1,
                };
                diagnostics.report_at(
                    Position { line, ..START },
                    "syntax",
                    error,
                    "save the file as UTF-8",
                );
                Ok((diagnostics, None))
            }
            Err(error) => Err(error),
        }
    }

    pub fn finish(&mut self, files: impl IntoIterator<Item = FileDiagnostics>) {
        self.outcome.findings.extend(files.into_iter().flat_map(FileDiagnostics::into_findings));
    }

    fn check_manifest_files(&mut self, given: &[PathBuf]) -> Result<(), Error> {
        let mut paths = given.to_vec();
        for pattern in &self.config.manifests {
            let absolute =
                format!("{}/{pattern}", glob::Pattern::escape(&self.root.path().to_string_lossy()));
            let found = glob::glob(&absolute).map_err(|error| {
                Error::Config(format!("`{pattern}` is not a glob: {}", error.msg))
            })?;
            let count = paths.len();
            paths.extend(found.flatten().filter(|path| path.is_file()));
            if paths.len() == count {
                return Err(Error::Config(format!(
                    "`{pattern}` under `manifests` matches no file"
                )));
            }
        }
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let from_root = |path: PathBuf| {
            path.strip_prefix(self.root.path()).map_or(path.clone(), Path::to_owned)
        };
        let mut paths: Vec<_> = paths.into_iter().map(real).map(from_root).collect();
        paths.sort();
        paths.dedup();
        // An editor or a hook may name the files that have been checked already.
        paths.retain(|path| {
            ![&*self.config.inventory, &self.config.values, Path::new(CONFIG_FILE)]
                .contains(&&**path)
        });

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
        self.outcome.resources =
            check_manifests(&documents.filter(|(_, root)| !root.is_null()).collect::<Vec<_>>());
        self.finish(files.into_iter().map(|(_, diagnostics)| diagnostics));
        Ok(())
    }
}
