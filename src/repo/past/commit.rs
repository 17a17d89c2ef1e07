//! One environment as it was at a commit.

use crate::model::{EnvName, StoredEnvironment};
use crate::repo::{Config, Error, Inventory, Layout, Repository, ValuesFile};
use crate::sops::Keyring;

impl Repository {
    /// Where the files were at `commit`.
    pub fn layout_at(&self, commit: &str) -> Layout {
        Config::at_commit(&self.root, commit)
            .map_or_else(|| self.layout().clone(), |config| config.layout)
    }

    /// The entries and values of `env` at `commit`.
    pub fn stored_at(
        &self,
        env: &EnvName,
        commit: &str,
        keyring: &Keyring,
    ) -> Result<StoredEnvironment, Error> {
        self.unwrap_present_key(env, keyring);
        let layout = self.layout_at(commit);
        Ok(StoredEnvironment {
            entries: Inventory::at_commit(&self.root, &layout, commit)?.entries(env)?,
            values: ValuesFile::at_commit(&self.root, &layout, &layout.values(env), commit)?
                .stored(env, keyring)?,
            module: self.module(env),
        })
    }

    /// For a recipient who was added later, today's data key is the only way into the past.
    pub(super) fn unwrap_present_key(&self, env: &EnvName, keyring: &Keyring) {
        let _ = self.values_file(env).and_then(|file| file.lacks_key(keyring));
    }
}
