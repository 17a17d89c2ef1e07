//! `sadopt set`

use std::ffi::OsString;
use std::path::PathBuf;

use miette::miette;

use crate::adopt::{
    Form, Holder, Obstacle, Operation, Rotation, SetEffect, find_entry, listed, require_decoding,
    set,
};
use crate::cli::{
    ChangeSet, Exit, Hint, Impact, Invocation, Result, SummaryLine, WriteArgs, advise_on_apply,
    ask_or_read, choose_environment, generate, open_repository, read_input, value_in_argument,
    warn_of_key_pair, warn_of_newline,
};
use crate::model::{MAX_DATA_BYTES, SecretEdit, SecretKeyName};
use crate::repo::{Access, Editor};
use crate::terraform::{Decoding, UnitError};

/// Store one value
///
/// The value comes from standard input, a file, a hidden prompt or --generate, and is taken byte
/// for byte: sadopt does the base64. `sadopt rollback` undoes it, from its backup.
///
/// With --everywhere, the old value is also replaced wherever else the environment stores it: as a
/// whole value and, if it is a credential, inside URLs, docker configs and other text.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt set checklists-kafka-secret password
  sadopt set proc/web-tls tls.key --from-file key.pem
  sadopt set proc/session signing-key --generate 64
  sadopt set proc/postgresql-secret password --everywhere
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
    /// Also replace the old value in the environment's other Secrets
    #[arg(long)]
    everywhere: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &SetArgs) -> Result<Exit> {
    if !args.stray.is_empty() || args.data_key.contains('=') {
        return Err(value_in_argument()
            .hint("leave it out to be asked for it, pipe it in, or pass --from-file"));
    }
    let key: &SecretKeyName = &args.data_key.parse()?;
    let value = match (args.generate, &args.from_file) {
        (Some(length), _) => generate(length as usize)?,
        (_, Some(path)) => read_input(path)?.into(),
        _ => ask_or_read(cx, &format!("Value of {key}"))?,
    };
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
    let mut lines =
        vec![SummaryLine::new(impact, action, &entry.secret, format!("`{key}` {detail}"))];
    let mut edits = vec![edit];

    let rotation = Rotation::new(&editor.stored, entry, key, &value);
    if args.everywhere && effect != SetEffect::Unchanged {
        let rotation = rotation?;
        let holders = rotation.holders();
        edits = rotation.edits(&holders)?;
        lines.extend(holders.iter().map(summary_line));
        warn_of_kept_values(cx, &rotation, &holders);
    } else if let Some(rotation) = rotation.ok().filter(Rotation::is_distinctive) {
        warn_of_other_holders(cx, &rotation.holders());
    }
    if effect != SetEffect::Unchanged {
        warn_of_newline(cx, "the value", &value);
    }
    edits.iter().for_each(|edit| warn_of_key_pair(cx, edit));
    warn_of_password_sources(cx, &editor, &edits);

    if ChangeSet::new(&editor, Operation::Set(effect), &edits, lines).finish(cx, &args.write)? {
        if edits.len() > 1 {
            cx.ui.next(
                "`sadopt apply --restart` brings the change to the cluster and its workloads",
            );
        } else {
            advise_on_apply(cx.ui, entry);
        }
    }
    Ok(Exit::DONE)
}

fn summary_line(Holder { entry, key, replacement }: &Holder<'_>) -> SummaryLine {
    let place = match replacement {
        Ok((Form::Whole, _)) => "",
        Ok((Form::InText, _)) => " within its text",
        Ok((Form::InUrl, _)) => " within a URL",
        Ok((Form::InDockerConfig, _)) => " within a docker config",
        Err(obstacle) => {
            let detail = format!("`{key}` keeps the old value: {obstacle}");
            return SummaryLine::new(Impact::Skips, "skip", &entry.secret, detail);
        }
    };
    let ignored = if entry.ignores_data() {
        ", which `lifecycle.ignore_changes` keeps from the cluster"
    } else {
        ""
    };
    let detail = format!("`{key}` gets the new value{place}{ignored}");
    SummaryLine::new(Impact::Replaces, "overwrite", &entry.secret, detail)
}

fn places<'a>(holders: impl Iterator<Item = &'a Holder<'a>>) -> String {
    listed(holders.map(|Holder { entry, key, .. }| format!("{} {key}", entry.secret)))
}

fn warn_of_kept_values(cx: &Invocation<'_>, rotation: &Rotation<'_>, holders: &[Holder<'_>]) {
    let kept = places(holders.iter().filter(|holder| holder.replacement.is_err()));
    if !kept.is_empty() {
        cx.ui.warn(format!("the old value stays in {kept}; change those by hand if they mean it"));
    }
    if !rotation.searches_within_text() {
        cx.ui.note(
            "Only whole values are matched, since what changes is short or is no credential.",
        );
    }
}

/// It comes before the question, while `--everywhere` can still find the old value.
fn warn_of_other_holders(cx: &Invocation<'_>, holders: &[Holder<'_>]) {
    let others =
        places(holders.iter().filter(|holder| holder.replacement != Err(Obstacle::MayBeChance)));
    if !others.is_empty() {
        cx.ui
            .warn(format!("the old value is also in {others}; --everywhere replaces it there too"));
    }
}

fn warn_of_password_sources(cx: &Invocation<'_>, editor: &Editor<'_>, edits: &[SecretEdit]) {
    for source in editor.repository.inventory.password_sources(editor.env) {
        if let Some(key) = &source.key
            && let Some(edit) = edits.iter().find(|edit| edit.secret == source.secret)
            && let [before, after] =
                [&edit.before, &edit.after].map(|side| side.values.as_ref()?.get(key))
            && before != after
        {
            cx.ui.warn(format!(
                "`{key}` of {} is the `passwordSource` of the Kafka user `{}`; Kafka has the old password \
                 until that user's unit is applied, after `sadopt apply`",
                source.secret, source.user
            ));
        }
    }
}
