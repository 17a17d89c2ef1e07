//! What a capture tells the user.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use miette::Diagnostic;

use crate::adopt::{
    CaptureEffect, CapturePlan, CaptureWarning, Difference, counted, joined, listed,
};
use crate::cli::{Impact, Invocation, SummaryLine};
use crate::model::{Module, SecretEdit, SecretRef};
use crate::repo::Repository;
use crate::terraform::Unit;

pub fn summary_lines(
    plan: &CapturePlan,
    module: &Module,
    release_records: &[SecretRef],
) -> Vec<SummaryLine> {
    let taken = plan.edits.iter().map(|edit @ SecretEdit { secret, after, .. }| {
        let keys = counted(after.values.as_ref().map_or(0, |values| values.len()), "key");
        let (impact, action, detail) = match CaptureEffect::of(edit, module) {
            CaptureEffect::Unchanged => (Impact::Idle, "unchanged", String::new()),
            CaptureEffect::Adopts => {
                (Impact::Adds, "adopt", format!("{keys} under `{}`", after.key))
            }
            CaptureEffect::Redeclares => {
                (Impact::Adds, "update", "its entry; the values stay".to_owned())
            }
            CaptureEffect::OverridesComputed => {
                (Impact::Replaces, "override", format!("{keys} in place of its computed data"))
            }
            CaptureEffect::Overwrites(differences) => {
                (Impact::Replaces, "overwrite", joined(differences.iter().map(effect_of)))
            }
        };
        SummaryLine::new(impact, action, secret, detail)
    });
    let skip = |secret, why: &dyn Display| SummaryLine::new(Impact::Skips, "skip", secret, why);
    let skipped = plan.skipped.iter().map(|(secret, why)| skip(secret, why));
    let records =
        release_records.iter().map(|record| skip(record, &"never adopted: Helm release record"));
    taken.chain(skipped).chain(records).collect()
}

/// What becomes of a difference when the live value is taken.
fn effect_of(difference: &Difference) -> String {
    match difference {
        Difference::OnlyStored { key } => format!("`{key}` is removed"),
        Difference::OnlyLive { key } => format!("`{key}` is added"),
        other => other.to_string(),
    }
}

pub fn explain_skips(cx: &Invocation<'_>, plan: &CapturePlan) {
    let hints = plan.skipped.iter().filter_map(|(_, why)| Some(why.help()?.to_string()));
    for hint in BTreeSet::from_iter(hints) {
        cx.ui.note(format!("To take a skipped Secret: {hint}"));
    }
}

/// Prints each warning once, however many Secrets share it.
pub fn warn_of(cx: &Invocation<'_>, warnings: &[(SecretRef, CaptureWarning)]) {
    const SHOWN: usize = 10;
    let mut secrets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (secret, warning) in warnings {
        secrets.entry(warning.to_string()).or_default().push(secret);
    }
    let shown = if cx.ui.is_verbose() { secrets.len() } else { secrets.len().min(SHOWN) };
    for (warning, secrets) in secrets.iter().take(shown) {
        cx.ui.warn(format!("{}: {warning}", listed(secrets)));
    }
    if shown < secrets.len() {
        cx.ui.warn(format!("{} more; -v shows them", counted(secrets.len() - shown, "warning")));
    }
}

pub fn explain_imports(
    cx: &Invocation<'_>,
    repository: &Repository,
    unit: &Unit,
    module: &Module,
    plan: &CapturePlan,
) {
    let importers = plan.edits.iter().filter_map(|edit| unit.foreign_importer(&edit.secret));
    for file in importers.collect::<BTreeSet<_>>() {
        let file = cx.shown(&repository.root, file);
        cx.ui.note(format!("{} has the import block, so sadopt writes none.", file.display()));
    }
    let replaced = plan
        .edits
        .iter()
        .filter(|edit| CaptureEffect::of(edit, module) == CaptureEffect::OverridesComputed);
    if let secrets @ [_, ..] = &Vec::from_iter(replaced.map(|edit| &edit.secret))[..] {
        cx.ui.warn(format!("the data of {} no longer follows its source; `sadopt rollback backup.yaml --recompute` undoes that", listed(secrets)));
    }
    if !repository.config.unit.import_blocks {
        cx.ui.note(
            "No import block was written, as sadopt.yaml says; `sadopt imports` prints them.",
        );
    }
}
