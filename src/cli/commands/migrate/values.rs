//! `sadopt migrate values`

use miette::miette;

use crate::cli::{
    Exit, Hint, Impact, Invocation, Result, Summary, SummaryLine, Target, WriteArgs,
    choose_environment, open_repository, warn_of_kept_backups,
};
use crate::repo::{Access, Transaction, ValuesMigration};

pub fn run(cx: &Invocation<'_>, age: &str, write: &WriteArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Write)?;
    let (env, root) = (choose_environment(cx, &repository)?, &repository.root);
    let path = repository.layout().values(&env);
    if repository
        .values_files()
        .get(&path)
        .is_none_or(|sharing| sharing.iter().all(|other| *other == env))
    {
        let error = miette!("{} holds the values of {env} alone already", path.display());
        return Err(error.hint(format!(
            "`sadopt keys add -e {env}` and `sadopt keys remove -e {env}` change its readers"
        )));
    }
    let migration = ValuesMigration::new(&repository, &env, age, &cx.keyring)?;
    if let [include, ..] = &migration.includes_naming_shared()?[..] {
        let error = miette!(
            "{} reads {} for every environment, and would find no values of {env} in it",
            include.display(),
            path.display()
        );
        return Err(
            error.hint("make it read INFRA_SECRET_VALUES_FILE, or move that line into each unit")
        );
    }
    let mut transaction = Transaction::default();
    warn_of_kept_backups(cx, migration.stage(&cx.keyring, &mut transaction)?);
    let detail = format!(
        "from `{}` to `{}`, under a new data key",
        path.display(),
        migration.file.path.display()
    );
    let summary = Summary::new(
        Some(Target::offline(&env)),
        [SummaryLine::new(Impact::Replaces, "move", format!("the values of {env}"), detail)],
    );
    if summary.finish(cx, write, Some("Move them?"), root, transaction)? {
        cx.ui.warn(format!("git history still holds the present values of {env} for the old readers, and so does any backup that was copied elsewhere; change the values that they must not know"));
    }
    Ok(Exit::DONE)
}
