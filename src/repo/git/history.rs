//! The repository's files as git has them: at a commit, or on the sides of a merge.

use std::path::Path;

use crate::repo::{Branches, Error, Git, RepoFile, Root};
use crate::text;
use crate::yaml::Versions;

/// The versions of a file that a merge brings together, and the branches that they come from.
pub struct MergeInput {
    pub texts: Versions<String>,
    pub branches: Branches,
}

impl MergeInput {
    /// For a file that a merge or rebase in progress has left in conflict.
    pub fn in_progress(root: &Root, path: &Path) -> Result<Self, Error> {
        let git = Git::at(root.path());
        let mut incoming = git.incoming()?;
        // A squash that was given up leaves its message behind, and this conflict may be another's.
        if let Some(commit) = &incoming
            && git.read(commit, path)? != git.read(":3", path)?
        {
            incoming = None;
        }
        let branches = Branches::into_head(incoming);
        Self::read(root, path, Versions { base: ":1", ours: ":2", theirs: ":3" }, branches)
    }

    /// For the merge that last changed a file.
    pub fn last_merge(root: &Root, path: &Path) -> Result<Self, Error> {
        let commits = Git::at(root.path()).last_merge(path)?;
        let commits = commits.ok_or_else(|| Error::NoMerge(path.to_owned()))?;
        let branches =
            Branches { ours: commits.ours.clone(), theirs: Some(commits.theirs.clone()) };
        Self::read(root, path, commits.each_ref().map(String::as_str), branches)
    }

    fn read(
        root: &Root,
        path: &Path,
        places: Versions<&str>,
        branches: Branches,
    ) -> Result<Self, Error> {
        let texts = places.try_map(|place| {
            read_from_git(root, place, path).map(|(_, text)| text.unwrap_or_default())
        })?;
        Ok(Self { texts, branches })
    }
}

/// Like [`Root::read`], from a commit or from a stage of the index such as `:2`.
pub fn read_from_git(
    root: &Root,
    place: &str,
    path: &Path,
) -> Result<(RepoFile, Option<String>), Error> {
    let file = RepoFile::absent(format!("{place:.12}:{}", path.display()).into());
    let text = Git::at(root.path()).read(place, path)?.map(|bytes| text::decode(&bytes));
    let text = text.transpose().map_err(Error::encoding(&file.path))?;
    Ok((file, text))
}
