//! `sadopt decrypt`

use crate::cli::{Exit, Invocation, Result, choose_values_file, open_repository};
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
    let repository = open_repository(cx, Access::Apply)?;
    let file = repository.values_file_at(&choose_values_file(cx, &repository)?)?;
    let values = file.decrypt(&cx.keyring)?.sops.to_clear_yaml();
    // The lock is let go before a slow reader can hold it up.
    drop(repository);
    cx.ui.raw(values.expose())?;
    Ok(Exit::DONE)
}
