//! Decides how the state must be edited before Terraform can plan safely.

use std::collections::{HashMap, HashSet};

use miette::Diagnostic;

use crate::adopt::{Scope, write_only_data};
use crate::model::{
    Entries, Entry, Module, RevisionKey, Secret, SecretData, SecretRef, Secrets, StoredEnvironment,
    TerraformKeys, is_text,
};
use crate::terraform::{
    Action, AppliedData, AppliedSecret, Blocks, GuardForm, Instance, Plan, PlannedSecret,
    SecretChange, State, StateEdit, Unit, UnitError,
};

/// One unit's Secrets as they are stored, applied and live.
#[derive(Clone, Copy)]
pub struct UnitVersions<'a> {
    pub stored: &'a StoredEnvironment,
    pub state: &'a State,
    /// The declared Secrets in `scope` that exist.
    pub live: &'a Secrets,
    pub scope: &'a Scope,
    pub unit: &'a Unit,
    pub blocks: &'a Blocks,
    pub guard_form: Option<GuardForm>,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum PrepareError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Unit(#[from] UnitError),
    #[error("the unit runs sadopt's module, and its state is still that of another one")]
    #[diagnostic(help("`sadopt migrate module` moves the state, and changes no Secret"))]
    OtherModule,
    #[error("the state is write-only, and the repository is not")]
    #[diagnostic(help(
        "pull the commit that made it so; `sadopt migrate state --no-write-only` there takes the state back"
    ))]
    WriteOnlyState,
}

