//! `sadopt migrate state --write-only`, and the way back.

use std::path::Path;

use miette::miette;

use super::move_state::StateMove;
use super::warn_of_older_states;
use crate::cli::{
    Exit, Hint, Invocation, Protection, Result, WriteArgs, choose_environment, open_repository,
};
use crate::model::ModuleForm;
use crate::repo;
use crate::repo::{Access, Git, ModuleFiles, Root, read_from_git};
use crate::terraform::{MODULE_MAIN_FILE, ModuleCopy};

pub fn run(cx: &Invocation<'_>, form: ModuleForm, args: &WriteArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let unit = repository.unit(&env)?;
    if form == ModuleForm::WriteOnly {
        Protection::WriteOnly.require(cx, &unit)?;
    }
    if unit.module_folder.is_none() || !repository.module(&env).is_sadopt() {
        let error = miette!(
            "write-only needs sadopt's module in this repository, and the unit of {env} runs another"
        );
        return Err(error.hint("`sadopt migrate module` switches it"));
    }
    // Only the current version stops a plan over a write-only state, so a revert must end there.
    let module = ModuleFiles::find(&repository.root, repository.layout(), &[&unit])?;
    if module.copy.is_outdated() || is_outdated_at_head(&repository.root, &module.folder)? {
        return Err(repo::Error::OutdatedModule(module.folder).into());
    }
    let (files, folder) = (module.writes_for(form)?, repository.root.path().join(&unit.folder));
    drop(repository);
    if (StateMove { env, form, files }).run(cx, args)? && form == ModuleForm::WriteOnly {
        warn_of_older_states(cx, &folder);
    }
    Ok(Exit::DONE)
}

fn is_outdated_at_head(root: &Root, module: &Path) -> Result<bool> {
    if Git::at(root.path()).work_tree().is_none() {
        return Ok(false);
    }
    let (_, main) = read_from_git(root, "HEAD", &module.join(MODULE_MAIN_FILE))?;
    Ok(ModuleCopy(main.map(|text| (MODULE_MAIN_FILE, text)).into_iter().collect()).is_outdated())
}
