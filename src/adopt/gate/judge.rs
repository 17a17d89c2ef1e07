//! Judges what a plan would do to each Secret, for `verify`, `plan`, `apply` and `exec` alike.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::adopt::{
    DataSource, Hazard, Update, Verdict, Writes, against_stored, hazards_of_computed,
    hazards_of_write_only, ignored_fields, judge_object, mismatched_key, write_only_data,
};
use crate::model::{
    Entry, Histories, Namespace, SecretHistory, SecretKeyName, SecretRef, Secrets,
    StoredEnvironment,
};
use crate::terraform::{
    Action, Instance, Plan, PlannedSecret, Resource, ResourceChange, SecretChange,
};
use crate::threads::map_all;

/// Which of the declared Secrets a plan must have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    WholeUnit,
    /// These, and it must write to no others.
    Selected(BTreeSet<SecretRef>),
    /// None: it is of another unit, or the user gave `-target`.
    Part,
}

impl Scope {
    /// The scope of a plan that someone else made. The unit keeps its entries at `resources`.
    pub fn of(plan: &Plan, resources: &[Resource]) -> Self {
        let is_entry = |planned: &SecretChange| is_at(resources, &planned.change.address);
        let is_of_unit = plan.secrets.iter().any(is_entry)
            || (plan.configures_secrets && (plan.secrets.is_empty() || resources.is_empty()));
        if is_of_unit { Self::WholeUnit } else { Self::Part }
    }

    pub fn includes(&self, secret: &SecretRef) -> bool {
        match self {
            Self::WholeUnit => true,
            Self::Selected(secrets) => secrets.contains(secret),
            Self::Part => false,
        }
    }
}

/// What a plan is held against.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub stored: &'a StoredEnvironment,
    /// The resources at which the unit keeps the entries.
    pub resources: &'a [Resource],
    /// The unit's `mock_outputs`.
    pub mocks: &'a [String],
    pub scope: &'a Scope,
    /// The Secrets that the plan may write to or delete. `None` if the cluster was not read.
    pub live: Option<&'a Secrets>,
    /// Of the namespaces in which the plan creates Secrets, those that do not exist.
    pub missing_namespaces: &'a [Namespace],
    /// They show whether a live value was ever captured.
    pub histories: &'a Histories,
}