impl UnitVersions<'_> {
    /// The edits without which the next plan would fail, or harm a Secret, or miss a change.
    pub fn edits_before_plan(&self) -> Result<Vec<StateEdit>, PrepareError> {
        let has_removed_block =
            self.guard_form == Some(GuardForm::Removed) && *self.scope == Scope::WholeUnit;
        self.edits(has_removed_block, |entry, applied, declared| {
            let last = self.blocks.last_address(applied);
            let is_gone = !self.unit.has_resource(&last.resource)
                && self.unit.has_resource(&declared.resource);
            if is_gone && self.stored.module.is_sadopt() {
                return Err(PrepareError::OtherModule);
            }
            if last.resource.is_write_only() && self.stored.module == Module::Sadopt {
                return Err(PrepareError::WriteOnlyState);
            }
            let changes_mode = last.resource.is_write_only() != declared.resource.is_write_only();
            // Terraform 1.5 would import a deleted Secret at the end of a move, and fail.
            let is_lost_on_its_way =
                last != *applied && last == *declared && !self.live.contains_key(&entry.secret);
            Ok(is_lost_on_its_way
                || (changes_mode && self.stored.module.is_sadopt())
                || (is_gone && !last.resource.can_move_to(&declared.resource)))
        })
    }

    /// The edits that put every Secret and every random value where sadopt's module keeps it.
    pub fn edits_for_migration(&self) -> Result<Vec<StateEdit>, PrepareError> {
        let mut edits = self.edits(false, |_, applied, declared| Ok(applied != declared))?;
        edits.extend(self.move_random_values()?);
        Ok(edits)
    }

    /// `must_move` is asked of an entry, its address in the state, and its address in the module.
    fn edits(
        &self,
        has_removed_block: bool,
        must_move: impl Fn(&Entry, &Instance, &Instance) -> Result<bool, PrepareError>,
    ) -> Result<Vec<StateEdit>, PrepareError> {
        let guards = self.blocks.guards().collect();
        let (released, kept): (Vec<_>, Vec<_>) =
            self.state.secrets.iter().partition(|secret| self.is_released(secret, &guards));
        // A `removed` block makes Terraform forget what the guard catches.
        let is_caught = |secret: &&AppliedSecret| {
            has_removed_block
                && self.blocks.last_address(&secret.address).guarded_secret().is_some()
        };
        let mut edits = Vec::from_iter(
            released
                .into_iter()
                .filter(|secret| !is_caught(secret))
                .map(|secret| StateEdit::Forget(secret.address.clone())),
        );
        let taken = HashSet::<_>::from_iter(kept.iter().map(|secret| &secret.address));
        let applied =
            HashMap::<_, _>::from_iter(kept.into_iter().map(|secret| (&secret.secret, secret)));

        let is_lost = !self.state.has_applied_secrets();
        let revision_key = TerraformKeys::of(&self.stored.values).revision_key();
        for entry in self.stored.entries.iter().filter(|entry| self.scope.includes(&entry.secret)) {
            let Ok(mut address) = self.unit.address(entry) else { continue };
            let (live, applied) =
                (self.live.get(&entry.secret), applied.get(&entry.secret).copied());
            match applied {
                Some(applied)
                    if must_move(entry, &applied.address, &address)?
                        && !taken.contains(&address) =>
                {
                    edits.push(StateEdit::Move {
                        from: applied.address.clone(),
                        to: address.clone(),
                    });
                }
                Some(applied) => address = applied.address.clone(),
                None if self.must_add(entry, live, is_lost) && !taken.contains(&address) => edits
                    .push(StateEdit::Add {
                        address: address.clone(),
                        secret: entry.secret.clone(),
                        secret_type: live
                            .map_or_else(|| entry.secret_type(), |live| live.secret_type.clone()),
                        immutable: live.map_or(entry.immutable, |live| live.immutable),
                    }),
                None => continue,
            }
            let data = match revision_key.as_ref().filter(|_| address.resource.is_write_only()) {
                Some(key) => {
                    self.revision_to_set(key, entry, applied, live).map(AppliedData::Revision)
                }
                None if self.stored.module.is_sadopt()
                    && applied.is_none_or(|applied| applied.attributes.is_write_only()) =>
                {
                    Some(AppliedData::Binary(live.map(binary_values).unwrap_or_default()))
                }
                None => None,
            };
            edits.extend(data.map(|data| StateEdit::SetData(address, data)));
        }
        Ok(edits)
    }

    /// Whether the state must let go of `applied`. `guards` has the last address of each released Secret.
    fn is_released(&self, applied: &AppliedSecret, guards: &HashMap<SecretRef, &Instance>) -> bool {
        let is_guarded = self.blocks.last_address(&applied.address).guarded_secret().is_some();
        match self.stored.entries.of(&applied.secret) {
            Some(entry) => {
                is_guarded
                    && self.unit.address(entry).is_ok_and(|address| address != applied.address)
            }
            // The guard may be for another key. At another resource, the user manages the Secret by hand.
            None => {
                is_guarded
                    || guards
                        .get(&applied.secret)
                        .is_some_and(|last| last.resource == applied.address.resource)
            }
        }
    }

    /// Whether sadopt must write the entry of a Secret that the state lacks.
    fn must_add(&self, entry: &Entry, live: Option<&Secret>, is_lost: bool) -> bool {
        let is_imported = has_import_block(entry, self.unit, self.blocks);
        match live {
            // Terraform cannot import a deleted Secret. With one in the state it ignores the import
            // block, and creates the Secret.
            None => is_imported,
            Some(_) if is_imported || !self.unit.is_address_certain(entry) => false,
            Some(live) => {
                // Any other may be somebody else's, and is left to the gate.
                entry.adopt || (is_lost && live.metadata.terraform_manager().is_some())
            }
        }
    }

    /// The revision of the live data, if the state needs it. Terraform reads no write-only data, so
    /// it sees neither drift nor a write that failed. With this revision it plans the write.
    fn revision_to_set(
        &self,
        key: &RevisionKey,
        entry: &Entry,
        applied: Option<&AppliedSecret>,
        live: Option<&Secret>,
    ) -> Option<u64> {
        let of_live = live.map(|live| key.revision(entry, &live.data));
        let of_stored = write_only_data(self.stored, entry).map(|data| key.revision(entry, &data));
        match applied.map(|applied| &applied.attributes) {
            Some(PlannedSecret { revision: Some(revision), values, .. }) if values.is_empty() => {
                of_live.filter(|of_live| {
                    of_live != revision
                        && (of_stored == Some(*revision) || entry.is_never_updated())
                })
            }
            _ => Some(of_live.or(of_stored).unwrap_or(1)),
        }
    }
}

/// Whether anything in the unit imports the Secret of `entry`.
pub fn has_import_block(entry: &Entry, unit: &Unit, blocks: &Blocks) -> bool {
    blocks.imports.contains_key(&entry.secret)
        || unit.foreign_imports.contains_key(&entry.secret)
        || (entry.adopt && unit.import_generator.is_some())
}

