//! The backup that a rollback starts from.

use std::collections::BTreeMap;
use std::path::Path;

use miette::{Context, miette};

use crate::adopt::{
    NotUndone, Selector, beyond_command, check_backup, check_dump_not_foreign, selected_in_backup,
};
use crate::cli::{
    Hint, Invocation, Result, RollbackSource, choose_environment, get_secrets, input_name,
    note_environment, open_repository_or_folder, read_input,
};
use crate::cluster::{VerifiedCluster, read_dump};
use crate::model::{Binding, EnvName, SecretEdit, SecretRef, Secrets, by_reference};
use crate::repo::{
    Access, Backup, BackupFile, BackupOrigin, DEFAULT_ENVIRONMENT, Repository, Root, backup_files,
    find_cleaned_backup,
};
use crate::sops::is_sops_file;

/// A backup of either kind. One that kubectl saved has no origin and no edits.
#[derive(Default)]
pub struct Saved {
    origin: Option<BackupOrigin>,
    pub secrets: Secrets,
    pub edits: Vec<SecretEdit>,
}

impl Saved {
    pub fn read(cx: &Invocation<'_>, path: &Path) -> Result<Self> {
        let mut path = path.to_owned();
        if path != Path::new("-")
            && !path.exists()
            && let Ok(repository) = open_repository_or_folder(cx, Access::Read)
        {
            path = find_cleaned_backup(&repository.root, &path)?.unwrap_or(path);
        }
        let path = &path;
        let bytes = read_input(path)
            .map_err(|error| error.hint("`sadopt backup --list` shows the kept backups"))?;
        if is_sops_file(&bytes) {
            let Backup { origin, secrets, edits, .. } = Backup::open(path, &bytes, &cx.keyring)?;
            return Ok(Self {
                origin: Some(origin),
                secrets: secrets.into_owned(),
                edits: edits.into_owned(),
            });
        }
        let secrets =
            read_dump(bytes).context(format!("cannot use {} as a backup", input_name(path)))?;
        Ok(Self { origin: None, secrets: by_reference(secrets), edits: Vec::new() })
    }

    pub fn narrow(&mut self, selector: &Selector) -> Result<()> {
        let selected = selected_in_backup(&self.secrets, &self.edits, selector);
        selector.require_matches(&selected.iter().collect(), "Secret in the backup")?;
        if selected.is_empty() {
            return Err(miette!("the backup holds no Secret that is selected"));
        }
        self.secrets.retain(|name, _| selected.contains(name));
        self.edits.retain(|edit| selected.contains(&edit.secret));
        Ok(())
    }

    /// The Secrets that are no part of what the backup's command did.
    pub fn unrelated(&self) -> BTreeMap<SecretRef, NotUndone> {
        let unrelated =
            self.origin.as_ref().map(|origin| beyond_command(origin, &self.secrets, &self.edits));
        unrelated.unwrap_or_default()
    }

    /// When and by which command the backup was made, and which came after it.
    pub fn source(&self, cx: &Invocation<'_>, root: &Root) -> Result<Option<RollbackSource>> {
        let Some(BackupOrigin { created, command, environment, .. }) = self.origin.clone() else {
            return Ok(None);
        };
        // A copy of a backup from release 0.1 tells its time only to the second.
        let is_itself = |file: &BackupFile| {
            created.subsec_nanosecond() == 0
                && file.command == command
                && file.created.as_second() - created.as_second() <= 1
        };
        let mut newer = backup_files(root)?;
        newer.retain(|file| {
            file.environment == environment.as_str() && file.created > created && !is_itself(file)
        });
        newer.reverse();
        newer.iter_mut().for_each(|file| file.path = cx.shown(root, &file.path));
        Ok(Some(RollbackSource::Backup { created, command, newer }))
    }

    pub fn environment(&self, cx: &Invocation<'_>, repository: &Repository) -> Result<EnvName> {
        // A backup from before the inventory is of no environment, and only its cluster counts.
        let is_named = |env: &&EnvName| {
            env.as_str() != DEFAULT_ENVIRONMENT || repository.bindings.contains_key(*env)
        };
        match (
            self.origin.as_ref().map(|origin| &origin.environment).filter(is_named),
            cx.global.env()?,
        ) {
            (Some(saved), Some(asked)) if *saved != asked => {
                Err(miette!("the backup is of environment {saved}, not {asked}")
                    .hint("`sadopt backup --list` shows the kept backups"))
            }
            (Some(saved), _) => {
                note_environment(cx, repository, saved);
                Ok(saved.clone())
            }
            (None, _) => choose_environment(cx, repository),
        }
    }

    /// A file that kubectl saved names no environment, but may hold another one's witness.
    pub fn require_not_foreign(
        &self,
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
    ) -> Result<()> {
        if self.origin.is_none() && !cx.global.trust_cluster {
            check_dump_not_foreign(env, &repository.bindings, &self.secrets)?;
        }
        Ok(())
    }

    /// Those of the saved Secrets that exist, if this is the cluster that the backup was made of.
    pub fn read_live(
        &self,
        cx: &Invocation<'_>,
        cluster: &VerifiedCluster,
        binding: &Binding,
    ) -> Result<Secrets> {
        let live = get_secrets(cx.ui, cluster, &Vec::from_iter(self.secrets.keys().cloned()))?;
        let saved_id = self.origin.as_ref().and_then(|origin| origin.cluster.as_ref());
        check_backup(
            cluster.identity(),
            binding,
            saved_id,
            &self.secrets,
            &live,
            cx.global.trust_cluster,
        )?;
        Ok(live)
    }
}
