//! Finds the repository and the environment that the user means.

use std::path::PathBuf;

use miette::{Context, miette};

use crate::adopt::{evident_environment, listed};
use crate::cli::{Hint, Invocation, Result};
use crate::model::EnvName;
use crate::repo::{
    self, Access, DEFAULT_ENVIRONMENT, Recovery, Repository, Root, has_terraform_files,
};

/// Locks a repository's folder, and says what became of an interrupted command's work.
pub fn lock_root(cx: &Invocation<'_>, folder: PathBuf, access: Access) -> Result<Root> {
    cx.ui.detail(format!("Repository: {}", folder.display()));
    let (root, recovery) =
        Root::lock(folder, access, || cx.ui.note("Waiting for another sadopt to finish..."))?;
    match recovery {
        None => {}
        Some(Recovery::Undone) => {
            cx.ui.warn("an earlier sadopt was interrupted; its work has been undone")
        }
        Some(Recovery::Finished(paths)) => cx.ui.warn(format!(
            "an earlier sadopt was interrupted; its work on {} has been finished",
            listed(paths.iter().map(|path| path.display()))
        )),
    }
    Ok(root)
}

/// The repository around the working folder, locked until it is dropped.
pub fn open_repository(cx: &Invocation<'_>, access: Access) -> Result<Repository> {
    let folder = Root::find(&cx.folder).map_err(|error| match error {
        repo::Error::NoRoot(folder) if has_terraform_files(&folder) => {
            repo::Error::NoInventory(folder)
        }
        error => error,
    });
    Ok(Repository::open(lock_root(cx, folder?, access)?, access)?)
}

/// Likewise, for a command that can do without an inventory. Where there is no repository, it gets
/// the working folder as one that declares nothing.
pub fn open_repository_or_folder(cx: &Invocation<'_>, access: Access) -> Result<Repository> {
    let folder = match Root::find(&cx.folder) {
        Err(repo::Error::NoRoot(_)) => cx.folder.clone(),
        found => found?,
    };
    let root = lock_root(cx, folder, access)?;
    if Root::has_own_files(root.path()) {
        return Ok(Repository::open(root, access)?);
    }
    let env = cx.global.env()?.map_or_else(|| DEFAULT_ENVIRONMENT.parse(), Ok)?;
    Ok(Repository::without_inventory(root, env)?)
}

/// Likewise, for a command that needs a unit.
pub fn open_repository_or_unit(cx: &Invocation<'_>, access: Access) -> Result<Repository> {
    let repository = open_repository_or_folder(cx, access)?;
    if !repository.has_inventory() && !has_terraform_files(repository.root.path()) {
        return Err(repo::Error::NoRoot(cx.folder.clone()))
            .context("this folder has no Terraform files");
    }
    Ok(repository)
}

/// The environment that was named, or the only one that can be meant, or the one that is picked.
pub fn choose_environment(cx: &Invocation<'_>, repository: &Repository) -> Result<EnvName> {
    let env = find_environment(cx, repository)?;
    note_environment(cx, repository, &env);
    Ok(env)
}

/// Has suggested commands name `env`, unless they would choose it by themselves.
pub fn note_environment(cx: &Invocation<'_>, repository: &Repository, env: &EnvName) {
    let is_exported = !cx.global.is_env_typed && cx.global.env().is_ok_and(|named| named.is_some());
    if repository.bindings.len() > 1 && !is_exported {
        cx.ui.name_in_suggestions(env);
    }
}

fn find_environment(cx: &Invocation<'_>, repository: &Repository) -> Result<EnvName> {
    let known = Vec::from_iter(repository.bindings.keys());
    if let Some(env) = cx.global.env()? {
        if !known.contains(&&env) {
            // It may have a unit and no entry yet.
            if !repository.root.path().join(repository.layout().unit(&env)).is_dir() {
                let error = miette!(
                    "there is no environment `{env}`; the repository has [{}]",
                    listed(known)
                );
                return Err(error.hint(format!("`sadopt init --env {env}` adds it")));
            }
            repository.layout().require_room_for(known.len() + 1)?;
        }
        return Ok(env);
    }
    let of_folder = repository.environment_at(&cx.folder);
    if let Some(env) = evident_environment(&repository.bindings, of_folder, cx.global.context()) {
        return Ok(env.clone());
    }
    let picked = cx.ui.choose("Which environment?", known.clone())?;
    picked.cloned().ok_or_else(|| {
        miette!("cannot tell which environment is meant; the repository has [{}]", listed(known))
            .hint("pass --env or set SADOPT_ENV")
    })
}

/// The values file that a command for a whole file means. Among several, the environment decides.
pub fn choose_values_file(cx: &Invocation<'_>, repository: &Repository) -> Result<PathBuf> {
    let mut files = repository.values_files().into_keys();
    match (files.next(), files.next(), repository.layout().shared_values()) {
        (Some(only), None, _) => Ok(only),
        (None, _, Some(shared)) => Ok(shared.to_owned()),
        _ => Ok(repository.layout().values(&choose_environment(cx, repository)?)),
    }
}

/// Fails unless `other`, which a command compares `env` with, is another of the environments.
pub fn require_other_environment(
    repository: &Repository,
    env: &EnvName,
    other: &EnvName,
) -> Result<()> {
    if other == env {
        return Err(
            miette!("{env} is the environment that is worked on").hint("--env names that one")
        );
    } else if !repository.bindings.contains_key(other) {
        let known = listed(repository.bindings.keys());
        return Err(miette!("there is no environment `{other}`; the repository has [{known}]"));
    }
    Ok(())
}
