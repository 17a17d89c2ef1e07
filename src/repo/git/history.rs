//! The repository's files as git has them: at a commit, or on the sides of a merge.

use std::path::{Path, PathBuf};

use super::branches::Branches;
use super::command::Git;
use crate::repo::Repository;
use crate::repo::error::Error;
use crate::repo::files::root::{RepoFile, Root};
use crate::repo::inventory::file::Inventory;
use crate::sops::{Keyring, MaybeDecrypted};
use crate::text;
use crate::threads::concurrently;
use crate::yaml::Versions;

/// The inventory and the values at one commit. Either may not have existed.
pub struct RepoAtCommit {
    /// The commit's full name.
    pub commit: String,
    pub inventory: Option<Inventory>,
    pub values: Option<MaybeDecrypted>,
}

impl Repository {
    /// The values file if it exists, decrypted if there is a key for it.
    fn reading(&self, keyring: &Keyring) -> Result<Option<MaybeDecrypted>, Error> {
        let (source, text) = self.root.read(&self.config.values)?;
        text.map(|text| MaybeDecrypted::new(text, keyring))
            .transpose()
            .map_err(Error::sops(source.path))
    }

    /// The values file as it is now, and the repository at a git revision, with today's file names.
    pub fn reading_and_past(
        &self,
        revision: &str,
        keyring: &Keyring,
    ) -> Result<(Option<MaybeDecrypted>, RepoAtCommit), Error> {
        let source =
            |path: &Path| RepoFile::absent(PathBuf::from(format!("{revision}:{}", path.display())));
        let from_git = || {
            let commit = self.root.git().commit(revision)?;
            let inventory = self.root.read_from_git(&commit, &self.config.inventory)?.map(|text| {
                let source = source(&self.config.inventory);
                Ok::<_, Error>(Inventory { document: source.parse(text)?, source })
            });
            let values = self.root.read_from_git(&commit, &self.config.values)?;
            Ok::<_, Error>((inventory.transpose()?, values, commit))
        };
        // Today's data key comes first: it may be a newcomer's only way into the past.
        let (now, past) = concurrently(|| self.reading(keyring), from_git);
        let (now, (inventory, values, commit)) = (now?, past?);
        let values = values.map(|text| MaybeDecrypted::new(text, keyring)).transpose();
        let values = values.map_err(Error::sops(source(&self.config.values).path))?;
        Ok((now, RepoAtCommit { commit, inventory, values }))
    }
}

impl Root {
    /// git, run in this folder.
    pub fn git(&self) -> Git<'_> {
        Git::at(self.path())
    }

    /// The versions of a file that a merge or rebase in progress has left in conflict.
    pub fn unmerged_versions(&self, path: &Path) -> Result<(Versions<String>, Branches), Error> {
        let versions = self.versions(Versions { base: ":1", ours: ":2", theirs: ":3" }, path)?;
        Ok((versions, Branches::into_head(self.git().incoming()?)))
    }

    /// The versions of a file that went into the merge that last changed it.
    pub fn merged_versions(&self, path: &Path) -> Result<(Versions<String>, Branches), Error> {
        let commits =
            self.git().last_merge(path)?.ok_or_else(|| Error::NoMerge(path.to_owned()))?;
        let versions = self.versions(commits.each_ref().map(String::as_str), path)?;
        Ok((versions, Branches { ours: commits.ours, theirs: Some(commits.theirs) }))
    }

    fn versions(&self, places: Versions<&str>, path: &Path) -> Result<Versions<String>, Error> {
        places.try_map(|place| Ok(self.read_from_git(place, path)?.unwrap_or_default()))
    }

    fn read_from_git(&self, place: &str, path: &Path) -> Result<Option<String>, Error> {
        let bytes = self.git().read(place, path)?;
        bytes.map(|bytes| text::decode(&bytes)).transpose().map_err(Error::encoding(path))
    }
}
