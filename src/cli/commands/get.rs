//! `sadopt get`

use crate::adopt::{declared, listed};
use crate::cli::Exit;
use crate::cli::error::{Context, Error, Result};
use crate::cli::invocation::Invocation;
use crate::model::SecretKeyName;
use crate::repo;
use crate::repo::Access;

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
    let repository = cx.repository(Access::Read)?;
    let env = cx.environment(&repository)?;
    let values = repository.values(&cx.keyring)?;
    let values = values.ok_or_else(|| repo::Error::Missing(repository.config.values.clone()))?;
    let data = match values.of(&env, &args.key)? {
        Some(data) => data,
        None => {
            let entries = repository.inventory.entries(&env)?;
            let entry = declared(&entries, &args.key)?;
            values.of(&env, entry.key().as_str())?.ok_or_else(|| {
                Error::new(format!("no values are stored for {}", entry.secret))
                    .hint(format!("`sadopt capture {}` stores the live ones", entry.secret))
            })?
        }
    };
    let value = data.get(&args.data_key).ok_or_else(|| {
        Error::new(format!(
            "`{}` has no stored key `{}`; it has [{}]",
            args.key,
            args.data_key,
            listed(data.keys())
        ))
    })?;
    let bytes =
        value.decode().context(format!("cannot decode `{}` of `{}`", args.data_key, args.key))?;
    cx.ui.raw(bytes.expose())?;
    Ok(Exit::DONE)
}
