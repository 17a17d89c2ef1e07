//! `sadopt migrate`

use miette::miette;

use crate::cli::{
    Exit, Hint, Impact, Invocation, Result, Summary, SummaryLine, Target, WriteArgs,
    choose_environment, open_repository, warn_of_kept_backups,
};
use crate::repo::{Access, Transaction, ValuesMigration};

/// Change how the repository is laid out, without touching a Secret
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sadopt migrate values -e prod --age age1...")]
pub struct MigrateArgs {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Give an environment a values file of its own, with its own readers
    ///
    /// In one transaction, moves its values out of the shared file under a new data key, gives the
    /// new file a rule in .sops.yaml, and encrypts the environment's backups for its new readers.
    #[command(after_help = "Examples:\n  sadopt migrate values -e prod --age age1...,age1...")]
    Values {
        /// The age recipients of the new file, separated by commas
        #[arg(long, value_name = "RECIPIENTS")]
        age: String,
        #[command(flatten)]
        write: WriteArgs,
    },
}

pub fn run(cx: &Invocation<'_>, args: &MigrateArgs) -> Result<Exit> {
    let What::Values { age, write } = &args.what;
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
