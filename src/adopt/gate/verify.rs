//! Judges what a plan would do to each Secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use miette::Diagnostic;

use crate::adopt::{DataSource, Hazard, Writes, needs_live};
use crate::model::{
    Entry, Feature, Module, Namespace, SecretKeyName, SecretRef, Secrets, StoredEnvironment,
};
use crate::terraform::{
    Action, Instance, Plan, PlannedSecret, PlannedValue, Resource, ResourceChange, SecretChange,
};

#[derive(Debug)]
pub struct Verdict<'a> {
    /// The change, of a Secret or of a namespace that holds some.
    pub change: &'a ResourceChange,
    /// The Secret, unless its name is computed.
    pub secret: Option<&'a SecretRef>,
    pub writes: Writes,
    /// Why not to apply.
    pub hazards: Vec<Hazard>,
}

impl Verdict<'_> {
    /// Whether `--allow` can accept a hazard here, and means this change by `name`.
    fn can_be_allowed_as(&self, name: &str) -> bool {
        let address = &self.change.address;
        self.hazards.iter().any(Hazard::can_be_allowed)
            && (address == name
                || self.secret.is_some_and(|secret| secret.to_string() == name)
                || Instance::parse(address).is_some_and(|instance| instance.key.as_str() == name))
    }
}

/// An `--allow` that would accept the harm to several Secrets at once.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("--allow {0} fits several Secrets")]
#[diagnostic(help("give namespace/name, or the address"))]
pub struct AmbiguousAllow(String);

/// The address that `--allow name` means, if the plan has a hazard that it can accept.
pub fn allowed_address<'a>(
    verdicts: &[Verdict<'a>],
    name: &str,
) -> Result<Option<&'a str>, AmbiguousAllow> {
    let mut meant = verdicts.iter().filter(|verdict| verdict.can_be_allowed_as(name));
    match (meant.next(), meant.next()) {
        (first, None) => Ok(first.map(|verdict| verdict.change.address.as_str())),
        _ => Err(AmbiguousAllow(name.to_owned())),
    }
}

/// What a plan is held against.
#[derive(Default)]
pub struct Verifier {
    pub stored: StoredEnvironment,
    /// The resources at which its unit keeps those entries.
    pub resources: Vec<Resource>,
    /// The live Secrets that [`needs_live_secrets`] names.
    pub live: Secrets,
}

/// The Secrets of which the plan does not show all that it would overwrite.
pub fn needs_live_secrets(plan: &Plan) -> Vec<SecretRef> {
    let updates = plan.secrets.iter().filter(|planned| planned.change.action == Action::Update);
    let sides = updates.filter_map(|planned| planned.before.as_ref().zip(planned.after.as_ref()));
    sides
        .filter(|(before, after)| needs_live(before, after))
        .filter_map(|(before, _)| before.secret.clone())
        .collect()
}

impl Verifier {
    /// Judges each Secret in `plan`, and each namespace that it would delete with Secrets in it.
    pub fn judge<'a>(&self, plan: &'a Plan) -> Vec<Verdict<'a>> {
        let mut addresses: HashMap<_, Vec<_>> = HashMap::new();
        for planned in &plan.secrets {
            if let Some(secret) = named(&planned.after) {
                addresses.entry(secret).or_default().push(planned.change.address.clone());
            }
        }
        let secrets = plan.secrets.iter().map(|planned| {
            let mut verdict = self.judge_secret(planned);
            if let Some(all) =
                verdict.secret.and_then(|secret| addresses.get(secret)).filter(|all| all.len() > 1)
            {
                verdict.hazards.push(Hazard::TwoAddresses { addresses: all.clone() });
            }
            verdict
        });
        let namespaces = plan
            .deleted_namespaces
            .iter()
            .filter_map(|(change, name)| self.judge_namespace(change, name));
        secrets.chain(namespaces).collect()
    }

    fn judge_namespace<'a>(
        &self,
        change: &'a ResourceChange,
        namespace: &Namespace,
    ) -> Option<Verdict<'a>> {
        let declared = self.stored.entries.iter().map(|entry| &entry.secret);
        let secrets: Vec<_> =
            declared.filter(|secret| secret.namespace == *namespace).cloned().collect();
        (!secrets.is_empty()).then(|| Verdict {
            change,
            secret: None,
            writes: Writes::default(),
            hazards: vec![Hazard::DeletesNamespace { secrets }],
        })
    }

    fn judge_secret<'a>(&self, planned: &'a SecretChange) -> Verdict<'a> {
        let change = &planned.change;
        let secret = named(&planned.before).or(named(&planned.after));
        let entry = named(&planned.after).and_then(|secret| self.stored.entries.of(secret));
        let creates = matches!(change.action, Action::Create | Action::Replace);
        let writes = match (&planned.before, &planned.after) {
            (_, Some(after)) if creates => Writes::of_creation(after),
            (Some(before), Some(after)) if change.action == Action::Update => {
                Writes::of_update(before, after, secret.and_then(|secret| self.live.get(secret)))
            }
            _ => Writes::default(),
        };

        let mut hazards = match change.action {
            Action::Delete => vec![Hazard::Deletes],
            Action::Replace => vec![Hazard::Replaces { attributes: planned.replaced_for.clone() }],
            Action::Create if entry.is_some_and(|entry| entry.adopt) => {
                vec![Hazard::CreatesAdopted]
            }
            Action::Update => hazards_of_update(planned, &writes),
            _ => Vec::new(),
        };
        if let (Some(entry), Some(after)) = (entry, &planned.after) {
            let fields = ignored_fields(entry, after, &self.stored.module, creates);
            hazards.extend((!fields.is_empty()).then_some(Hazard::IgnoresFields { fields }));
        }
        if let Some(after) = &planned.after
            && (creates || writes.touches_data())
        {
            hazards.extend(match entry {
                _ if writes.unknown && change.importing => Some(Hazard::UnknownData),
                Some(entry) if entry.ignores_data() && !entry.adopt => None,
                Some(entry) => {
                    let values = self.stored.values_of(entry);
                    against_stored(
                        after,
                        DataSource::at_creation(entry, values, &self.stored.module),
                        creates,
                    )
                }
                None => (!creates && self.is_entry_address(&change.address))
                    .then_some(Hazard::Undeclared),
            });
        }
        Verdict { change, secret, writes, hazards }
    }

    fn is_entry_address(&self, address: &str) -> bool {
        Instance::parse(address).is_some_and(|instance| self.resources.contains(&instance.resource))
    }
}

