//! Finds the HCL files that name a values file, as a unit does that decrypts it by itself.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::EnvName;
use crate::repo::{Config, Error, RepoFile, Root};

/// What can stand before a file's name in an HCL string.
const STARTS: [char; 2] = ['"', '/'];

/// Fails if the unit of `env` names another environment's values file and not its own, as a copy
/// of another unit does. Run without sadopt, it would find no values, and empty its Secrets.
pub fn require_unit_reads_own_values(
    root: &Root,
    config: &Config,
    env: &EnvName,
) -> Result<(), Error> {
    let (layout, own) = (&config.layout, config.layout.values(env));
    let first_naming = |values: &Path| -> Result<Option<PathBuf>, Error> {
        for folder in layout.unit(env).ancestors() {
            if let Some((file, _)) = hcl_files_naming(root, values, folder)?.pop() {
                return Ok(Some(file.path));
            }
        }
        Ok(None)
    };
    let all = layout
        .values_files(config.bindings.keys())
        .into_keys()
        .chain(layout.shared_values().map(Path::to_owned));
    for other in all.filter(|other| *other != own) {
        if let Some(file) = first_naming(&other)?
            && first_naming(&own)?.is_none()
        {
            return Err(Error::ReadsOtherValues { file, other, own });
        }
    }
    Ok(())
}

/// The files in `folder` that name `values`, each with its text.
pub(super) fn hcl_files_naming(
    root: &Root,
    values: &Path,
    folder: &Path,
) -> Result<Vec<(RepoFile, String)>, Error> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root.path().join(folder)).into_iter().flatten().flatten() {
        let path = folder.join(entry.file_name());
        let is_hcl = path
            .extension()
            .is_some_and(|extension| ["hcl", "tf", "tofu"].iter().any(|known| extension == *known));
        if is_hcl
            && let (file, Some(text)) = root.read_utf8(&path)?
            && STARTS.iter().any(|start| text.contains(&mention(*start, values)))
        {
            found.push((file, text));
        }
    }
    Ok(found)
}

/// `text` with the name of `new` wherever it has that of `old`.
pub(super) fn with_renamed_file(text: String, old: &Path, new: &Path) -> String {
    STARTS
        .iter()
        .fold(text, |text, start| text.replace(&mention(*start, old), &mention(*start, new)))
}

fn mention(start: char, file: &Path) -> String {
    format!("{start}{}\"", file.file_name().unwrap_or_default().display())
}
