//! Goes back to a commit, as a new change.

use crate::adopt::rollback::repository::require_harmless;
use std::collections::BTreeMap;

use crate::adopt::{Applied, DataSource, KeepReason, Selector, Undo, rename, require_free_key};
use crate::model::{Secret, SecretEdit, StoredEnvironment, StoredSecret};

/// What has happened to each selected Secret between `past` and `present`.
pub fn edits_since(
    past: &StoredEnvironment,
    present: &StoredEnvironment,
    selector: &Selector,
) -> Vec<SecretEdit> {
    let entries = past.entries.iter().chain(present.entries.iter());
    let selected = entries
        .filter(|entry| selector.matches(&entry.secret) && selector.matches_labels(&entry.labels));
    let selected = BTreeMap::from_iter(selected.map(|entry| (&entry.secret, entry.key())));
    let edits = selected.into_iter().map(|(secret, key)| {
        let absent = StoredSecret { key, entry: None, values: None, annotations: None };
        let [before, after] = [past, present].map(|stored| {
            stored.entries.of(secret).map_or(absent.clone(), |entry| stored.declared(entry))
        });
        SecretEdit { secret: secret.clone(), before, after, may_be_in_state: false }
    });
    edits.collect()
}

impl Undo<'_> {
    /// The edit that takes back all of `since`, which [`edits_since`] gave. `live` is the Secret as it
    /// is now.
    pub fn revision(
        &self,
        since: &SecretEdit,
        live: Option<&Secret>,
    ) -> Result<Option<SecretEdit>, KeepReason> {
        let (SecretEdit { secret, before: earlier, .. }, stored) = (since, self.stored);
        if !since.is_change() {
            return Ok(None);
        }
        let declared = stored.entries.of(secret);
        match declared {
            Some(entry) => rename(stored, entry, &earlier.key).map(drop),
            None => require_free_key(&stored.entries, secret, &earlier.key),
        }
        .map_err(KeepReason::Key)?;

        if let Some((entry, earlier_entry)) = declared.zip(earlier.entry.as_ref()) {
            let values = earlier.values.as_ref();
            let source = DataSource::of(earlier_entry, values, &stored.module);
            let computes_again = entry.adopt
                && !earlier_entry.adopt
                && matches!(source, DataSource::Computed | DataSource::Overlay(_));
            match live.map(|live| require_harmless(earlier_entry, values, &stored.module, live)) {
                Some(Ok(())) => {}
                Some(Err(KeepReason::WouldRecompute)) | None
                    if !computes_again || self.may_recompute => {}
                Some(Err(reason)) => return Err(reason),
                None => return Err(KeepReason::WouldRecompute),
            }
        }
        Ok(Some(SecretEdit {
            secret: secret.clone(),
            before: declared.map_or_else(
                || stored.undeclared(earlier.key.clone()),
                |entry| stored.declared(entry),
            ),
            after: earlier.clone(),
            may_be_in_state: self.applied == Applied::Perhaps,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;

    fn back_to(
        past: &[StoredSecret],
        present: &[StoredSecret],
        may_recompute: bool,
    ) -> Result<Option<SecretEdit>, KeepReason> {
        let [past, present] = [past, present].map(|secrets| environment(secrets, Module::Sadopt));
        let undo = Undo { stored: &present, applied: Applied::Perhaps, may_recompute };
        undo.revision(
            &edits_since(&past, &present, &Selector::example(&["app/db"], &[], &[]))[0],
            None,
        )
    }

    #[test]
    fn the_key_and_the_values_return_together_unless_the_key_is_taken() {
        let (old, new) = (
            stored(entry("adopt: true"), "k=old"),
            stored(entry("adopt: true, resource_key: pg"), "k=new"),
        );
        let past = [old.clone()];
        assert_eq!(back_to(&past, std::slice::from_ref(&new), false).unwrap().unwrap().after, old);
        let other = stored(entry_of("other/db", "adopt: true"), "k=v");
        assert!(matches!(back_to(&past, &[new, other], false), Err(KeepReason::Key(_))));
        assert_eq!(back_to(&past, &past, false), Ok(None));
    }

    #[test]
    fn a_capture_over_computed_data_is_undone_only_on_request() {
        let (past, present) =
            ([stored(entry("type: s3"), "")], [stored(entry("type: s3, adopt: true"), "k=v")]);
        assert_eq!(back_to(&past, &present, false), Err(KeepReason::WouldRecompute));
        assert_eq!(back_to(&past, &present, true).unwrap().unwrap().after, past[0]);
    }
}
