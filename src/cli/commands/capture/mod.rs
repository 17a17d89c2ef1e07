//! `sadopt capture`

mod messages;

use std::collections::BTreeSet;
use std::path::PathBuf;

use miette::miette;

use self::messages::{explain_imports, explain_skips, summary_lines, warn_of};
use crate::adopt::{Capture, CapturePlan, CaptureWarning, Operation, listed};
use crate::cli::{
    ChangeSet, Dump, Exit, Hint, Invocation, LiveSource, Result, SelectorArgs, WriteArgs,
    choose_environment, histories_for_capture, open_repository,
};
use crate::cluster::{Evidence, Purpose, VerifiedCluster};
use crate::model::{ResourceKey, SecretEdit, SecretKeyName, Secrets};
use crate::repo::{Access, Editor};
use crate::threads::concurrently;

/// Bring live Secrets under Terraform and sops
///
/// In one transaction, writes an encrypted backup, the values, the inventory entry and the import
/// block. The cluster is only read. Naming a Secret again makes its stored values equal the live
/// ones. A glob, -n or -A takes only what changed in the cluster, and skips released Secrets. With
/// no selector, on a terminal, a picker opens.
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
    /// Take only these keys of an adopted Secret, and leave the others as they are stored
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    only: Vec<SecretKeyName>,
    /// Copy the backup here instead of to backup.yaml
    #[arg(long, value_name = "PATH")]
    backup: Option<PathBuf>,
    /// Also take Secrets that a controller, Helm or another Terraform configuration owns
    #[arg(long)]
    include_owned: bool,
    /// Copy the text of annotations into the inventory, where it is not encrypted
    #[arg(long)]
    annotations: bool,

    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &CaptureArgs) -> Result<Exit> {
    let selector = args.selection.selector()?;
    let picks = args.selection.is_empty() && args.from.is_none();
    if picks && !cx.ui.is_interactive() {
        return Err(miette!("no Secret is selected")
            .hint("name one as namespace/name, or pass -n NAMESPACE or -A"));
    } else if args.from.is_none() && !args.selection.all_namespaces {
        selector.require_namespaces()?;
    }
    let dump = args.from.as_deref().map(|path| Dump::read(path, &selector)).transpose()?;
    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let has_adopted_secrets = repository.inventory.entries(&env)?.iter().any(|entry| entry.adopt);
    let source =
        LiveSource::open(cx, &repository, &env, dump, Purpose::Bind { has_adopted_secrets })?;
    let (found, editor) = concurrently(
        || source.select(cx.ui, &selector),
        || Editor::open(&repository, &env, &cx.keyring),
    );
    let (mut found, editor, target) = (found?, editor?, source.target(&env));
    let unit_blocks = editor.unit_blocks()?;
    found.require_all(cx.ui, &selector, &target)?;

    // The one Secret of a dump is as good as named, and so are those that the user picks.
    let is_chosen = picks || (args.selection.is_empty() && found.secrets.len() == 1);
    let unnamed =
        found.secrets.values().filter(|secret| !is_chosen && !selector.names(&secret.reference));
    let histories =
        histories_for_capture(cx, &repository, &env, &editor.stored, Some(unit_blocks), unnamed)?;
    let capture = Capture {
        is_chosen,
        only_keys: &args.only,
        histories: &histories,
        selector: &selector,
        key: args.key.as_ref(),
        include_owned: args.include_owned,
        copies_annotations: args.annotations,
        stored: &editor.stored,
        rule: editor.values.sops.encrypted().rule(),
        values_keys: &repository.layout().values_keys(&env),
        blocks: unit_blocks.blocks(),
        unit: Some(&unit_blocks.unit),
    };
    if picks {
        pick(cx, &capture, &mut found.secrets)?;
        found.release_records.clear();
    }
    let mut plan = capture.plan(&found.secrets)?;
    if !args.write.yes && !args.write.dry_run && agrees_to_annotations(cx, &plan)? {
        plan = Capture { copies_annotations: true, ..capture }.plan(&found.secrets)?;
    }

    let taken: BTreeSet<_> = plan.edits.iter().map(|edit| &edit.secret).collect();
    found.secrets.retain(|secret, _| taken.contains(secret));

    let (mut binding, mut shares_cluster) = (None, false);
    if let Some(identity) = source.cluster().map(VerifiedCluster::identity)
        && !found.secrets.is_empty()
    {
        binding = Some(identity.bind(&repository.binding(&env), &found.secrets));
        if let Evidence::SharedWith(other) = &identity.evidence {
            cx.ui.warn(format!(
                "this is the cluster of {other}, and {env} would be bound to it too"
            ));
            shares_cluster = true;
        }
    }
    let is_bulk = selector.query().is_some() && !(is_chosen && found.secrets.len() == 1);
    warn_of(cx, &plan.warnings);
    let lines = summary_lines(&plan, &editor.stored.module, &found.release_records);
    let wrote =
        ChangeSet::new(&editor, Operation::Capture { is_bulk, shares_cluster }, &plan.edits, lines)
            .saving(target, &found.secrets)
            .copying_backup_to(args.backup.as_deref())
            .binding(binding)
            .finish(cx, &args.write)?;
    if wrote {
        explain_imports(cx, &repository, &unit_blocks.unit, &editor.stored.module, &plan);
        cx.ui.next("`sadopt apply` plans, and asks before it applies");
    }
    explain_skips(cx, &plan);
    Ok(Exit::DONE)
}

/// Asks about the annotations that the user's own module gets only from the inventory.
fn agrees_to_annotations(cx: &Invocation<'_>, plan: &CapturePlan) -> Result<bool> {
    let names = plan.warnings.iter().flat_map(|(_, warning)| match warning {
        CaptureWarning::FreeText(names) => &names[..],
        _ => &[],
    });
    let names = BTreeSet::from_iter(names);
    if names.is_empty() || !cx.ui.is_interactive() {
        return Ok(false);
    }
    cx.ui.agrees(&format!(
        "Your module may drop the annotations {}. Copy their text into the inventory, in clear?",
        listed(names)
    ))
}

/// Narrows `secrets` to those that the user picks from the ones with something to capture.
fn pick(cx: &Invocation<'_>, capture: &Capture<'_>, secrets: &mut Secrets) -> Result<()> {
    let offer = Capture { key: None, only_keys: &[], ..*capture }.plan(secrets)?.edits;
    let offer: Vec<_> =
        offer.into_iter().filter(SecretEdit::is_change).map(|edit| edit.secret).collect();
    if offer.is_empty() {
        return Err(miette!("no Secret is left to capture").hint("`sadopt scan` shows why"));
    }
    let picked: BTreeSet<_> = cx
        .ui
        .pick("Space picks a Secret, `a` picks all, Enter goes on", &offer)?
        .into_iter()
        .collect();
    secrets.retain(|secret, _| picked.contains(secret));
    Ok(())
}
