//! `sadopt set`

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use miette::miette;
use zeroize::Zeroizing;

use crate::adopt::{Operation, SetEffect, find_entry, require_decoding, set};
use crate::cli::{
    ChangeSet, Exit, Hint, Impact, Invocation, Result, SummaryLine, WriteArgs, advise_on_apply,
    choose_environment, open_repository, read_input,
};
use crate::model::{MAX_DATA_BYTES, SecretBytes, SecretKeyName};
use crate::repo::{Access, Editor};
use crate::terraform::{Decoding, UnitError};

/// Store one value
///
/// The value comes from standard input, a file, a hidden prompt or --generate, and is taken byte
/// for byte: sadopt does the base64. `sadopt rollback` undoes it, from its backup.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt set checklists-kafka-secret password
  sadopt set proc/web-tls tls.key --from-file key.pem
  sadopt set proc/session signing-key --generate 64
  printf %s \"$TOKEN\" | sadopt set proc/ci token --yes")]
pub struct SetArgs {
    /// The resource key, or the Secret as namespace/name
    key: String,
    /// The key within the Secret
    data_key: String,
    /// Takes what would be an unexpected argument, which the parser's error would print.
    #[arg(hide = true)]
    stray: Vec<OsString>,
    /// Read the value from this file
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Make up a value of this many letters and digits [default: 32]
    #[arg(
        long,
        value_name = "LENGTH",
        num_args = 0..=1,
        default_missing_value = "32",
        value_parser = clap::value_parser!(u32).range(1..=MAX_DATA_BYTES as i64),
        conflicts_with = "from_file"
    )]
    generate: Option<u32>,
    /// Accept an empty value, which otherwise counts as a failed pipe
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &SetArgs) -> Result<Exit> {
    if !args.stray.is_empty() || args.data_key.contains('=') {
        return Err(miette!(
            "a value is never taken from an argument, where other users and the shell's history \
             see it",
        )
        .hint("leave it out to be asked for it, pipe it in, or pass --from-file"));
    }
    let key: &SecretKeyName = &args.data_key.parse()?;
    let value = read_value(cx, args, key)?;
    if value.is_empty() && !args.allow_empty {
        return Err(miette!("the value is empty").hint("pass --allow-empty if that is meant"));
    }
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let entry = find_entry(&editor.stored.entries, &args.key)?;
    let decoding = match repository.unit(&env) {
        Err(UnitError::Missing(_)) => Decoding::Unknown,
        unit => unit?.decoding(),
    };
    require_decoding(&editor.stored, decoding)?;
    let (edit, effect) = set(&editor.stored, entry, key, &value)?;

    let (impact, action, detail) = match effect {
        SetEffect::Unchanged => (Impact::Idle, "unchanged", "has that value"),
        SetEffect::Adds => (Impact::Adds, "set", "is added"),
        SetEffect::Overwrites => (Impact::Replaces, "overwrite", "gets a new value"),
        SetEffect::OverridesComputed => {
            (Impact::Replaces, "override", "is stored instead of computed")
        }
    };
    if effect != SetEffect::Unchanged {
        let line = value.expose().strip_suffix(b"\n");
        if line.is_some_and(|line| !line.contains(&b'\n')) {
            cx.ui.warn(
                "the value ends in a newline, which is stored too; `printf %s` adds none, unlike \
                 `echo`",
            );
        }
        if value.is_empty() && effect != SetEffect::Adds {
            cx.ui.warn(
                "Terraform's plan does not show a change to an empty value; check with `sadopt \
                 diff` after the apply",
            );
        }
    }
    let line = SummaryLine::new(impact, action, &entry.secret, format!("`{key}` {detail}"));
    if ChangeSet::new(&editor, Operation::Set(effect), &[edit], [line]).finish(cx, &args.write)? {
        advise_on_apply(cx.ui, entry);
    }
    Ok(Exit::DONE)
}

fn read_value(cx: &Invocation<'_>, args: &SetArgs, key: &SecretKeyName) -> Result<SecretBytes> {
    match (args.generate, &args.from_file) {
        (Some(length), _) => generate(length as usize),
        (_, Some(path)) => Ok(read_input(path)?.into()),
        _ if io::stdin().is_terminal() => cx.ui.secret(&format!("Value of {key}")),
        _ => Ok(read_input(Path::new("-"))?.into()),
    }
}

/// Random bytes that are no letter or digit are dropped, so each of those is equally likely.
fn generate(length: usize) -> Result<SecretBytes> {
    let mut value = Vec::with_capacity(length);
    let mut random = Zeroizing::new([0; 256]);
    while value.len() < length {
        getrandom::fill(&mut *random)
            .map_err(|error| miette!("{error}").context("the system gave no random bytes"))?;
        let missing = length - value.len();
        value.extend(random.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(missing));
    }
    Ok(value.into())
}
