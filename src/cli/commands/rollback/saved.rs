//! The backup that a rollback starts from.

use std::collections::BTreeSet;
use std::path::Path;

use miette::{Context, miette};

use crate::adopt::{Selector, check_backup, check_dump_not_foreign};
use crate::cli::{
    Hint, Invocation, Result, choose_environment, get_secrets, input_name, read_input,
};
use crate::cluster::{VerifiedCluster, read_dump};
use crate::model::{EnvName, SecretEdit, SecretRef, Secrets, by_reference};
use crate::repo::{Backup, BackupOrigin, Repository};
use crate::sops::is_sops_file;

/// A backup of either kind. One that kubectl saved has no origin and no revisions.
pub struct Saved {
    origin: Option<BackupOrigin>,
    pub secrets: Secrets,
    pub edits: Vec<SecretEdit>,
}

impl Saved {
    pub fn read(cx: &Invocation<'_>, path: &Path) -> Result<Self> {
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
        let secrets = &self.secrets;
        let is_selected = |name: &SecretRef| {
            secrets.get(name).map_or(selector.matches(name), |secret| selector.selects(secret))
        };
        let all = secrets.keys().chain(self.edits.iter().map(|edit| &edit.secret));
        let selected: BTreeSet<_> = all.filter(|name| is_selected(name)).cloned().collect();
        selector.require_matches(&selected.iter().collect(), "Secret in the backup")?;
        if selected.is_empty() {
            return Err(miette!("the backup holds no Secret that is selected"));
        }
        self.secrets.retain(|name, _| selected.contains(name));
        self.edits.retain(|edit| selected.contains(&edit.secret));
        Ok(())
    }

    pub fn environment(&self, cx: &Invocation<'_>, repository: &Repository) -> Result<EnvName> {
        match (self.origin.as_ref().map(|origin| &origin.environment), cx.global.env()?) {
            (Some(saved), Some(asked)) if *saved != asked => {
                Err(miette!("the backup is of environment {saved}, not {asked}")
                    .hint("`sadopt backup --list` shows the kept backups"))
            }
            (Some(saved), _) => Ok(saved.clone()),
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

    /// The Secrets as they are now, if this is the cluster that the backup was made of.
    pub fn read_live(&self, cx: &Invocation<'_>, cluster: &VerifiedCluster) -> Result<Secrets> {
        let live = get_secrets(cx.ui, cluster, &Vec::from_iter(self.secrets.keys().cloned()))?;
        let saved_id = self.origin.as_ref().and_then(|origin| origin.cluster.as_ref());
        check_backup(cluster.identity(), saved_id, &self.secrets, &live, cx.global.trust_cluster)?;
        Ok(live)
    }
}
