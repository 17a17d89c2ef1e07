//! `sadopt get`

use miette::{Context, miette};

use crate::adopt::{KeyError, find_entry, listed};
use crate::cli::{Exit, Hint, Invocation, Result, choose_environment, open_repository};
use crate::model::{EnvName, SecretData, SecretKeyName};
use crate::repo::{Access, Git, Repository};
use crate::threads::concurrently;

/// Print one stored value, in clear
///
/// Prints the bytes that the Secret holds: not base64, and with no newline added.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt get checklists-kafka-secret password
  sadopt get proc/db password --rev 'HEAD~3'
  sadopt get proc/web-tls tls.crt | openssl x509 -noout -enddate")]
pub struct GetArgs {
    /// The resource key, or the Secret as namespace/name
    key: String,
    /// The key within the Secret
    data_key: SecretKeyName,
    /// Print the value as it was at this git revision
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
}

pub fn run(cx: &Invocation<'_>, args: &GetArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let data = match &args.rev {
        Some(revision) => earlier_values(cx, &repository, &env, &args.key, revision)?,
        None => present_values(cx, &repository, &env, &args.key)?,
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

fn present_values(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    name: &str,
) -> Result<SecretData> {
    let (values, entries) = concurrently(
        || repository.values_file(env)?.decrypt(&cx.keyring),
        || repository.inventory.entries(env),
    );
    let values = values?;
    Ok(match find_entry(&entries?, name) {
        Ok(entry) => values.of(env, entry.key().as_str())?.ok_or_else(|| {
            miette!("no values are stored for {}", entry.secret)
                .hint(format!("`sadopt capture {}` stores the live ones", entry.secret))
        })?,
        // Values may have lost their entry, and are then still worth getting out.
        Err(error @ KeyError::Unknown { .. }) => values.of(env, name)?.ok_or(error)?,
        Err(error) => return Err(error.into()),
    })
}

/// `name` is the Secret, its present resource key, or the one that it had then.
fn earlier_values(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    name: &str,
    revision: &str,
) -> Result<SecretData> {
    let commit = Git::at(repository.root.path()).commit(revision)?;
    let (past, present) =
        (repository.stored_at(env, &commit, &cx.keyring)?, repository.inventory.entries(env)?);
    let secret = &find_entry(&present, name).or_else(|_| find_entry(&past.entries, name))?.secret;
    let values = past.entries.of(secret).and_then(|entry| past.values_of(entry));
    values.cloned().ok_or_else(|| {
        miette!("no values were stored for {secret} at `{revision}`")
            .hint(format!("`sadopt log {secret}` shows its commits"))
    })
}
