//! `sadopt capture`

mod messages;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;

use self::messages::{explain_imports, steps, warn_of, warn_of_overwrites, with_ways_forward};
use crate::adopt::{Capture, CaptureEffect};
use crate::cli::Exit;
use crate::cli::args::{SelectorArgs, WriteArgs};
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cli::output::text::counted;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::model::{ResourceKey, SecretEdit, Secrets};
use crate::repo::{Access, Backup, Repository, Transaction};
use crate::threads::concurrently;

/// Bring live Secrets under Terraform and sops
///
/// In one transaction, writes an encrypted backup, the values, the inventory entry and the import
/// block. The cluster is only read. Capturing again makes the stored values equal the live ones.
/// With no selector, on a terminal, a picker opens.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt capture proc/checklists-kafka-secret
  sadopt capture -n proc --exclude '*-tls' --dry-run
  kubectl get secret db -n proc -o yaml | sadopt capture --from - proc/db")]
pub struct CaptureArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Read what kubectl saved, as YAML or JSON, instead of a cluster; - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The resource key of the one Secret, instead of its name
    #[arg(long)]
    key: Option<ResourceKey>,
    /// Copy the backup here instead of to backup.yaml
    #[arg(long, value_name = "PATH")]
    backup: Option<PathBuf>,
    /// Also take Secrets that a controller or Helm owns
    #[arg(long)]
    include_owned: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &CaptureArgs) -> Result<Exit> {
    let selector = args.selection.selector()?;
    let picks = args.selection.is_empty() && args.from.is_none();
    if picks && !cx.ui.is_interactive() {
        return Err(Error::new("no Secret is selected")
            .hint("name one as namespace/name, or pass -n NAMESPACE or -A"));
    } else if args.from.is_none() && !args.selection.all_namespaces {
        selector.require_namespaces()?;
    }
    let dump = cx.dump(args.from.as_deref())?;
    let repository = cx.repository(Access::Write)?;
    let env = cx.environment(&repository)?;
    let live = cx.live(dump, &env, repository.binding(&env))?;
    let (found, opened) = concurrently(
        || live.select(cx, &env, &selector),
        || repository.editor_and_wiring(&env, &cx.keyring),
    );
    let ((target, found), (editor, unit_blocks)) = (found?, opened?);
    found.require_all(cx, &selector, &target)?;
    let mut secrets = found.secrets;

    let capture = Capture {
        selector: &selector,
        key: args.key.as_ref(),
        include_owned: args.include_owned,
        config: &repository.config,
        stored_env: &editor.stored_env,
        rule: editor.values.file.encrypted().rule(),
        blocks: unit_blocks.blocks(),
    };
    if picks {
        pick(cx, &capture, &mut secrets)?;
    }
    let plan = capture.plan(&secrets).map_err(with_ways_forward)?;
    for (secret, _) in &plan.skipped {
        secrets.remove(secret);
    }

    let blocks = unit_blocks.revised(&plan.edits)?;
    let mut transaction = Transaction::default();
    if plan.edits.iter().any(SecretEdit::is_change) {
        let backup = Backup {
            origin: target.origin("capture"),
            secrets: Cow::Borrowed(&secrets),
            edits: Cow::Borrowed(&plan.edits),
            state: None,
        };
        transaction = cx.stage_backup(&editor, &backup, args.backup.as_deref())?;
    }
    let shares_cluster = bind(cx, &repository, &target, &secrets, &mut transaction)?;
    let is_bulk = selector.query().is_some() && !(args.selection.is_empty() && secrets.len() == 1);
    // What follows is the peak of a large capture's memory, so all that is free goes back first.
    drop(secrets);
    mimalloc::collect(true);
    transaction.extend(editor.stage(&plan.edits, &unit_blocks, &blocks)?);

    let effects: Vec<_> = plan.edits.iter().map(CaptureEffect::of).collect();
    let needs_consent =
        is_bulk || shares_cluster || effects.iter().any(CaptureEffect::replaces_data);
    let changed = effects.iter().filter(|effect| **effect != CaptureEffect::Unchanged).count();
    let question = format!("Capture {} into {env}?", counted(changed, "Secret"));
    warn_of(cx, &plan.warnings);
    if is_bulk {
        warn_of_overwrites(cx, &plan, &effects);
    }
    let records = found.release_records.iter().filter(|_| !picks);
    let records = records.map(|record| {
        SummaryLine::new(Impact::Skips, "skip", record, "never adopted: Helm release record")
    });
    let shown = Summary::new(Some(target), steps(&plan, &effects).chain(records));
    if shown.carry_out(
        cx,
        &args.write,
        needs_consent.then_some(&question),
        &repository.root,
        transaction,
    )? {
        explain_imports(cx, &repository, &unit_blocks, &plan);
        let command = cx.plan_commands(&repository, &env, &unit_blocks.unit);
        cx.ui.next(format!("plan, and expect nothing to add or destroy:\n{command}"));
    }
    let ways: BTreeSet<_> = plan.skipped.iter().filter_map(|(_, why)| why.hint()).collect();
    ways.iter().for_each(|way| cx.ui.note(format!("To take a skipped Secret: {way}")));
    Ok(Exit::DONE)
}

/// Narrows `secrets` to those that the user picks from the ones with something to capture.
fn pick(cx: &Invocation<'_>, capture: &Capture<'_>, secrets: &mut Secrets) -> Result<()> {
    let offer = Capture { key: None, ..*capture }.plan(secrets)?.edits;
    let offer: Vec<_> =
        offer.into_iter().filter(SecretEdit::is_change).map(|edit| edit.secret).collect();
    if offer.is_empty() {
        return Err(Error::new("no Secret is left to capture").hint("`sadopt scan` shows why"));
    }
    let picked: BTreeSet<_> = cx
        .ui
        .pick("Space picks a Secret, `a` picks all, Enter goes on", &offer)?
        .into_iter()
        .collect();
    secrets.retain(|secret, _| picked.contains(secret));
    Ok(())
}

/// Records the cluster. `true` if it is new to this environment and another one's already.
fn bind(
    cx: &Invocation<'_>,
    repository: &Repository,
    target: &Target,
    secrets: &Secrets,
    transaction: &mut Transaction,
) -> Result<bool> {
    let (env, Some(observed)) =
        (&target.environment, target.observed.as_ref().filter(|_| !secrets.is_empty()))
    else {
        return Ok(false);
    };
    let binding = observed.bind(&repository.binding(env), secrets);
    repository.stage_binding(env, &binding, transaction)?;
    let sharing = observed.other_env_on_cluster(env, &repository.config);
    if let Some(other) = sharing {
        cx.ui.warn(format!("this is the cluster of {other}, and {env} would be bound to it too"));
    }
    Ok(sharing.is_some())
}
