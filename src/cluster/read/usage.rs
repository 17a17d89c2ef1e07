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
use crate::model::{Namespace, SecretRef};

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

/// An object of any of the kinds, reduced to what it refers to.
#[derive(Deserialize)]
#[serde(from = "WireReferrer")]
struct Referrer {
    name: String,
    secrets: BTreeSet<SecretRef>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireReferrer {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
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
        let mut names = Vec::new();
        if !is_shown_by_owner {
            collect_names("spec", &wire.spec, &mut names);
            collect_names("secrets", &wire.secrets, &mut names);
            collect_names("imagePullSecrets", &wire.image_pull_secrets, &mut names);
        }
        let namespace = wire.metadata.namespace.unwrap_or_default();
        Self {
            name: wire.metadata.name.unwrap_or_default(),
            secrets: names
                .iter()
                .filter_map(|name| format!("{namespace}/{name}").parse().ok())
                .collect(),
        }
    }
}

fn collect_names<'a>(field: &str, value: &'a Value, names: &mut Vec<&'a str>) {
    match value {
        Value::String(name) if field == "secretName" => names.push(name),
        Value::Array(items) => items.iter().for_each(|item| collect_names(field, item, names)),
        Value::Object(members) if field != "metadata" => {
            if REFERENCE_FIELDS.contains(&field) {
                names.extend(value["name"].as_str());
            }
            members.iter().for_each(|(field, member)| collect_names(field, member, names));
        }
        _ => {}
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
            for Referrer { name, secrets } in listed.items {
                for secret in secrets {
                    usage.users.entry(secret).or_default().push(User { kind, name: name.clone() });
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
