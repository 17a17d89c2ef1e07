//! `sadopt backup`

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;
use serde::de::IgnoredAny;

use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::error::Context;
use crate::cli::invocation::program_of;
use crate::cli::markdown::Markdown;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::table::{Cell, Table};
use crate::cli::text::counted;
use crate::cli::ui::Report;
use crate::cli::{Error, Exit, Invocation, Result, Ui};
use crate::repo::{Access, Backup, EnvName, KeptBackup};
use crate::sensitive::SecretBytes;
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
        return list(cx, args);
    }
    let selector = args.selection.selector()?;
    let pulled =
        args.state.as_ref().map(|program| pull_state(cx, program.as_deref())).transpose()?;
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
        let (place, found) = connection.select(cx, &selector)?;
        found.require_all(cx, &selector, &place)?;
        let mut secrets = found.secrets;
        secrets.append(&mut connection.cluster.get_secrets(&found.release_records, &|_| {})?);
        Ok((place, secrets))
    };
    let (found, editor) = concurrently(fetch, || repository.editor(&env, &cx.keyring));
    let ((place, secrets), editor) = (found?, editor?);
    if secrets.is_empty() && state.is_none() {
        return Err(Error::new("there is no Secret to back up").hint(place));
    }

    let held = secrets.keys().filter_map(|secret| entries.of(secret));
    let backup = Backup {
        origin: place.origin("backup"),
        secrets: Cow::Borrowed(&secrets),
        revisions: held.map(|entry| editor.holdings.revision(entry)).collect(),
        state,
    };
    let transaction = cx.stage_backup(&editor, &backup, args.backup.as_deref())?;
    let saved = (secrets.iter()).map(|(name, secret)| {
        Step::new(Weight::Adds, "save", name, counted(secret.data.len(), "key"))
    });
    let missing = (declared
        .iter()
        .filter(|secret| args.selection.is_empty() && !secrets.contains_key(secret)))
    .map(|secret| Step::new(Weight::Skips, "skip", secret, "it is not in the cluster"));
    let unit = repository.config.unit_folder(&env);
    let state =
        backup.state.iter().map(|_| Step::new(Weight::Adds, "save", unit.display(), "its state"));
    Plan::new(Some(place), saved.chain(missing).chain(state)).carry_out(
        cx,
        &args.write,
        None,
        &repository.root,
        transaction,
    )?;
    Ok(Exit::DONE)
}

/// The state, as the user's own program gives it, with its backend and credentials.
fn pull_state(cx: &Invocation<'_>, program: Option<&Path>) -> Result<(EnvName, SecretBytes)> {
    let repository = cx.repository(Access::Read)?;
    let env = cx.environment(&repository)?;
    let unit = repository.unit(&env)?;
    let program = program.unwrap_or(Path::new(program_of(unit.runner)));
    // A relative path is meant from here, not from the unit.
    let mut command = Command::new(if program.components().count() > 1 {
        cx.folder.join(program)
    } else {
        program.into()
    });
    command
        .args(["state", "pull"])
        .current_dir(repository.root.path().join(&unit.folder))
        .stderr(Stdio::inherit());
    let _values = cx.prepare(&mut command, &repository, &env)?;
    // Terragrunt may run sadopt in its turn.
    drop(repository);

    let name = format!("`{} state pull` in {}", program.display(), unit.folder.display());
    let output = command
        .output()
        .context(format!("cannot run {name}"))
        .map_err(|error| error.hint("name the program with --state=PROGRAM"))?;
    let state = SecretBytes::from(output.stdout);
    if !output.status.success() {
        Err(Error::new(format!("{name} failed with {}", output.status)))
    } else if serde_json::from_slice::<IgnoredAny>(state.expose()).is_err() {
        Err(Error::new(format!("{name} printed no state"))
            .hint("a unit has none before its first apply"))
    } else {
        Ok((env, state))
    }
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
