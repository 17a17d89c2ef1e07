//! `sadopt decrypt`

use crate::cli::{Exit, Invocation, Result, open_repository};
use crate::repo::Access;

/// Print the values file in clear
///
/// Unlike `sops decrypt`, it quotes every string, so that Terraform's yamldecode cannot take
/// base64 for a number. `sadopt exec` does the same without putting values on a disk.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  (umask 077; sadopt decrypt > \"$INFRA_SECRET_VALUES_FILE\")")]
pub struct DecryptArgs {}

pub fn run(cx: &Invocation<'_>, _: &DecryptArgs) -> Result<Exit> {
    // The lock is let go before a slow reader can hold it up.
    let values = open_repository(cx, Access::Apply)?
        .values_file()?
        .decrypt(&cx.keyring)?
        .sops
        .to_clear_yaml();
    cx.ui.raw(values.expose())?;
    Ok(Exit::DONE)
}