fn named(side: &Option<PlannedSecret>) -> Option<&SecretRef> {
    side.as_ref()?.secret.as_ref()
}

fn hazards_of_update(planned: &SecretChange, writes: &Writes) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    let keys: Vec<_> = writes.data_keys().cloned().collect();
    if planned.change.importing && !keys.is_empty() {
        hazards.push(Hazard::ChangesOnImport { keys });
    }
    let keys = undone(planned, writes);
    if !keys.is_empty() {
        hazards.push(Hazard::UndoesLiveChange { keys });
    }
    if !writes.dropped_metadata.is_empty() {
        hazards.push(Hazard::DropsMetadata { keys: writes.dropped_metadata.clone() });
    }
    hazards
}

/// The keys that the apply writes and that were changed in the cluster since the last one.
fn undone(planned: &SecretChange, writes: &Writes) -> Vec<String> {
    match (&planned.last_applied, &planned.before) {
        // An import has no earlier state, so any label that it overwrites was set in the cluster.
        (None, Some(live)) if planned.change.importing => {
            let is_live = |key: &&String| {
                live.labels.contains_key(*key) || live.annotations.contains_key(*key)
            };
            writes.metadata.iter().filter(is_live).cloned().collect()
        }
        (Some(applied), Some(live)) => {
            let written: BTreeSet<_> =
                if writes.unknown { applied.keys_with(live) } else { writes.data_keys().collect() };
            let bytes = |side: &PlannedSecret, key| {
                side.values.get(key).and_then(PlannedValue::bytes).cloned()
            };
            let data = written.into_iter().filter(|key| bytes(applied, *key) != bytes(live, *key));
            let metadata = writes.metadata.iter().filter(|key| {
                applied.labels.get(*key) != live.labels.get(*key)
                    || applied.annotations.get(*key) != live.annotations.get(*key)
            });
            data.map(ToString::to_string).chain(metadata.cloned()).collect()
        }
        _ => Vec::new(),
    }
}

/// The fields of `entry` that have no effect on the planned Secret.
fn ignored_fields(
    entry: &Entry,
    after: &PlannedSecret,
    module: &Module,
    creates: bool,
) -> Vec<&'static str> {
    let lacks = |declared: &BTreeMap<String, String>, planned: &BTreeMap<String, _>| {
        creates && declared.keys().any(|key| !planned.contains_key(key))
    };
    let fields = [
        (
            "k8s_type",
            entry.k8s_type.is_some()
                && after.secret_type.is_some()
                && after.secret_type != entry.k8s_type,
        ),
        ("immutable", entry.immutable && !after.immutable),
        ("labels", lacks(&entry.labels, &after.labels)),
        ("annotations", lacks(&entry.annotations, &after.annotations)),
        // A plan does not show this one, so the module has to declare it.
        ("merge", entry.merge && !module.supports(Feature::Merge)),
    ];
    fields.into_iter().filter(|(_, is_ignored)| *is_ignored).map(|(field, _)| field).collect()
}

/// How the data that the apply sets differs from the stored values.
fn against_stored(after: &PlannedSecret, source: DataSource<'_>, creates: bool) -> Option<Hazard> {
    let (stored, is_overlay) = match source {
        DataSource::Stored(values) => (values, false),
        DataSource::Overlay(values) => (values, true),
        DataSource::Missing => return Some(Hazard::NoStoredValues),
        DataSource::Computed | DataSource::External => return None,
    };
    let is_unknown =
        |key: &SecretKeyName| matches!(after.values.get(key), Some(PlannedValue::Unknown));
    // For a new Secret with no text values, the provider shows `data` as computed.
    let is_whole = creates && stored.keys().all(|key| after.values.contains_key(key));
    if (after.has_unknown_keys && !is_whole && !is_overlay) || stored.keys().any(is_unknown) {
        return Some(Hazard::UnknownData);
    }
    let differing = stored.iter().filter(|(key, value)| match after.values.get(*key) {
        Some(planned) => planned.bytes() != value.decode().ok().as_ref(),
        None => !after.has_unknown_keys,
    });
    let extra = after.values.keys().filter(|key| !is_overlay && !stored.contains_key(*key));
    let keys: Vec<_> = differing.map(|(key, _)| key).chain(extra).cloned().collect();
    (!keys.is_empty()).then_some(Hazard::DiffersFromStored { keys })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn a_plan_passes_only_if_it_writes_what_is_stored_over_what_was_applied() {
        for (name, fields, values, expected) in [
            ("import", "adopt: true", "k=old", ""),
            ("no-change", "adopt: true", "k=old", ""),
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
            let verdicts = Verifier { stored, ..Verifier::default() }.judge(&plan);
            let hazards = verdicts.iter().flat_map(|verdict| &verdict.hazards);
            assert_eq!(crate::adopt::joined(hazards), expected, "{name} with {fields}");
        }
    }
}
