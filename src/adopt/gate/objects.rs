//! Judges the resources of other types that write or delete Secrets.

use std::collections::BTreeSet;

use crate::adopt::{Hazard, Verdict};
use crate::model::{Entries, SecretRef, Secrets};
use crate::terraform::{Object, ResourceChange};

/// `None` if the change reaches no Secret. `live` is `None` if the cluster was not read.
pub fn judge_object<'a>(
    entries: &Entries,
    live: Option<&Secrets>,
    change: &'a ResourceChange,
    object: &'a Object,
) -> Option<Verdict<'a>> {
    let mut verdict = Verdict { change: Some(change), ..Verdict::default() };
    let declared = entries.iter().map(|entry| &entry.secret);
    match object {
        Object::Secret(secret) | Object::SecretData(secret) if change.action.deletes() => {
            let (address, is_whole) = (change.address.clone(), matches!(object, Object::Secret(_)));
            verdict.secret = Some(secret);
            verdict.hazards.push(Hazard::RemovedWithResource { address, is_whole });
        }
        Object::Secret(secret) | Object::SecretData(secret) => {
            (verdict.secret, verdict.is_computed, verdict.writes.unknown) =
                (Some(secret), true, true);
            if entries.of(secret).is_some_and(|entry| !entry.ignores_data()) {
                verdict.hazards.push(Hazard::WritesDeclared);
            }
        }
        Object::Namespace(_) if !change.action.deletes() => return None,
        Object::Namespace(namespace) => {
            let all: BTreeSet<_> =
                declared.chain(live.into_iter().flat_map(Secrets::keys)).collect();
            let secrets = Vec::from_iter(
                all.into_iter().filter(|secret| secret.namespace == *namespace).cloned(),
            );
            verdict.held = Some(secrets.clone()).filter(|secrets| !secrets.is_empty())?;
            verdict.hazards.push(Hazard::DeletesNamespace { secrets });
        }
        Object::HelmRelease { namespace, name } => {
            let is_of_release = |secret: &&SecretRef| {
                let live = live.and_then(|live| live.get(*secret));
                let release = live
                    .and_then(|live| live.metadata.annotations.get("meta.helm.sh/release-name"));
                secret.namespace == *namespace && release == Some(name)
            };
            let secrets = Vec::from_iter(declared.filter(is_of_release).cloned());
            verdict.held = Some(secrets.clone()).filter(|secrets| !secrets.is_empty())?;
            if change.action.deletes() {
                verdict.hazards.push(Hazard::DeletesRelease { secrets });
            } else {
                // An upgrade may rewrite or drop them, and the plan does not show the chart.
                (verdict.is_computed, verdict.writes.unknown) = (true, true);
            }
        }
    }
    Some(verdict)
}
