//! Moves one environment's values out of a shared file, into a file with readers of its own.

use std::path::PathBuf;

use super::named_in_hcl::{hcl_files_naming, with_renamed_file};
use crate::model::EnvName;
use crate::repo::{
    DecryptedValues, Error, RepoFile, Repository, SopsRules, Transaction, own_values_edit,
    stage_backups_rekey, stage_merge_attributes,
};
use crate::sops::{EncryptedFile, Keyring, RuleChanges, ValueEdit, WrappedDataKey};
use crate::yaml::Path;

pub struct ValuesMigration<'a> {
    repository: &'a Repository,
    env: &'a EnvName,
    pub shared: DecryptedValues<'a>,
    /// The new file, from the root.
    pub file: RepoFile,
    rules: SopsRules,
    key: WrappedDataKey,
    /// The shared file's next data key. Its present one opens the moved values in git's history, and
    /// must not reach those who are added later.
    shared_key: WrappedDataKey,
}

impl<'a> ValuesMigration<'a> {
    /// `recipients` are the age recipients of the new file, separated by commas.
    pub fn new(
        repository: &'a Repository,
        env: &'a EnvName,
        recipients: &str,
        keyring: &Keyring,
    ) -> Result<Self, Error> {
        let (root, layout) = (&repository.root, repository.layout());
        let shared = repository.values_file(env)?.decrypt(keyring)?;
        let file = root.observe(&layout.new_values_file(env))?;
        if file.exists() {
            return Err(Error::Occupied(file.path));
        }
        let mut rules = SopsRules::read(root, &file.path)?;
        let (model, pattern) = (root.path().join(&shared.file.path), layout.encrypted_regex());
        let encrypted_regex = rules.config.rule_for(&model).is_err().then_some(&*pattern);
        let rule =
            rules.add_own_rule(&model, RuleChanges { age: Some(recipients), encrypted_regex })?;
        let key =
            WrappedDataKey::new(&rule.key_groups, keyring).map_err(Error::sops(&file.path))?;
        let shared_key = WrappedDataKey::new(&shared.sops.encrypted().key_groups(), keyring)
            .map_err(Error::sops(&shared.file.path))?;
        Ok(Self { repository, env, shared, file, rules, key, shared_key })
    }

    /// Adds the writes, in an order in which the values are never missing from the file that the
    /// settings name. Returns the reason for each backup that has to stay as it is.
    pub fn stage(
        &'a self,
        keyring: &'a Keyring,
        transaction: &mut Transaction<'a>,
    ) -> Result<Vec<Error>, Error> {
        let Self { repository, env, shared, file, .. } = self;
        let (root, mut layout) = (&repository.root, repository.layout().clone());
        let level = layout.values_path().iter().take_while(|key| !key.contains("{env}")).count();
        let keys = layout.values_keys(env);
        let above = Path::keys(&keys[..level]);
        let others = shared.other_environments(env, &repository.bindings);
        let removals =
            others.iter().filter_map(|key| Some(ValueEdit::Remove(above.key(key.text()?))));
        let text_after = |removals: &[ValueEdit], key| {
            let text = shared.sops.apply(removals)?;
            let text = text.unwrap_or_else(|| shared.sops.document().text().to_owned());
            EncryptedFile::parse(text)?.decrypt(keyring)?.rekey(key)
        };
        self.rules.stage(transaction);
        transaction.write(
            file,
            text_after(&Vec::from_iter(removals), &self.key).map_err(Error::sops(&file.path))?,
        );
        if let Some(text) = repository.config_file.edited(&[own_values_edit(env, &file.path)])? {
            transaction.write(&repository.config_file.file, text);
        }
        self.stage_unit(transaction)?;
        let removal = ValueEdit::Remove(Path::keys(keys.iter().take(level + 1)));
        let rest =
            text_after(&[removal], &self.shared_key).map_err(Error::sops(&shared.file.path))?;
        transaction.write(&shared.file, rest);
        layout.give_own_values(env, &file.path)?;
        stage_merge_attributes(root, &layout, transaction)?;
        let mut failures = Vec::new();
        for (path, key) in [(&file.path, &self.key), (&shared.file.path, &self.shared_key)] {
            let is_included = |other: &EnvName| layout.values(other) == *path;
            failures.extend(stage_backups_rekey(
                root,
                shared,
                is_included,
                key,
                keyring,
                transaction,
            )?);
        }
        Ok(failures)
    }

    /// A unit that decrypts the shared file by itself would find no values there, and might compute
    /// others. So its own files get the new name.
    fn stage_unit(&self, transaction: &mut Transaction<'_>) -> Result<(), Error> {
        let (old, new) = (&self.shared.file.path, &self.file.path);
        for (file, text) in
            hcl_files_naming(&self.repository.root, old, &self.repository.layout().unit(self.env))?
        {
            transaction.write(&file, with_renamed_file(text, old, new));
        }
        Ok(())
    }

    /// The files above the unit that name the shared file. Other environments may use them too.
    pub fn includes_naming_shared(&self) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::new();
        for folder in self.repository.layout().unit(self.env).ancestors().skip(1) {
            let files = hcl_files_naming(&self.repository.root, &self.shared.file.path, folder)?;
            paths.extend(files.into_iter().map(|(file, _)| file.path));
        }
        Ok(paths)
    }
}
