//! `sadopt backup --state`

use std::path::Path;

use miette::miette;

use crate::cli::{
    Hint, Invocation, Result, choose_environment, open_repository_or_unit, open_with_state,
};
use crate::model::{EnvName, SecretBytes};
use crate::repo::Access;

pub fn pull(cx: &Invocation<'_>, program: Option<&Path>) -> Result<(EnvName, SecretBytes)> {
    let repository = open_repository_or_unit(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    match open_with_state(cx, repository, &env, program)?.1.json {
        Some(state) => Ok((env, state)),
        None => {
            Err(miette!("`state pull` printed no state")
                .hint("a unit has none before its first apply"))
        }
    }
}
