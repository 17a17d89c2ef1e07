//! `sadopt backup`

mod list;
mod state;

use std::borrow::Cow;
use std::path::PathBuf;

use crate::cli::Exit;
use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::output::text::counted;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::repo::{Access, Backup};
use crate::threads::concurrently;

/// Save live Secrets in an encrypted backup, by default every declared one
///
/// Every backup is kept in .sadopt/backups/, and the newest is also backup.yaml. `sadopt rollback`
/// restores one, and `sops decrypt` reads it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt backup
  sadopt backup -n proc --backup proc.backup.yaml
  sadopt backup --state=tofu
  sadopt backup --list
  sops decrypt --extract '[\"state\"]' backup.yaml > terraform.tfstate")]
pub struct BackupArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// List the kept backups instead
    #[arg(long, conflicts_with_all = ["SelectorArgs", "backup", "state"])]
    list: bool,
    /// Add the unit's state, pulled with this program; by default terragrunt, terraform or tofu
    #[arg(long, value_name = "PROGRAM", require_equals = true)]
    state: Option<Option<PathBuf>>,
    /// Copy the backup here instead of to backup.yaml
    #[arg(long, value_name = "PATH")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &BackupArgs) -> Result<Exit> {
    if args.list {
        return list::run(cx, args.write.output);
    }
    let selector = args.selection.selector()?;
    let pulled =
        args.state.as_ref().map(|program| state::pull(cx, program.as_deref())).transpose()?;
    let (env, state) = pulled.unzip();
    let repository = cx.repository(Access::Write)?;
    let env = env.map_or_else(|| cx.environment(&repository), Ok)?;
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
        let (target, found) = connection.select(cx, &selector)?;
        found.require_all(cx, &selector, &target)?;
        let mut secrets = found.secrets;
        secrets.append(&mut connection.cluster.get_secrets(&found.release_records, &|_| {})?);
        Ok((target, secrets))
    };
    let (found, editor) = concurrently(fetch, || repository.editor(&env, &cx.keyring));
    let ((target, secrets), editor) = (found?, editor?);
    if secrets.is_empty() && state.is_none() {
        return Err(Error::new("there is no Secret to back up").hint(target));
    }

    let held = secrets.keys().filter_map(|secret| entries.of(secret));
    let backup = Backup {
        origin: target.origin("backup"),
        secrets: Cow::Borrowed(&secrets),
        edits: held.map(|entry| editor.stored_env.edit(entry)).collect(),
        state,
    };
    let transaction = cx.stage_backup(&editor, &backup, args.backup.as_deref())?;
    let saved = (secrets.iter()).map(|(name, secret)| {
        SummaryLine::new(Impact::Adds, "save", name, counted(secret.data.len(), "key"))
    });
    let missing = (declared
        .iter()
        .filter(|secret| args.selection.is_empty() && !secrets.contains_key(secret)))
    .map(|secret| SummaryLine::new(Impact::Skips, "skip", secret, "it is not in the cluster"));
    let unit = repository.config.unit_folder(&env);
    let state = backup
        .state
        .iter()
        .map(|_| SummaryLine::new(Impact::Adds, "save", unit.display(), "its state"));
    Summary::new(Some(target), saved.chain(missing).chain(state)).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}
