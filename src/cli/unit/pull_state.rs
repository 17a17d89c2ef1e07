//! Reads a unit's state for a command that does not otherwise run Terraform.

use std::path::Path;

use miette::Diagnostic;

use crate::adopt::BlocksError;
use crate::cli::{
    ChildEnvironment, Exit, Hint, Invocation, Result, Terraform, from_any_folder, open_repository,
    program_of,
};
use crate::cluster::Purpose;
use crate::model::EnvName;
use crate::repo::{Access, Repository};
use crate::terraform::State;

/// The state, as the user's own program gives it, with its backend and credentials.
pub fn open_with_state(
    cx: &Invocation<'_>,
    repository: Repository,
    env: &EnvName,
    program: Option<&Path>,
) -> Result<(ChildEnvironment, State)> {
    let unit = repository.unit(env)?;
    let program =
        program.map_or_else(|| program_of(cx, &unit), |program| from_any_folder(cx, program));
    let folder = repository.root.path().join(&unit.folder);
    let child = ChildEnvironment::open(cx, &repository, env.clone(), Purpose::Use)?;
    drop(repository);
    let state = Terraform::in_folder(cx.ui, &child, program, folder).state()?;
    Ok((child, state))
}

/// A command has found, before writing anything, that it needs the addresses in the state.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{reason}")]
#[diagnostic(forward(reason))]
pub struct NeedsState {
    pub env: EnvName,
    pub reason: BlocksError,
}

/// Runs `command`, and if it needs the state, reads that and runs it again. The command cannot read
/// the state itself, because it holds a lock that a sadopt beneath Terragrunt would wait for.
pub fn with_state_if_needed(
    cx: &Invocation<'_>,
    command: impl Fn() -> Result<Exit>,
) -> Result<Exit> {
    let NeedsState { env, reason } = match command() {
        Err(error) => error.downcast()?,
        done => return done,
    };
    let (_, state) =
        open_with_state(cx, open_repository(cx, Access::Read)?, &env, None).map_err(|error| {
            let advice = reason.help().map(|help| help.to_string()).unwrap_or_default();
            error.context(format!("{reason}, and it cannot be read")).hint(advice)
        })?;
    let addresses = state.secrets.into_iter().map(|applied| (applied.secret, applied.address));
    cx.state_addresses.get_or_init(|| addresses.collect());
    command()
}
