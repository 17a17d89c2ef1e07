//! `sadopt get`

use miette::{Context, miette};

use crate::adopt::{KeyError, find_entry, listed};
use crate::cli::{Exit, Hint, Invocation, Result, choose_environment, open_repository};
use crate::model::SecretKeyName;
use crate::repo::Access;
use crate::threads::concurrently;

/// Print one stored value, in clear
///
/// Prints the bytes that the Secret holds: not base64, and with no newline added.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt get checklists-kafka-secret password
  sadopt get proc/web-tls tls.crt | openssl x509 -noout -enddate")]
pub struct GetArgs {
    /// The resource key, or the Secret as namespace/name
    key: String,
    /// The key within the Secret
    data_key: SecretKeyName,
}

pub fn run(cx: &Invocation<'_>, args: &GetArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let (values, entries) = concurrently(
        || repository.values_file(&env)?.decrypt(&cx.keyring),
        || repository.inventory.entries(&env),
    );
    let values = values?;
    let data = match find_entry(&entries?, &args.key) {
        Ok(entry) => values.of(&env, entry.key().as_str())?.ok_or_else(|| {
            miette!("no values are stored for {}", entry.secret)
                .hint(format!("`sadopt capture {}` stores the live ones", entry.secret))
        })?,
        // Values may have lost their entry, and are then still worth getting out.
        Err(error @ KeyError::Unknown { .. }) => values.of(&env, &args.key)?.ok_or(error)?,
        Err(error) => return Err(error.into()),
    };
    let value = data.get(&args.data_key).ok_or_else(|| {
        miette!(
            "`{}` has no stored key `{}`; it has [{}]",
            args.key,
            args.data_key,
            listed(data.keys())
        )
    })?;
    let bytes =
        value.decode().context(format!("cannot decode `{}` of `{}`", args.data_key, args.key))?;
    cx.ui.raw(bytes.expose())?;
    Ok(Exit::DONE)
}
