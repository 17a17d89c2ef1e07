//! Decides what a rollback undoes in the repository.

use crate::adopt::{
    DataSource, Difference, KeyError, Side, SkipReason, check_secret, compare, rename,
    require_free_key, side_of_key,
};
use crate::model::{
    ComputedKeys, Entry, Module, Secret, SecretData, SecretEdit, SecretHistory, StoredEnvironment,
    StoredSecret, owner_of,
};

/// Whether an apply has run since the backup, which only the user can know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// It may have.
    Perhaps,
    /// The user says that none has.
    Never,
}

/// Why a rollback leaves an entry as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeepReason {
    #[error("its entry or values were edited after this backup; `sadopt release` takes them out")]
    LaterWork,
    #[error("it cannot have its earlier key back: {0}")]
    Key(KeyError),
    #[error(
        "without stored values the next apply may change the Secret; --recompute lets its data be computed again"
    )]
    WouldRecompute,
    #[error("with its earlier entry an apply would delete and re-create it")]
    WouldReplace,
    #[error(
        "it changed in the cluster after it was given up; `sadopt capture` adopts it as it is now"
    )]
    ChangedSinceRelease,
    #[error("it cannot be adopted again: {0}")]
    NotAdoptable(SkipReason),
}

/// The repository that a rollback meets, and what the user has vouched for.
#[derive(Clone, Copy)]
pub struct Undo<'a> {
    pub stored: &'a StoredEnvironment,
    pub applied: Applied,
    /// Whether stored values may give way to computed ones that differ.
    pub may_recompute: bool,
}

impl Undo<'_> {
    /// The edit that takes back the `recorded` one. `None` if that changed nothing, or has been undone
    /// already. `saved` is the live Secret as the same backup has it.
    pub fn recorded(
        &self,
        recorded: &SecretEdit,
        saved: Option<&Secret>,
    ) -> Result<Option<SecretEdit>, KeepReason> {
        let Self { stored, applied, .. } = *self;
        let SecretEdit { secret, before, after, .. } = recorded;
        let declared = stored.entries.of(secret);
        if before.key != after.key {
            return undo_rename(recorded, stored, declared);
        }
        let current = match declared {
            Some(entry) => stored.declared(entry),
            None if before.entry.is_none() => return Ok(None),
            None => stored.undeclared(before.key.clone()),
        };
        // If `mv` has changed the key since, that stays, and the rest is undone under the new key.
        let under_current_key = |version: &StoredSecret| {
            let mut version = StoredSecret { key: current.key.clone(), ..version.clone() };
            if let (Some(entry), Some(declared)) = (&mut version.entry, declared) {
                entry.resource_key.clone_from(&declared.resource_key);
            }
            version
        };
        let earlier = under_current_key(before);
        if !recorded.is_change() || current == earlier {
            return Ok(None);
        }
        if declared.is_none() {
            require_free_key(&stored.entries, secret, &current.key).map_err(KeepReason::Key)?;
        }
        if current != under_current_key(after) {
            return Err(KeepReason::LaterWork);
        }
        if let (Some(entry), Some(saved)) = (&earlier.entry, saved)
            && (applied == Applied::Perhaps || entry.adopt)
        {
            match require_harmless(entry, earlier.values.as_ref(), &stored.module, saved) {
                Err(KeepReason::WouldRecompute) if self.may_recompute => {}
                outcome => outcome?,
            }
        }
        let may_be_in_state = recorded.may_be_in_state || applied == Applied::Perhaps;
        Ok(Some(SecretEdit {
            secret: secret.clone(),
            before: current,
            after: earlier,
            may_be_in_state,
        }))
    }

    /// Refuses an `edit` that adopts a Secret again, unless a capture could take `live`, and no change made
    /// in the cluster would be overwritten.
    pub fn require_adoptable(
        &self,
        edit: &SecretEdit,
        live: Option<&Secret>,
        history: &SecretHistory,
    ) -> Result<(), KeepReason> {
        let (None, Some(entry), Some(live)) = (&edit.before.entry, &edit.after.entry, live) else {
            return Ok(());
        };
        let (module, values) = (&self.stored.module, edit.after.values.as_ref());
        // As in a first capture, an owner stops it. Terraform is none here, since it was ours.
        let is_ours = owner_of(live).is_none_or(|owner| owner.is_terraform());
        check_secret(live, Some(&Entry { adopt: is_ours, ..entry.clone() }), module, false)
            .map_err(KeepReason::NotAdoptable)?;
        let is_stored_change = |difference: &Difference| {
            difference.key().zip(values).is_some_and(|(key, values)| {
                side_of_key(key, values.get(key), live, history) == Side::Repository
            })
        };
        if compare(entry, values, module, Some(live)).differences.iter().all(is_stored_change) {
            Ok(())
        } else {
            Err(KeepReason::ChangedSinceRelease)
        }
    }
}

