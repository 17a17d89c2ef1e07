//! What a capture tells the user.

use std::collections::{BTreeMap, BTreeSet};

use crate::adopt::{CaptureEffect, CaptureError, CapturePlan, CaptureWarning, joined, listed};
use crate::cli::error::Error;
use crate::cli::invocation::Invocation;
use crate::cli::output::text::counted;
use crate::cli::write::summary::{Impact, SummaryLine};
use crate::model::{SecretEdit, SecretRef};
use crate::repo::{Repository, UnitBlocks};

pub fn with_ways_forward(error: CaptureError) -> Error {
    let ways: Vec<_> = match &error {
        CaptureError::Refused(refused) => {
            refused.iter().filter_map(|(_, why)| why.hint()).collect()
        }
        _ => Vec::new(),
    };
    ways.into_iter().fold(error.into(), Error::hint)
}

pub fn steps<'a>(
    plan: &'a CapturePlan,
    effects: &'a [CaptureEffect],
) -> impl Iterator<Item = SummaryLine> + 'a {
    let taken = plan.edits.iter().zip(effects).map(|(SecretEdit { secret, after, .. }, effect)| {
        let keys = counted(after.values.as_ref().map_or(0, |values| values.len()), "key");
        match effect {
            CaptureEffect::Unchanged => SummaryLine::new(Impact::Idle, "unchanged", secret, ""),
            CaptureEffect::Adopts => SummaryLine::new(
                Impact::Adds,
                "adopt",
                secret,
                format!("{keys} under `{}`", after.key),
            ),
            CaptureEffect::Redeclares => {
                SummaryLine::new(Impact::Adds, "update", secret, "its entry; the values stay")
            }
            CaptureEffect::OverridesComputed => SummaryLine::new(
                Impact::Replaces,
                "override",
                secret,
                format!("{keys} in place of its computed data"),
            ),
            CaptureEffect::Overwrites(differences) => {
                SummaryLine::new(Impact::Replaces, "overwrite", secret, joined(differences))
            }
        }
    });
    taken.chain(
        plan.skipped
            .iter()
            .map(|(secret, why)| SummaryLine::new(Impact::Skips, "skip", secret, why)),
    )
}

/// One warning for each caution, however many Secrets share it.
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

/// In a long plan, the few steps that replace stored values are easily missed.
pub fn warn_of_overwrites(cx: &Invocation<'_>, plan: &CapturePlan, effects: &[CaptureEffect]) {
    let steps = plan.edits.iter().zip(effects);
    let overwritten =
        listed(steps.filter(|(_, effect)| effect.replaces_data()).map(|(step, _)| &step.secret));
    if !overwritten.is_empty() {
        cx.ui.warn(format!(
            "the live values replace the stored ones of {overwritten}, and with them any change \
             that is not applied yet; --exclude leaves a Secret out"
        ));
    }
}

pub fn explain_imports(
    cx: &Invocation<'_>,
    repository: &Repository,
    unit_blocks: &UnitBlocks,
    plan: &CapturePlan,
) {
    let importers = plan.edits.iter().filter_map(|edit| unit_blocks.foreign_importer(&edit.secret));
    for file in importers.collect::<BTreeSet<_>>() {
        let file = cx.shown(&repository.root, file);
        cx.ui.note(format!(
            "No import block was written where {} supplies one: a second would fail the plan.",
            file.display()
        ));
    }
    if !repository.config.import_blocks {
        cx.ui.note(
            "No import block was written, as sadopt.yaml says; `sadopt imports` prints them.",
        );
    }
}