/// Whether `plan` does something that an edit of the state might make needless.
pub fn may_need_state_edits(plan: &Plan, entries: &Entries, live: &Secrets) -> bool {
    let exists = |planned: &&SecretChange| {
        planned
            .secret()
            .is_some_and(|secret| entries.of(secret).is_some() && live.contains_key(secret))
    };
    let mut actions = plan.secrets.iter().filter(exists).map(|planned| planned.change.action);
    actions.any(|action| {
        matches!(action, Action::Create | Action::Delete) || !plan.new_random_values.is_empty()
    })
}

fn binary_values(live: &Secret) -> SecretData {
    let mut data = live.data.clone();
    data.retain(|_, value| value.decode().is_ok_and(|bytes| !is_text(bytes.expose())));
    data
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Base64Value, Module, TERRAFORM_KEYS, by_reference};
    use crate::repo::examples::*;
    use crate::terraform::{Addresses, UnitSettings};

    /// The edits for `app/db`, which is adopted with `k=stored`. The state has it at `applied`, with
    /// the revision of that data.
    fn edits(
        module: Module,
        applied: Option<(&str, &str)>,
        live_data: Option<&str>,
    ) -> Vec<StateEdit> {
        let mut keys = TerraformKeys::default();
        keys.set_revision_key((module == Module::WriteOnly).then(|| Base64Value::encode(b"key")));
        let mut stored = environment(&[stored(entry("adopt: true"), "k=stored")], module.clone());
        stored.values.insert(TERRAFORM_KEYS.parse().unwrap(), keys.0);
        let adopted = "kubernetes_secret_v1.adopted".to_owned().try_into().ok();
        let settings = UnitSettings {
            addresses: Addresses { module, adopted, ..Addresses::default() },
            import_blocks: true,
            version: None,
        };
        let unit = Unit::new("unit".as_ref(), settings);
        let blocks =
            crate::adopt::blocks_after_migration(&Blocks::default(), &unit, &stored.entries)
                .unwrap();
        let resources = Vec::from_iter(applied.map(|(name, pairs)| {
            let revision = (name != "adopted").then(|| revision(pairs));
            let attributes = json!({"metadata": [{"name": "db", "namespace": "app", "uid": "1"}], "binary_data_wo_revision": revision});
            json!({"mode": "managed", "type": "kubernetes_secret_v1", "name": name, "instances": [{"index_key": "db", "attributes": attributes}]})
        }));
        let state = State::read(
            &format!(r#"{{"version": 4, "lineage": "l", "resources": {}}}"#, json!(resources))
                .into(),
        )
        .unwrap();
        let live = &by_reference(Vec::from_iter(live_data.map(live)));
        let versions = UnitVersions {
            stored: &stored,
            state: &state,
            live,
            scope: &Scope::WholeUnit,
            unit: &unit,
            blocks: &blocks,
            guard_form: None,
        };
        versions.edits_before_plan().unwrap()
    }

    fn revision(pairs: &str) -> u64 {
        let mut keys = TerraformKeys::default();
        keys.set_revision_key(Some(Base64Value::encode(b"key")));
        keys.revision_key().unwrap().revision(&entry(""), &data(pairs))
    }

    #[test]
    fn an_import_block_is_enough_unless_the_secret_is_gone() {
        assert_eq!(edits(Module::Sadopt, None, Some("k=stored")), []);
        assert_eq!(edits(Module::Sadopt, Some(("adopted", "")), None), []);
        assert!(matches!(edits(Module::Sadopt, None, None)[0], StateEdit::Add { .. }));
    }

    #[test]
    fn a_write_only_state_gets_the_live_revision_only_where_terraform_would_miss_a_write() {
        let set = |applied, live| match &edits(Module::WriteOnly, applied, Some(live))[..] {
            [.., StateEdit::SetData(_, AppliedData::Revision(revision))] => Some(*revision),
            _ => None,
        };
        let at = |pairs| Some(("write_only_adopted", pairs));
        assert_eq!(
            [
                set(at("k=stored"), "k=stored"),
                set(at("k=old"), "k=old"),
                set(at("k=old"), "k=drift")
            ],
            [None; 3]
        );
        for applied in [at("k=stored"), Some(("adopted", "")), None] {
            assert_eq!(set(applied, "k=drift"), Some(revision("k=drift")));
        }
    }
}
