//! `sadopt backup`

mod list;
mod state;

use std::path::PathBuf;

use miette::miette;

use crate::adopt::{Operation, counted};
use crate::cli::{
    ChangeSet, Exit, Hint, Impact, Invocation, Result, SelectorArgs, SummaryLine, Target,
    WriteArgs, choose_environment, connect, get_secrets, open_repository_or_folder, select_secrets,
};
use crate::cluster::Purpose;
use crate::repo::{Access, Editor};
use crate::threads::concurrently;

/// Save live Secrets in an encrypted backup, by default every declared one
///
/// Without an inventory, the default is every Secret in the cluster.
///
/// Every backup is kept in .sadopt/backups/, and the newest is also backup.yaml. `sadopt rollback`
/// restores one, and `sops decrypt` reads it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt backup
  sadopt backup -n proc --backup proc.backup.yaml
  sadopt backup --state=tofu
  sadopt backup --list proc/db
  sops decrypt --extract '[\"state\"]' backup.yaml > terraform.tfstate")]
pub struct BackupArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// List the kept backups instead, or those that have a selected Secret
    #[arg(long, conflicts_with_all = ["backup", "state"])]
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
        return list::run(cx, &args.selection, args.write.output);
    }
    let selector = args.selection.selector()?;
    let pulled =
        args.state.as_ref().map(|program| state::pull(cx, program.as_deref())).transpose()?;
    let (env, state) = pulled.unzip();
    let repository = open_repository_or_folder(cx, Access::Write)?;
    let env = env.map_or_else(|| choose_environment(cx, &repository), Ok)?;
    let cluster = connect(cx, &repository, &env, Purpose::Use)?;
    let target = Target::of_cluster(&env, &cluster);
    let entries = repository.inventory.entries(&env)?;
    let mut declared = Vec::from_iter(entries.iter().map(|entry| entry.secret.clone()));
    declared.retain(|secret| args.selection.is_empty() && selector.matches(secret));
    let fetch = || {
        if args.selection.is_empty() && repository.has_inventory() {
            return get_secrets(cx.ui, &cluster, &declared);
        }
        let mut found = select_secrets(cx.ui, &cluster, &selector)?;
        found.require_all(cx.ui, &selector, &target)?;
        found.secrets.append(&mut get_secrets(cx.ui, &cluster, &found.release_records)?);
        Ok(found.secrets)
    };
    let (secrets, editor) = concurrently(fetch, || Editor::open(&repository, &env, &cx.keyring));
    let (secrets, editor) = (secrets?, editor?);
    if secrets.is_empty() && state.is_none() {
        return Err(miette!("there is no Secret to back up").hint(target));
    }

    let mut lines = Vec::new();
    for (name, secret) in &secrets {
        lines.push(SummaryLine::new(Impact::Adds, "save", name, counted(secret.data.len(), "key")));
    }
    for missing in declared.iter().filter(|secret| !secrets.contains_key(secret)) {
        lines.push(SummaryLine::new(Impact::Skips, "skip", missing, "it is not in the cluster"));
    }
    if state.is_some() {
        let unit = repository.layout().unit(&env);
        lines.push(SummaryLine::new(Impact::Adds, "save", unit.display(), "its state"));
    }
    // These edits change nothing. They put the stored side of each Secret into the backup too.
    let saved = secrets.keys().filter_map(|secret| entries.of(secret));
    let edits = Vec::from_iter(saved.map(|entry| editor.stored.start_edit(entry)));
    ChangeSet::new(&editor, Operation::Backup, &edits, lines)
        .saving(target, &secrets)
        .saving_state(state)
        .copying_backup_to(args.backup.as_deref())
        .finish(cx, &args.write)?;
    Ok(Exit::DONE)
}
