//! What a capture tells the user.

use std::collections::{BTreeMap, BTreeSet};

use crate::adopt::{CaptureError, CapturePlan, Caution, Effect, joined, listed};
use crate::cli::plan::{Step, Weight};
use crate::cli::text::counted;
use crate::cli::{Error, Invocation};
use crate::cluster::SecretRef;
use crate::repo::{Repository, Revision, Wiring};

pub fn with_ways_forward(error: CaptureError) -> Error {
    let ways: Vec<_> = match &error {
        CaptureError::Refused(refused) => {
            refused.iter().filter_map(|(_, why)| why.way_forward()).collect()
        }
        _ => Vec::new(),
    };
    ways.into_iter().fold(error.into(), Error::hint)
}

pub fn steps<'a>(plan: &'a CapturePlan, effects: &'a [Effect]) -> impl Iterator<Item = Step> + 'a {
    let taken =
        plan.revisions.iter().zip(effects).map(|(Revision { secret, after, .. }, effect)| {
            let keys = counted(after.values.as_ref().map_or(0, |values| values.len()), "key");
            match effect {
                Effect::Unchanged => Step::new(Weight::Idle, "unchanged", secret, ""),
                Effect::Adopts => Step::new(
                    Weight::Adds,
                    "adopt",
                    secret,
                    format!("{keys} under `{}`", after.key),
                ),
                Effect::Redeclares => {
                    Step::new(Weight::Adds, "update", secret, "its entry; the values stay")
                }
                Effect::OverridesComputed => Step::new(
                    Weight::Replaces,
                    "override",
                    secret,
                    format!("{keys} in place of its computed data"),
                ),
                Effect::Overwrites(differences) => {
                    Step::new(Weight::Replaces, "overwrite", secret, joined(differences))
                }
            }
        });
    taken.chain(
        plan.skipped.iter().map(|(secret, why)| Step::new(Weight::Skips, "skip", secret, why)),
    )
}

/// One warning for each caution, however many Secrets share it.
pub fn warn_of(cx: &Invocation<'_>, cautions: &[(SecretRef, Caution)]) {
    const SHOWN: usize = 10;
    let mut secrets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (secret, caution) in cautions {
        secrets.entry(caution.to_string()).or_default().push(secret);
    }
    let shown = if cx.ui.is_verbose() { secrets.len() } else { secrets.len().min(SHOWN) };
    for (caution, secrets) in secrets.iter().take(shown) {
        cx.ui.warn(format!("{}: {caution}", listed(secrets)));
    }
    if shown < secrets.len() {
        cx.ui.warn(format!("{} more; -v shows them", counted(secrets.len() - shown, "warning")));
    }
}

/// In a long plan, the few steps that replace stored values are easily missed.
pub fn warn_of_overwrites(cx: &Invocation<'_>, plan: &CapturePlan, effects: &[Effect]) {
    let steps = plan.revisions.iter().zip(effects);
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
    wiring: &Wiring,
    plan: &CapturePlan,
) {
    let importers =
        plan.revisions.iter().filter_map(|revision| wiring.foreign_importer(&revision.secret));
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
