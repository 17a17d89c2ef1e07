//! What every command starts from: the repository and the environment that the user means.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::args::GlobalArgs;
use super::error::{Context, Error, Result};
use super::output::ui::Ui;
use crate::adopt::listed;
use crate::model::EnvName;
use crate::repo::{Access, Backup, Editor, Recovery, Repository, Root, Transaction};
use crate::sops::Keyring;
use crate::threads::Background;

pub struct Invocation<'a> {
    pub ui: &'a Ui,
    pub global: GlobalArgs,
    pub keyring: Keyring,
    /// The working folder, after `-C`.
    pub folder: PathBuf,
    /// git is slow to answer in a large work tree, so it is awaited as late as can be.
    conflicts: OnceLock<Background<Vec<PathBuf>>>,
}

impl<'a> Invocation<'a> {
    pub fn start(global: GlobalArgs, ui: &'a Ui) -> Result<Self> {
        if let Some(folder) = &global.directory {
            std::env::set_current_dir(folder)
                .context(format!("cannot change to {}", folder.display()))?;
        }
        Ok(Self {
            folder: std::env::current_dir().context("cannot find the working folder")?,
            keyring: Keyring::from_env(),
            conflicts: OnceLock::new(),
            global,
            ui,
        })
    }

    /// Locks a repository's folder, and says what became of an interrupted command's work.
    pub fn lock(&self, folder: PathBuf, access: Access) -> Result<Root> {
        self.ui.detail(format!("Repository: {}", folder.display()));
        let (root, recovery) =
            Root::lock(folder, access, || self.ui.note("Waiting for another sadopt to finish..."))?;
        match recovery {
            None => {}
            Some(Recovery::Undone) => {
                self.ui.warn("an earlier sadopt was interrupted; its work has been undone")
            }
            Some(Recovery::Finished(paths)) => self.ui.warn(format!(
                "an earlier sadopt was interrupted; its work on {} has been finished",
                listed(paths.iter().map(|path| path.display()))
            )),
        }
        Ok(root)
    }

    /// The repository around the working folder, locked until it is dropped.
    pub fn repository(&self, access: Access) -> Result<Repository> {
        let repository = Repository::open(self.lock(Root::find(&self.folder)?, access)?)?;
        if access == Access::Write {
            self.search_for_conflicts(&repository);
        }
        Ok(repository)
    }

    /// The repository, for a command that only reads it but leads to an apply.
    pub fn repository_to_apply(&self) -> Result<Repository> {
        self.repository(Access::Read).inspect(|repository| self.search_for_conflicts(repository))
    }

    fn search_for_conflicts(&self, repository: &Repository) {
        let search = repository.root.conflict_search(&repository.config);
        self.conflicts.get_or_init(|| Background::start(search));
    }

    /// Fails if git has a file in conflict, and the repository was opened to write or to apply.
    pub fn require_no_conflict(&self) -> Result<()> {
        match self.conflicts.get().and_then(|search| search.outcome().first()) {
            None => Ok(()),
            Some(path) => Err(Error::new(format!(
                "git has {} in conflict, so it may lack the other side's changes",
                path.display()
            ))
            .hint("run `sadopt merge-driver --repair`, and then `git add`")),
        }
    }

    /// The environment that was named, or else the only one that can be meant.
    pub fn environment(&self, repository: &Repository) -> Result<EnvName> {
        let known: Vec<_> = repository.environments()?.into_iter().collect();
        let unit = |env| repository.root.path().join(repository.config.unit_folder(env));
        if let Some(env) = self.global.env()? {
            return if known.contains(&env) || unit(&env).is_dir() {
                Ok(env)
            } else {
                Err(Error::new(format!(
                    "there is no environment `{env}`; the repository has [{}]",
                    listed(&known)
                ))
                .hint(format!("`sadopt init --env {env}` adds it")))
            };
        }
        let has_context = |env| {
            self.global
                .context()
                .is_some_and(|name| repository.binding(env).context.as_deref() == Some(name))
        };
        let only = |fits: Vec<&EnvName>| {
            if let [env] = fits[..] { Some(env.clone()) } else { None }
        };
        let evident = only(known.iter().collect())
            .or(repository.environment_at(&self.folder)?)
            .or_else(|| only(known.iter().filter(|env| has_context(env)).collect()));
        match evident {
            Some(env) => Ok(env),
            None => self.ui.choose("Which environment?", known.clone())?.ok_or_else(|| {
                Error::new(format!(
                    "cannot tell which environment is meant; the repository has [{}]",
                    listed(&known)
                ))
                .hint("pass --env or set SADOPT_ENV")
            }),
        }
    }

    /// The writes that keep `backup`, and copy it to the `chosen` path or to backup.yaml.
    pub fn stage_backup(
        &self,
        editor: &Editor<'_>,
        backup: &Backup<'_>,
        chosen: Option<&Path>,
    ) -> Result<Transaction> {
        let root = &editor.repository.root;
        let copy = root.backup_copy(chosen.map(|path| self.folder.join(path)).as_deref())?;
        let mut transaction = editor.values.stage_backup(backup, copy.as_ref())?;
        match &copy {
            Some(copy) if chosen.is_none() && !copy.exists() => {
                root.hide_from_git(&copy.path, &mut transaction)?
            }
            Some(_) => {}
            None => self.ui.warn(
                "backup.yaml is not sadopt's, and stays as it is; roll back from the file in \
                 .sadopt/backups",
            ),
        }
        Ok(transaction)
    }

    /// A path from the root, as it is typed in the working folder.
    pub fn shown(&self, root: &Root, path: &Path) -> PathBuf {
        let absolute = root.path().join(path);
        absolute.strip_prefix(&self.folder).map_or(absolute.clone(), Path::to_owned)
    }
}
