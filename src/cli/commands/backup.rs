//! `sadopt backup`

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Serialize;

use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::live::concurrently;
use crate::cli::markdown::Markdown;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::table::{Cell, Table};
use crate::cli::text::counted;
use crate::cli::ui::Report;
use crate::cli::{Error, Exit, Invocation, Result, Ui};
use crate::repo::{Access, Backup, KeptBackup};

/// Save live Secrets in an encrypted backup, by default every declared one
///
/// Every backup is kept in .sadopt/backups/, and the newest is also backup.yaml. `sadopt rollback`
/// restores one, and `sops decrypt` reads it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt backup
  sadopt backup -n proc --backup proc.backup.yaml
  sadopt backup --list")]
pub struct BackupArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// List the kept backups instead
    #[arg(long, conflicts_with_all = ["SelectorArgs", "backup"])]
    list: bool,
    /// Copy the backup here instead of to backup.yaml
    #[arg(long, value_name = "PATH")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &BackupArgs) -> Result<Exit> {
    if args.list {
        return list(cx, args);
    }
    let selector = args.selection.selector()?;
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let copy = repository.root.backup_copy(
        args.backup
            .as_ref()
            .map(|path| cx.folder.join(path))
            .as_deref(),
    )?;
    let connection = cx.connect(&env, repository.binding(&env))?;
    let entries = repository.inventory.entries(&env)?;
    let declared: Vec<_> = entries
        .iter()
        .map(|entry| entry.secret.clone())
        .filter(|secret| selector.matches(secret))
        .collect();
    let fetch = || {
        if args.selection.is_empty() {
            return connection.get(cx, &declared);
        }
        let (place, found) = connection.select(cx, &selector)?;
        found.require_all(cx, &selector, &place)?;
        let mut secrets = found.secrets;
        secrets.append(
            &mut connection
                .cluster
                .get_secrets(&found.release_records, &|_| {})?,
        );
        Ok((place, secrets))
    };
    let (found, editor) = concurrently(fetch, || repository.editor(&env, &cx.keyring));
    let ((place, secrets), editor) = (found?, editor?);
    if secrets.is_empty() {
        return Err(Error::new("there is no Secret to back up").hint(place));
    }

    let held = secrets.keys().filter_map(|secret| entries.of(secret));
    let backup = Backup {
        origin: place.origin("backup"),
        secrets: Cow::Borrowed(&secrets),
        revisions: held.map(|entry| editor.holdings.revision(entry)).collect(),
        state: None,
    };
    let transaction = editor.values.stage_backup(&backup, copy.as_ref())?;
    let saved = (secrets.iter()).map(|(name, secret)| {
        Step::new(
            Weight::Adds,
            "save",
            name,
            counted(secret.data.len(), "key"),
        )
    });
    let missing = (declared
        .iter()
        .filter(|secret| args.selection.is_empty() && !secrets.contains_key(secret)))
    .map(|secret| Step::new(Weight::Skips, "skip", secret, "it is not in the cluster"));
    Plan::new(Some(place), saved.chain(missing)).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}

fn list(cx: &Invocation<'_>, args: &BackupArgs) -> Result<Exit> {
    let repository = cx.repository(Access::Read)?;
    let mut backups = repository.root.kept_backups()?;
    if let Some(env) = cx.global.env()? {
        backups.retain(|backup| backup.environment == env.as_str());
    }
    for backup in &mut backups {
        backup.path = cx.shown(&repository.root, &backup.path);
    }
    cx.ui.report(&Kept { backups }, args.write.output)?;
    Ok(Exit::DONE)
}

#[derive(Serialize)]
struct Kept {
    backups: Vec<KeptBackup>,
}

impl Kept {
    fn table(&self) -> Table {
        let rows = self.backups.iter().map(|backup| {
            let created = backup.created.strftime("%Y-%m-%d %H:%M:%S UTC");
            [
                Cell::prose(created),
                Cell::name(&backup.environment),
                Cell::name(&backup.command),
                Cell::name(backup.path.display()),
            ]
        });
        Table::new(["Created", "Environment", "Command", "File"], rows)
    }

    fn total(&self) -> String {
        format!("{} kept", counted(self.backups.len(), "backup"))
    }
}

impl Report for Kept {
    fn text(&self, ui: &Ui) -> String {
        format!("{}{}.\n", self.table().to_text(ui.width()), self.total())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.total()).table(&self.table())
    }
}
