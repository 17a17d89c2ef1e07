//! Which live Secrets a plan can reach, and whether an apply has left them as planned.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::adopt::needs_live;
use crate::model::{Entries, Namespace, SERVICE_ACCOUNT_TOKEN, Secret, SecretRef, Secrets};
use crate::terraform::{Action, Object, Plan, PlannedSecret, PlannedValue, SecretChange};

/// The live Secrets that the gate needs in order to judge a plan.
#[derive(Debug, Default)]
pub struct Reach {
    pub secrets: BTreeSet<SecretRef>,
    /// All the Secrets in these too.
    pub namespaces: Vec<Namespace>,
    /// Those of `secrets` of which the plan does not show all that it would overwrite.
    pub hidden: Vec<SecretRef>,
}

impl Reach {
    pub fn of(plan: &Plan, entries: &Entries) -> Self {
        let mut reach = Self::default();
        for planned in plan.secrets.iter().filter(|planned| planned.change.action.reaches_cluster())
        {
            reach.secrets.extend(planned.secret().cloned());
            if let Some((before, after)) = planned.before.as_ref().zip(planned.after.as_ref())
                && planned.change.action == Action::Update
                && needs_live(before, after)
            {
                reach.hidden.extend(planned.secret().cloned());
            }
        }
        // Terraform does not compare write-only data, so the gate does.
        let write_only = plan
            .secrets
            .iter()
            .filter(|planned| planned.after.as_ref().is_some_and(PlannedSecret::is_write_only));
        reach.secrets.extend(
            write_only
                .filter_map(SecretChange::secret)
                .filter(|secret| entries.of(secret).is_some())
                .cloned(),
        );
        for (change, object) in &plan.objects {
            match object {
                Object::Secret(secret) | Object::SecretData(secret) => {
                    _ = reach.secrets.insert(secret.clone())
                }
                Object::Namespace(_) if !change.action.deletes() => {}
                Object::Namespace(namespace) => reach.namespaces.push(namespace.clone()),
                Object::HelmRelease { namespace, .. } => {
                    let declared = entries.iter().map(|entry| entry.secret.clone());
                    reach.secrets.extend(declared.filter(|secret| secret.namespace == *namespace));
                }
            }
        }
        reach
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.namespaces.is_empty()
    }
}

/// The namespaces in which `plan` creates Secrets, and which it does not create too.
pub fn needed_namespaces(plan: &Plan) -> Vec<Namespace> {
    let created = plan.secrets.iter().filter(|planned| planned.change.action == Action::Create);
    let mut needed =
        BTreeSet::from_iter(created.filter_map(|planned| Some(&planned.secret()?.namespace)));
    for (_, object) in plan.objects.iter().filter(|(change, _)| change.action.creates()) {
        if let Object::Namespace(namespace) | Object::HelmRelease { namespace, .. } = object {
            needed.remove(namespace);
        }
    }
    needed.into_iter().cloned().collect()
}

/// The uid and resourceVersion that some Secrets had at one moment. `None` if one did not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveVersions(BTreeMap<SecretRef, Option<[Option<String>; 2]>>);

impl LiveVersions {
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a SecretRef>, live: &Secrets) -> Self {
        let version = |Secret { metadata, .. }: &Secret| {
            [metadata.uid.clone(), metadata.resource_version.clone()]
        };
        Self(
            secrets
                .into_iter()
                .map(|secret| (secret.clone(), live.get(secret).map(version)))
                .collect(),
        )
    }

    pub fn secrets(&self) -> Vec<SecretRef> {
        self.0.keys().cloned().collect()
    }

    /// The Secrets that have been written, created or deleted since.
    pub fn changed_in(&self, live: &Secrets) -> Vec<&SecretRef> {
        let now = Self::of(self.0.keys(), live);
        self.0.keys().filter(|secret| self.0[*secret] != now.0[*secret]).collect()
    }
}

/// Whether `live` is what the apply of `planned` must leave.
pub fn is_as_planned(planned: &SecretChange, live: Option<&Secret>) -> bool {
    let (Some(after), Some(live)) = (&planned.after, live) else {
        return planned.after.is_none() && live.is_none_or(|live| live.metadata.terminating);
    };
    // The token controller adds keys of its own.
    let may_have_more =
        after.has_unknown_keys || live.secret_type.as_str() == SERVICE_ACCOUNT_TOKEN;
    let live = PlannedSecret::of_live(live);
    let has_data = after.keys_with(&live).into_iter().all(|key| match after.values.get(key) {
        Some(PlannedValue::Unknown) => live.values.contains_key(key),
        Some(value) => value.bytes() == live.bytes(key),
        None => may_have_more,
    });
    let has_all = |planned: &BTreeMap<String, Option<String>>, live: &BTreeMap<_, _>| {
        planned.iter().all(|(key, text)| text.is_none() || live.get(key) == Some(text))
    };
    has_data && has_all(&after.labels, &live.labels) && after.immutable == live.immutable
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn only_the_planned_bytes_count_as_written() {
        let (change, delete) = (plan("change"), plan("delete"));
        for (values, expected) in [("k=new", true), ("k=old", false), ("", false)] {
            assert_eq!(is_as_planned(&change.secrets[0], Some(&live(values))), expected);
        }
        assert!(
            !is_as_planned(&change.secrets[0], None) && is_as_planned(&delete.secrets[0], None)
        );
    }
}