impl<'a> Gate<'a> {
    pub fn judge(&self, plan: &'a Plan) -> Vec<Verdict<'a>> {
        let mut addresses: HashMap<_, Vec<_>> = HashMap::new();
        for planned in &plan.secrets {
            if let Some(secret) = planned.secret_after() {
                addresses.entry(secret).or_default().push(planned.change.address.clone());
            }
        }
        let mut verdicts = map_all(&plan.secrets, |planned| self.judge_secret(planned));
        for verdict in &mut verdicts {
            if plan.is_migrating && verdict.writes != Writes::default() {
                verdict.hazards.push(Hazard::UnfinishedMigration);
            }
            if let Some(all) = verdict.secret.and_then(|secret| addresses.get(secret))
                && all.len() > 1
            {
                verdict.hazards.push(Hazard::TwoAddresses { addresses: all.clone() });
            }
        }
        let planned: BTreeSet<_> = plan.secrets.iter().filter_map(SecretChange::secret).collect();
        let lacking = self.stored.entries.iter().map(|entry| &entry.secret).filter(|secret| {
            self.scope.includes(secret)
                && !planned.contains(secret)
                && !addresses.contains_key(secret)
        });
        verdicts.extend(lacking.map(|secret| Verdict {
            secret: Some(secret),
            hazards: vec![Hazard::NotInPlan],
            is_entry: true,
            ..Verdict::default()
        }));
        verdicts.extend(plan.objects.iter().filter_map(|(change, object)| {
            judge_object(&self.stored.entries, self.live, change, object)
        }));
        verdicts
    }

    /// Whether `verdict` is of a write to a key that was edited in the cluster at some time.
    pub fn overwrites_edited_key(&self, verdict: &Verdict<'_>) -> bool {
        let live = verdict.secret.and_then(|secret| self.live?.get(secret));
        live.is_some_and(|live| verdict.writes.data_keys().any(|key| live.metadata.was_edited(key)))
    }

    fn judge_secret(&self, planned: &'a SecretChange) -> Verdict<'a> {
        let (change, secret) = (&planned.change, planned.secret());
        let is_entry = secret.is_some_and(|secret| self.stored.entries.of(secret).is_some())
            || is_at(self.resources, &change.address);
        let mut verdict = Verdict { change: Some(change), secret, is_entry, ..Verdict::default() };
        let entry = planned.secret_after().and_then(|secret| self.stored.entries.of(secret));
        if let Some((entry, after)) = entry.zip(planned.after.as_ref()) {
            let fields = ignored_fields(entry, after, &self.stored.module, change.action.creates());
            verdict
                .hazards
                .extend((!fields.is_empty()).then_some(Hazard::IgnoresFields { fields }));
        }
        let live = secret.and_then(|secret| self.live?.get(secret));
        verdict.hazards.extend(
            entry
                .into_iter()
                .flat_map(|entry| hazards_of_write_only(planned, entry, self.stored, live)),
        );
        if !change.action.reaches_cluster() {
            return verdict;
        }
        if matches!(self.scope, Scope::Selected(_))
            && secret.is_none_or(|secret| !self.scope.includes(secret))
        {
            verdict.hazards.push(Hazard::NotSelected);
        }
        let exact = live.map(PlannedSecret::of_live);
        let present = exact.as_ref().or(planned.before.as_ref());
        match (&planned.before, &planned.after) {
            (_, None) => verdict.hazards.push(Hazard::Deletes),
            (Some(before), Some(after)) if change.action == Action::Update => {
                if self.live.is_some() && exact.as_ref().is_none_or(|live| live.uid != before.uid) {
                    verdict.hazards.push(Hazard::Stale);
                    return verdict;
                }
                verdict.writes = Writes::of_update(before, after, exact.as_ref());
                if present.is_some_and(|present| present.immutable)
                    && verdict.writes.data_keys().next().is_some()
                {
                    verdict.hazards.push(Hazard::ChangesImmutable);
                }
                if before.is_write_only() && !after.is_write_only() {
                    verdict.hazards.push(Hazard::LeavesWriteOnly);
                }
                let no_history = SecretHistory::default();
                let update = Update {
                    applied: planned.applied(),
                    present: present.unwrap_or(before),
                    after,
                    writes: &verdict.writes,
                    stored: entry.and_then(|entry| self.stored.values_of(entry)),
                    history: live.map(|live| {
                        (live, self.histories.get(&live.reference).unwrap_or(&no_history))
                    }),
                };
                verdict.hazards.extend(update.hazards());
            }
            (_, Some(after)) => {
                verdict.writes = Writes::of_creation(after);
                let is_adopted = entry.is_some_and(|entry| entry.adopt);
                if change.action == Action::Replace {
                    verdict
                        .hazards
                        .push(Hazard::Replaces { attributes: planned.replaced_for.clone() });
                } else if live.is_some() {
                    verdict.hazards.push(Hazard::CreatesExisting);
                } else if planned.last_applied.is_some() || (is_adopted && self.live.is_some()) {
                    verdict.is_restore = true;
                } else if is_adopted {
                    verdict.hazards.push(Hazard::CreatesAdopted);
                }
                let namespace = secret
                    .map(|secret| &secret.namespace)
                    .filter(|namespace| self.missing_namespaces.contains(namespace));
                verdict
                    .hazards
                    .extend(namespace.cloned().map(|namespace| Hazard::NoNamespace { namespace }));
            }
        }
        if let Some(after) = &planned.after
            && (change.action.creates() || verdict.writes.touches_data())
        {
            self.judge_data(change, entry, present, after, &mut verdict);
            let stored = entry.and_then(|entry| self.stored.values_of(entry));
            verdict.hazards.extend(mismatched_key(present, after, stored));
        }
        verdict
    }

    /// Holds the data that is written against what the repository says of it.
    fn judge_data(
        &self,
        change: &ResourceChange,
        entry: Option<&Entry>,
        present: Option<&PlannedSecret>,
        after: &PlannedSecret,
        verdict: &mut Verdict<'_>,
    ) {
        let creates = change.action.creates();
        let source = entry.map(|entry| {
            DataSource::at_creation(entry, self.stored.values_of(entry), &self.stored.module)
        });
        if after.is_write_only()
            && after.has_unknown_keys
            && !matches!(source, Some(DataSource::Missing))
        {
            // No plan shows such data. An import passes only if the stored values are the live ones.
            let live = verdict.secret.and_then(|secret| self.live?.get(secret));
            let is_as_stored =
                live.is_some_and(|live| source == Some(DataSource::Stored(&live.data)));
            verdict
                .hazards
                .extend((change.importing && !is_as_stored).then_some(Hazard::UnknownData));
            verdict.is_computed = true;
            return;
        }
        verdict.hazards.extend(match entry.zip(source) {
            _ if verdict.writes.unknown && change.importing => Some(Hazard::UnknownData),
            Some((entry, _)) if entry.ignores_data() && !entry.adopt => None,
            Some((_, source)) => against_stored(after, source, creates),
            None => {
                (!creates && is_at(self.resources, &change.address)).then_some(Hazard::Undeclared)
            }
        });
        let is_stored = |key: &&SecretKeyName| matches!(source, Some(DataSource::Overlay(values)) if values.contains_key(*key));
        let is_known = after.is_write_only()
            || entry.is_some_and(|entry| write_only_data(self.stored, entry).is_some());
        if !is_known && !matches!(source, Some(DataSource::Stored(_) | DataSource::Missing)) {
            let keys =
                Vec::from_iter(verdict.writes.data_keys().filter(|key| !is_stored(key)).cloned());
            verdict.is_computed = verdict.writes.unknown || !keys.is_empty();
            verdict.hazards.extend(hazards_of_computed(&keys, present, after, self.mocks));
        }
    }
}

fn is_at(resources: &[Resource], address: &str) -> bool {
    Instance::parse(address).is_some_and(|instance| resources.contains(&instance.resource))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;
    use crate::repo::examples::*;

    #[test]
    fn a_plan_passes_only_if_it_writes_what_is_stored_over_what_was_applied() {
        for (name, fields, values, expected) in [
            ("import", "adopt: true", "k=old", ""),
            ("no-change", "adopt: true", "k=old", ""),
            ("empty", "adopt: true", "k=old", "the Secret is declared, and the plan lacks it"),
            ("change", "adopt: true", "k=new", ""),
            ("create", "", "k=old", ""),
            ("import-and-change", "adopt: true", "k=new", "changes `k` while importing"),
            ("change", "adopt: true", "k=other", "departs from the stored values in `k`"),
            (
                "change",
                "adopt: true",
                "",
                "writes data to an adopted Secret that has no stored values",
            ),
            ("undo-rotation", "adopt: true", "k=old", "undoes a change made in the cluster to `k`"),
            ("delete", "adopt: true", "k=old", "deletes the Secret"),
            ("create", "adopt: true", "k=old", "creates a Secret that is marked `adopt`"),
            (
                "create",
                "k8s_type: a/b, labels: {a: b}",
                "k=old",
                "ignores the entry's `k8s_type`, `labels`",
            ),
            (
                "no-change",
                "immutable: true, merge: true",
                "k=old",
                "ignores the entry's `immutable`, `merge`",
            ),
        ] {
            let stored = environment(&[stored(entry(fields), values)], Module::default());
            let plan = plan(name);
            let histories = Histories::new();
            let gate = Gate {
                missing_namespaces: &[],
                stored: &stored,
                resources: &[],
                mocks: &[],
                scope: &Scope::WholeUnit,
                live: None,
                histories: &histories,
            };
            let verdicts = gate.judge(&plan);
            let hazards = verdicts.iter().flat_map(|verdict| &verdict.hazards);
            assert_eq!(crate::adopt::joined(hazards), expected, "{name} with {fields}");
        }
    }
}