/// Gives the Secret its earlier key back, with whatever entry and values it has by now.
fn undo_rename(
    recorded: &SecretEdit,
    stored: &StoredEnvironment,
    declared: Option<&Entry>,
) -> Result<Option<SecretEdit>, KeepReason> {
    match declared {
        Some(entry) if entry.key() == recorded.before.key => Ok(None),
        Some(entry) if entry.key() == recorded.after.key => {
            rename(stored, entry, &recorded.before.key).map(Some).map_err(KeepReason::Key)
        }
        _ => Err(KeepReason::LaterWork),
    }
}

/// Fails if an apply with this earlier entry would harm the Secret that the state has by now.
pub(super) fn require_harmless(
    entry: &Entry,
    values: Option<&SecretData>,
    module: &Module,
    saved: &Secret,
) -> Result<(), KeepReason> {
    let differences = compare(entry, values, module, Some(saved)).differences;
    if forces_replacement(saved, &differences) {
        return Err(KeepReason::WouldReplace);
    }
    // Computing the data again gives the live data only if Terraform alone wrote that, and no key
    // is drawn at random.
    let mut writers =
        saved.metadata.managers.iter().filter(|manager| manager.wrote_data).peekable();
    let is_reproducible = writers.peek().is_some()
        && writers.all(|manager| manager.is_terraform())
        && differences.is_empty()
        && entry.computed(ComputedKeys::Random).next().is_none();
    match DataSource::of(entry, values, module) {
        DataSource::Computed | DataSource::Overlay(_) if !is_reproducible => {
            Err(KeepReason::WouldRecompute)
        }
        _ => Ok(()),
    }
}

/// Whether Terraform can settle these differences only by deleting `live` and creating it again.
pub fn forces_replacement(live: &Secret, differences: &[Difference]) -> bool {
    differences
        .iter()
        .any(|difference| live.immutable || matches!(difference, Difference::Type { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    fn adopted(values: &str) -> StoredSecret {
        stored(entry("adopt: true"), values)
    }

    fn renamed(values: &str) -> StoredSecret {
        stored(entry("adopt: true, resource_key: x"), values)
    }

    /// Undoes the edit from `before` to `k=new`, in a repository that now has `current`.
    fn undone(
        before: StoredSecret,
        current: StoredSecret,
        applied: Applied,
    ) -> Result<Option<StoredSecret>, KeepReason> {
        let mut saved = live("k=new");
        saved.immutable = before.entry.as_ref().is_some_and(|entry| entry.immutable);
        let env = environment(&[current], Module::Sadopt);
        let undone = Undo { stored: &env, applied, may_recompute: false }
            .recorded(&edit(before, adopted("k=new")), Some(&saved))?;
        Ok(undone.map(|edit| edit.after))
    }

    #[test]
    fn an_adoption_is_undone_once() {
        assert_eq!(
            undone(undeclared(), adopted("k=new"), Applied::Perhaps),
            Ok(Some(undeclared()))
        );
        assert_eq!(undone(undeclared(), undeclared(), Applied::Perhaps), Ok(None));
    }

    #[test]
    fn later_values_stay_and_a_later_key_is_followed() {
        let over = |current| undone(adopted("k=old"), current, Applied::Perhaps);
        assert_eq!(over(adopted("k=later")), Err(KeepReason::LaterWork));
        assert_eq!(over(renamed("k=new")), Ok(Some(renamed("k=old"))));
    }

    #[test]
    fn a_rename_is_undone_once_and_later_values_stay() {
        let over = |current| undone(renamed("k=new"), current, Applied::Perhaps);
        assert_eq!(over(adopted("k=later")), Ok(Some(renamed("k=later"))));
        assert_eq!(over(renamed("k=new")), Ok(None));
    }

    #[test]
    fn an_undo_that_would_make_the_next_apply_harmful_is_left_out() {
        let (computed, immutable) =
            (stored(entry("type: s3"), ""), stored(entry("adopt: true, immutable: true"), "k=old"));
        let back_to =
            |before: &StoredSecret, applied| undone(before.clone(), adopted("k=new"), applied);
        assert_eq!(back_to(&computed, Applied::Perhaps), Err(KeepReason::WouldRecompute));
        assert_eq!(back_to(&computed, Applied::Never), Ok(Some(computed.clone())));
        assert_eq!(back_to(&immutable, Applied::Perhaps), Err(KeepReason::WouldReplace));
    }
}
