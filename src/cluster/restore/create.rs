//! Prepares the request that creates a saved Secret anew.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::plan::{RestoreBlocker, create_body};
use crate::cluster::api::{Api, ApiRequest, collection};
use crate::cluster::error::{Error, Failure};
use crate::cluster::read::get::Object;
use crate::model::{ManifestError, Namespace, OwnerReference, SERVICE_ACCOUNT_TOKEN, Secret};

/// The request that creates a Secret, and what it leaves out.
pub(crate) struct Creation {
    pub request: ApiRequest,
    pub dropped: Vec<String>,
}

/// What is known of an object that a Secret depends on.
#[derive(PartialEq)]
enum OwnerStatus {
    Present,
    Gone,
    Hidden,
}

impl Api {
    /// Leaves out the owners that would have the garbage collector delete the new Secret at once.
    pub async fn creation(&self, wanted: &Secret) -> Result<Creation, Error> {
        let reference = &wanted.reference;
        if let Some(account) = token_account(wanted)
            && self.owner_status(&account, &reference.namespace).await? == OwnerStatus::Gone
        {
            return Err(Error::Blocked(
                reference.clone(),
                RestoreBlocker::AccountGone(account.name),
            ));
        }
        let mut owners = Vec::new();
        let mut dropped = Vec::new();
        for owner in &wanted.metadata.owner_references {
            let OwnerReference { kind, name, .. } = owner;
            match self.owner_status(owner, &reference.namespace).await? {
                OwnerStatus::Present => owners.push(owner),
                OwnerStatus::Gone => {
                    dropped.push(format!("the owner {kind}/{name}, which is gone"))
                }
                OwnerStatus::Hidden => {
                    dropped.push(format!("the owner {kind}/{name}, which you may not read"))
                }
            }
        }
        dropped
            .extend(wanted.metadata.finalizers.iter().map(|name| format!("the finalizer {name}")));

        let body = create_body(wanted, &owners).map_err(|error| malformed(wanted, error))?;
        let path = collection("/api/v1", Some(&reference.namespace), "secrets");
        let request =
            ApiRequest::write(format!("create Secret {reference}"), Method::POST, path, body);
        Ok(Creation { request, dropped })
    }

    async fn owner_status(
        &self,
        owner: &OwnerReference,
        namespace: &Namespace,
    ) -> Result<OwnerStatus, Error> {
        match self.find(owner, namespace).await {
            Ok(Some(Object { metadata })) => {
                let is_same = owner.uid.is_empty() || metadata.uid.as_ref() == Some(&owner.uid);
                let is_staying = metadata.deletion_timestamp.is_none();
                Ok(if is_same && is_staying { OwnerStatus::Present } else { OwnerStatus::Gone })
            }
            Ok(None) => Ok(OwnerStatus::Gone),
            // A group that is no longer served answers 404 in plain text.
            Err(error) if error.failure().and_then(Failure::status_code) == Some(404) => {
                Ok(OwnerStatus::Gone)
            }
            Err(error) if error.is_forbidden() => Ok(OwnerStatus::Hidden),
            Err(error) => Err(error),
        }
    }

    async fn find(
        &self,
        owner: &OwnerReference,
        namespace: &Namespace,
    ) -> Result<Option<Object>, Error> {
        let escape = |segment| utf8_percent_encode(segment, NON_ALPHANUMERIC);
        let root = match owner.api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(&owner.api_version)),
        };
        let action = format!("get {} {:?}", owner.kind.escape_debug(), owner.name);
        let served: APIResourceList =
            self.fetch(&ApiRequest::get(action.clone(), root.clone())).await?;
        let mut resources = served.resources.iter();
        let Some(resource) =
            resources.find(|resource| resource.kind == owner.kind && !resource.name.contains('/'))
        else {
            return Ok(None);
        };
        let objects = collection(&root, resource.namespaced.then_some(namespace), &resource.name);
        self.fetch(&ApiRequest::get(action, format!("{objects}/{}", escape(&owner.name))))
            .await
            .map(Some)
    }
}

pub(crate) fn malformed(secret: &Secret, error: ManifestError) -> Error {
    Error::Blocked(secret.reference.clone(), RestoreBlocker::Malformed(error))
}

/// The ServiceAccount without which Kubernetes deletes this Secret, if it is a token.
fn token_account(secret: &Secret) -> Option<OwnerReference> {
    let annotation = |field| {
        secret.metadata.annotations.get(&format!("kubernetes.io/service-account.{field}")).cloned()
    };
    (secret.secret_type.as_str() == SERVICE_ACCOUNT_TOKEN).then_some(OwnerReference {
        api_version: "v1".to_owned(),
        kind: "ServiceAccount".to_owned(),
        name: annotation("name")?,
        uid: annotation("uid").unwrap_or_default(),
    })
}
