//! `sadopt exec`

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use miette::{Context, IntoDiagnostic, miette};

use crate::adopt::{Operation, Scope, compare};
use crate::cli::{
    AllowArgs, ChildEnvironment, Exit, Hint, Invocation, Report, Result, Terraform, cancelled,
    choose_environment, get_secrets, open_repository, review_for_child,
};
use crate::cluster::Purpose;
use crate::model::EnvName;
use crate::repo::{Access, Repository, read_backups};
use crate::terraform::{ApplyCommand, CommandLine, RunError};

/// Run a command with the decrypted values and the checked context
///
/// Checks that the context leads to the environment's cluster, decrypts the values, and then
/// becomes the command, so its signals and exit code are the command's own. It sets
/// INFRA_SECRET_VALUES_FILE, KUBE_CONTEXT, KUBECONFIG, the Kubernetes provider's variables and, for an encrypted state, TF_ENCRYPTION.
/// On Linux the values stay in memory. They are gone when the command ends, however it ends.
///
/// An apply or destroy of one unit is planned first, and gets the checks and the backup of
/// `sadopt apply`. Before any other command, the live Secrets that differ from the stored values
/// are backed up.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt exec -- terraform -chdir=live/stage/secrets plan
  sadopt exec -e prod -- terragrunt --working-dir live/prod/secrets apply")]
pub struct ExecArgs {
    #[command(flatten)]
    allow: AllowArgs,
    /// The program to run
    program: OsString,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(cx: &Invocation<'_>, args: &ExecArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Apply)?;
    let variable = &|name: &str| env::var_os(name);
    let line = CommandLine { program: &args.program, arguments: &args.arguments, variable };
    let env = environment(cx, &repository, line)?;
    let unit_folder = repository.root.path().join(repository.layout().unit(&env));
    let child = ChildEnvironment::open(cx, &repository, env, Purpose::Use)?;
    drop(repository);
    let Some(apply) = ApplyCommand::recognise(line) else {
        back_up_differing(cx, &child)
            .context("cannot back up the live Secrets, so the command was not run")?;
        return become_command(child.command(&args.program).args(&args.arguments));
    };
    let is_of_unit = folder_of(cx, line) == unit_folder.canonicalize().unwrap_or(unit_folder);
    let scope = if is_of_unit && !apply.is_narrowed { Scope::WholeUnit } else { Scope::Part };
    apply_through_gate(cx, args, &child, &apply, &scope).or_else(|error| {
        // A script sees the exit code that Terraform would have given it.
        let Some(code) = error.downcast_ref().and_then(RunError::exit_code) else {
            return Err(error);
        };
        cx.ui.error(&error);
        Ok(Exit(code))
    })
}

fn become_command(command: &mut Command) -> Result<Exit> {
    Err(command.exec())
        .into_diagnostic()
        .context(format!("cannot run {}", command.get_program().display()))
}

fn apply_through_gate(
    cx: &Invocation<'_>,
    args: &ExecArgs,
    child: &ChildEnvironment,
    apply: &ApplyCommand,
    scope: &Scope,
) -> Result<Exit> {
    let terraform =
        Terraform::in_folder(cx.ui, child, args.program.clone().into(), cx.folder.clone())
            .following(apply);
    let made;
    let (file, scope) = match &apply.plan_file {
        // It may have been made with -target.
        Some(file) => (Path::new(file), &Scope::Part),
        None => {
            made = terraform.plan(&apply.for_plan)?;
            (made.path(), scope)
        }
    };
    let mut plan = terraform.show(file)?;
    let reviewed = review_for_child(cx, child, &mut plan, Some(scope), &args.allow)?;
    reviewed.warn_of_needless_allows(cx.ui);
    cx.ui.aside(&reviewed.report.text(cx.ui));
    if reviewed.report.stopped {
        return Ok(Exit::FINDINGS);
    }
    if plan.has_changes() && apply.plan_file.is_none() && !apply.is_approved && !answers_yes(cx) {
        cx.ui.error(&cancelled());
        return Ok(Exit::FINDINGS);
    }
    reviewed.back_up(cx, child)?;
    become_command(terraform.command(&["apply"], &apply.for_apply).arg(file))
}

/// Terraform does not ask about a saved plan, so this asks as it would have.
fn answers_yes(cx: &Invocation<'_>) -> bool {
    cx.ui.aside("Apply this plan? Only `yes` is accepted: ");
    io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line.trim() == "yes"))
}

fn back_up_differing(cx: &Invocation<'_>, child: &ChildEnvironment) -> Result<()> {
    let stored = &child.stored;
    let declared = Vec::from_iter(stored.entries.iter().map(|entry| entry.secret.clone()));
    let mut live = get_secrets(cx.ui, &child.cluster, &declared)?;
    live.retain(|name, secret| {
        stored.entries.of(name).is_some_and(|entry| {
            !compare(entry, stored.values_of(entry), &stored.module, Some(secret))
                .differences
                .is_empty()
        })
    });
    if !live.is_empty() {
        let differing = BTreeSet::from_iter(live.keys().cloned());
        let histories =
            read_backups(&child.reopen(cx, Access::Read)?, &child.env, &differing, &cx.keyring)?;
        live.retain(|name, secret| {
            let backups = histories.get(name).into_iter().flat_map(|history| &history.backups);
            !backups
                .filter_map(|backup| backup.live.as_ref())
                .any(|saved| saved.data == secret.data)
        });
    }
    child.back_up(cx, Operation::Exec, &live, None).map(drop)
}

/// The folder that the command works in.
fn folder_of(cx: &Invocation<'_>, line: CommandLine<'_>) -> PathBuf {
    let folder = cx.folder.join(line.working_folder());
    folder.canonicalize().unwrap_or(folder)
}

/// One environment's unit must never be run against another's cluster.
fn environment(
    cx: &Invocation<'_>,
    repository: &Repository,
    line: CommandLine<'_>,
) -> Result<EnvName> {
    let owner = repository.environment_at(&folder_of(cx, line)).cloned();
    match (owner, cx.global.env()?) {
        (Some(owner), Some(named)) if owner != named => {
            Err(miette!("the command runs in a folder of {owner}, but the environment is {named}")
                .hint(format!("pass --env {owner}, or run it in the folder of {named}")))
        }
        (Some(owner), _) => Ok(owner),
        (None, _) if line.runs_many_units() && repository.bindings.len() > 1 => {
            Err(miette!("this would run the units of every environment against one cluster")
                .hint("add --working-dir with one environment's folder, such as live/stage"))
        }
        (None, _) => choose_environment(cx, repository),
    }
}
