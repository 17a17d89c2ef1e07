//! Finds the workloads, ServiceAccounts and Ingresses that use each Secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pages::list_request;
use crate::cluster::api::Api;
use crate::cluster::error::Error;
use crate::model::{Namespace, SecretKeyName, SecretRef};

/// Each kind that is searched: its API root, its resource, and its name.
const KINDS: [(&str, &str, &str); 9] = [
    ("/apis/apps/v1", "deployments", "Deployment"),
    ("/apis/apps/v1", "statefulsets", "StatefulSet"),
    ("/apis/apps/v1", "daemonsets", "DaemonSet"),
    ("/apis/apps/v1", "replicasets", "ReplicaSet"),
    ("/apis/batch/v1", "cronjobs", "CronJob"),
    ("/apis/batch/v1", "jobs", "Job"),
    ("/api/v1", "pods", "Pod"),
    ("/api/v1", "serviceaccounts", "ServiceAccount"),
    ("/apis/networking.k8s.io/v1", "ingresses", "Ingress"),
];

/// The fields of those kinds whose objects name a Secret in `name`. Others say `secretName`.
const REFERENCE_FIELDS: [&str; 6] =
    ["secretKeyRef", "secretRef", "nodePublishSecretRef", "secret", "secrets", "imagePullSecrets"];

#[derive(Debug, Default)]
pub struct Usage {
    /// The users of each Secret that is referred to, whether or not it exists.
    pub users: BTreeMap<SecretRef, Vec<User>>,
    pub references: Vec<(User, Reference)>,
    /// What the user's rights hid, each a phrase that can follow "could not see".
    pub unseen: Vec<String>,
}

/// An object in a Secret's namespace that refers to it. It displays as `Deployment/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct User {
    pub kind: &'static str,
    pub name: String,
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// One place in an object that names a Secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub secret: SecretRef,
    /// The keys that it picks, if it does not take the Secret whole.
    pub keys: Vec<SecretKeyName>,
    pub need: Need,
}

/// What happens to an object if a Secret that it names does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Its Pods do not start, or it serves the wrong certificate.
    Required,
    /// The kubelet pulls the image without that Secret, which may well work.
    ImagePull,
    /// Nothing: the reference is `optional`, or the Pod or Job has finished.
    Optional,
}

/// An object of any of the kinds, reduced to what it refers to.
#[derive(Deserialize)]
#[serde(from = "WireReferrer")]
struct Referrer {
    name: String,
    references: BTreeSet<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireReferrer {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
    #[serde(default)]
    secrets: Value,
    #[serde(default)]
    image_pull_secrets: Value,
}

impl From<WireReferrer> for Referrer {
    fn from(wire: WireReferrer) -> Self {
        let mut owners = wire.metadata.owner_references.iter().flatten();
        let is_shown_by_owner = owners.any(|owner| {
            owner.controller == Some(true)
                && KINDS.iter().any(|(root, _, kind)| {
                    owner.kind == *kind && root.ends_with(&format!("/{}", owner.api_version))
                })
        });
        let (namespace, mut found) = (wire.metadata.namespace.unwrap_or_default(), Vec::new());
        if !is_shown_by_owner {
            collect_references(&namespace, "spec", &wire.spec, &mut found);
            collect_references(&namespace, "secrets", &wire.secrets, &mut found);
            collect_references(
                &namespace,
                "imagePullSecrets",
                &wire.image_pull_secrets,
                &mut found,
            );
        }
        if has_finished(&wire.status) {
            found.iter_mut().for_each(|reference| reference.need = Need::Optional);
        }
        Self {
            name: wire.metadata.name.unwrap_or_default(),
            references: found.into_iter().collect(),
        }
    }
}

/// Whether this is the status of a Pod or a Job that will not run again.
fn has_finished(status: &Value) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
        || conditions.any(|condition| {
            matches!(condition["type"].as_str(), Some("Complete" | "Failed"))
                && condition["status"] == "True"
        })
}

fn collect_references(namespace: &str, field: &str, value: &Value, found: &mut Vec<Reference>) {
    match value {
        Value::Array(items) => {
            items.iter().for_each(|item| collect_references(namespace, field, item, found));
        }
        Value::Object(members) if field != "metadata" => {
            found.extend(Reference::read(namespace, field, value));
            for (field, member) in members {
                collect_references(namespace, field, member, found);
            }
        }
        _ => {}
    }
}

impl Reference {
    /// The reference that `object`, the value of `field`, is.
    fn read(namespace: &str, field: &str, object: &Value) -> Option<Self> {
        let name = object["name"].as_str().filter(|_| REFERENCE_FIELDS.contains(&field));
        let name = name.or(object["secretName"].as_str())?;
        let pickers = object["items"].as_array().into_iter().flatten().chain([object]);
        Some(Self {
            secret: format!("{namespace}/{name}").parse().ok()?,
            keys: pickers.filter_map(|picker| picker["key"].as_str()?.parse().ok()).collect(),
            need: match field {
                "imagePullSecrets" => Need::ImagePull,
                "secrets" => Need::Optional,
                _ if object["optional"] == true => Need::Optional,
                _ => Need::Required,
            },
        })
    }
}

impl Api {
    pub async fn secret_users(&self, namespaces: Option<&[Namespace]>) -> Result<Usage, Error> {
        let lists = try_join_all(KINDS.map(|(root, resource, _)| {
            self.list_across(namespaces, async move |namespace: Option<&Namespace>| {
                self.objects_of::<Referrer>(&list_request(root, namespace, resource)).await
            })
        }));
        let mut usage = Usage::default();
        let mut hidden: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for ((_, resource, kind), listed) in KINDS.into_iter().zip(lists.await?) {
            for Referrer { name, references } in listed.items {
                let user = User { kind, name };
                for reference in references {
                    let users = usage.users.entry(reference.secret.clone()).or_default();
                    if users.last() != Some(&user) {
                        users.push(user.clone());
                    }
                    usage.references.push((user.clone(), reference));
                }
            }
            let mut places = Vec::from_iter(listed.forbidden.iter().map(Namespace::as_str));
            places.extend(listed.is_partial.then_some("other namespaces"));
            if !places.is_empty() {
                hidden.entry(places.join(", ")).or_default().push(resource);
            }
        }
        usage.unseen.extend(
            hidden
                .iter()
                .map(|(places, resources)| format!("{} in {places}", resources.join(", "))),
        );
        Ok(usage)
    }
}
