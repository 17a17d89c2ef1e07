//! `sadopt backup --state`

use std::path::Path;
use std::process::{Command, Stdio};

use miette::{Context, IntoDiagnostic, miette};
use serde::de::IgnoredAny;

use crate::cli::{
    Hint, Invocation, Result, choose_environment, open_repository, prepare_child, program_of,
};
use crate::model::{EnvName, SecretBytes};
use crate::repo::Access;

/// The state, as the user's own program gives it, with its backend and credentials.
pub fn pull(cx: &Invocation<'_>, program: Option<&Path>) -> Result<(EnvName, SecretBytes)> {
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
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
    let _values = prepare_child(cx, &mut command, &repository, &env)?;
    // Terragrunt may run sadopt in its turn.
    drop(repository);

    let name = format!("`{} state pull` in {}", program.display(), unit.folder.display());
    let output = command
        .output()
        .into_diagnostic()
        .context(format!("cannot run {name}"))
        .map_err(|error| error.hint("name the program with --state=PROGRAM"))?;
    let state = SecretBytes::from(output.stdout);
    if !output.status.success() {
        Err(miette!("{name} failed with {}", output.status))
    } else if serde_json::from_slice::<IgnoredAny>(state.expose()).is_err() {
        Err(miette!("{name} printed no state").hint("a unit has none before its first apply"))
    } else {
        Ok((env, state))
    }
}
