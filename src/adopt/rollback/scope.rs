//! Which of a backup's Secrets a rollback is about.

use std::collections::{BTreeMap, BTreeSet};

use crate::adopt::{Operation, Selector};
use crate::model::{Secret, SecretEdit, SecretRef, Secrets, is_terraform_state};
use crate::repo::BackupOrigin;

/// The Secrets that `selector` selects among the `saved` and the edited ones. One that the backup
/// has no live copy of goes by the labels in its entry.
pub fn selected_in_backup(
    saved: &Secrets,
    edits: &[SecretEdit],
    selector: &Selector,
) -> BTreeSet<SecretRef> {
    // Writing an old copy of a Terraform state back would rewind that state.
    let is_meant =
        |secret: &Secret| !is_terraform_state(secret) || selector.names(&secret.reference);
    let live = saved
        .values()
        .filter(|secret| selector.selects(secret) && is_meant(secret))
        .map(|secret| &secret.reference);
    let has_labels = |edit: &SecretEdit| {
        let mut entries = edit.before.entry.iter().chain(&edit.after.entry);
        !selector.has_labels() || entries.any(|entry| selector.matches_labels(&entry.labels))
    };
    let edited = edits.iter().filter(|edit| {
        !saved.contains_key(&edit.secret) && selector.matches(&edit.secret) && has_labels(edit)
    });
    live.chain(edited.map(|edit| &edit.secret)).cloned().collect()
}

/// Why a saved Secret is not written to the cluster, unless the user asks for just that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotUndone {
    #[error(
        "the capture read a dump, which the cluster may have left behind; --cluster-only writes that"
    )]
    FromDump,
    #[error("that command did not change it; --cluster-only restores it all the same")]
    Untouched,
}

/// The `saved` Secrets that are no part of what the backup's command did.
pub fn beyond_command(
    origin: &BackupOrigin,
    saved: &Secrets,
    edits: &[SecretEdit],
) -> BTreeMap<SecretRef, NotUndone> {
    if origin.command != (Operation::Capture { is_bulk: false, shares_cluster: false }).command() {
        return BTreeMap::new();
    }
    match origin.server {
        None => saved.keys().map(|secret| (secret.clone(), NotUndone::FromDump)).collect(),
        Some(_) => {
            let unchanged = edits.iter().filter(|edit| !edit.is_change());
            unchanged.map(|edit| (edit.secret.clone(), NotUndone::Untouched)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn an_edit_without_a_live_copy_goes_by_the_labels_of_its_entry() {
        let edits = [edit(stored(entry("labels: {app: x}"), "k=v"), undeclared())];
        let count = |labels: &str| {
            let selector = Selector::new(Vec::new(), Vec::new(), labels.parse().ok(), Vec::new());
            selected_in_backup(&Secrets::new(), &edits, &selector.unwrap()).len()
        };
        assert_eq!([count("app=x"), count("app=y")], [1, 0]);
    }
}
