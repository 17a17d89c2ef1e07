//! `sadopt migrate module`

use std::path::Path;

use miette::miette;

use super::move_state::StateMove;
use crate::cli::{
    Exit, Format, Hint, Impact, Invocation, Result, Summary, SummaryLine, Target, WriteArgs,
    choose_environment, open_repository,
};
use crate::model::{Module, ModuleForm};
use crate::repo::{Access, ModuleFiles, Transaction};
use crate::terraform::NewUnit;

pub fn run(cx: &Invocation<'_>, args: &WriteArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let (root, unit, present) = (&repository.root, repository.unit(&env)?, repository.module(&env));
    let form =
        if present == Module::WriteOnly { ModuleForm::WriteOnly } else { ModuleForm::Sadopt };
    let module = ModuleFiles::find(root, repository.layout(), &[&unit])?;
    let files = module.writes_for(form)?;
    let calls_it = unit.module_folder.is_some() || unit.missing_modules.contains(&module.folder);
    let is_remote = !calls_it && present.is_sadopt();

    if unit.module_folder.is_some() && (files.is_empty() || !present.is_sadopt()) {
        let importers =
            unit.foreign_imports.values().flatten().filter(|block| {
                block.to.as_ref().is_some_and(|to| !unit.has_resource(&to.resource))
            });
        if let Some(file) = unit
            .import_generator
            .iter()
            .filter(|_| !present.is_sadopt())
            .chain(importers.map(|block| &block.file))
            .next()
        {
            let error = miette!(
                "{} has import blocks for your former module, which would fail the plan",
                cx.shown(root, file).display()
            );
            return Err(error.hint("take them out; sadopt writes those that its module needs"));
        }
        drop(repository);
        return StateMove { env, form, files }.run(cx, args).map(|_| Exit::DONE);
    } else if is_remote {
        let error =
            miette!("{} runs sadopt's module from outside this repository", unit.folder.display());
        return Err(error.hint("upgrade it there"));
    }

    let (verb, impact) = if module.copy.is_outdated() {
        ("upgrade", Impact::Replaces)
    } else {
        ("add", Impact::Adds)
    };
    let lines = files.iter().map(|(file, _)| {
        SummaryLine::new(impact, verb, cx.shown(root, &file.path).display(), "sadopt's module")
    });
    let summary = Summary::new(Some(Target::offline(&env)), lines);
    let mut transaction = Transaction::default();
    files.iter().for_each(|(file, text)| transaction.write(file, text.clone()));
    summary.finish(cx, args, None, root, transaction)?;
    if calls_it {
        cx.ui.next("commit the module; `sadopt plan` shows that no Secret changes");
        return Ok(Exit::DONE);
    }
    let new_unit = NewUnit {
        environment: env.as_str(),
        folder: &unit.folder,
        module: &module.folder,
        inventory: repository.layout().inventory(),
        parent: Path::new(""),
    };
    let block = new_unit.switch_block(unit.runner, unit.arguments());
    match args.output {
        Format::Text => cx.ui.raw(format!("\n{block}\n").as_bytes())?,
        Format::Json | Format::Markdown => cx.ui.aside(&block),
    }
    cx.ui.next(format!(
        "put this block in place of your module and its inputs in {}, take out any import blocks that you wrote or generate, and run `sadopt migrate module` again. Until then, do not apply the unit: Terraform would destroy its Secrets. Afterwards it runs only through `sadopt apply` or `sadopt exec --`, also in CI",
        cx.shown(root, &unit.folder).display()
    ));
    Ok(Exit::DONE)
}
