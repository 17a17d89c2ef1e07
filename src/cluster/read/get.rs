//! Reads Secrets by name, in the fewest requests that the user's rights allow.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::pages::{LISTS_AT_ONCE, list_request};
use crate::cluster::api::{Api, ApiRequest, CONCURRENCY, collection};
use crate::cluster::error::Error;
use crate::model::{ClusterId, HELM_RELEASE, Namespace, Secret, SecretRef, Secrets, by_reference};

/// A GET costs the server about as much as this many items of a list.
const LIST_NAMESPACE_FROM: usize = 16;
/// From this many requests on, one list of the whole cluster is likely to be faster.
const LIST_CLUSTER_FROM: usize = 1000;

#[derive(Deserialize)]
pub(crate) struct Object {
    pub metadata: ObjectMeta,
}

/// Turns "you may not" into `None`, for callers that have another way.
pub(crate) fn if_allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_forbidden() => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn secret_path(reference: &SecretRef) -> String {
    format!("{}/{}", collection("/api/v1", Some(&reference.namespace), "secrets"), reference.name)
}

pub(crate) fn namespace_request(name: &str) -> ApiRequest {
    ApiRequest::get(format!("get namespace {name}"), format!("/api/v1/namespaces/{name}"))
}

/// Lists Secrets, of one namespace or of all, that pass a field selector.
pub(crate) fn secrets_request(namespace: Option<&Namespace>, fields: &str) -> ApiRequest {
    list_request("/api/v1", namespace, "secrets").with("fieldSelector", fields)
}

impl Api {
    pub async fn identity(&self) -> Result<Option<ClusterId>, Error> {
        let request = namespace_request("kube-system");
        let Some(Object { metadata }) = if_allowed(self.fetch(&request).await)? else {
            return Ok(None);
        };
        let id = metadata.uid.and_then(|uid| uid.parse().ok());
        id.map(Some).ok_or_else(|| self.unexpected(&request))
    }

    /// A namespace that may not be read counts as present, and one that is being deleted as missing.
    pub async fn missing_namespaces(
        &self,
        namespaces: &[Namespace],
    ) -> Result<Vec<Namespace>, Error> {
        let if_missing = async |namespace: &Namespace| {
            let is_missing = match if_allowed(
                self.fetch::<Object>(&namespace_request(namespace.as_str())).await,
            ) {
                Err(error) if error.is_absent("namespaces", namespace.as_str()) => true,
                found => found?.is_some_and(|found| found.metadata.deletion_timestamp.is_some()),
            };
            Ok(Vec::from_iter(is_missing.then(|| namespace.clone())))
        };
        stream::iter(namespaces).map(if_missing).buffered(CONCURRENCY).try_concat().await
    }

    pub async fn get_secrets(
        &self,
        references: &[SecretRef],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Secrets, Error> {
        let wanted = Vec::from_iter(BTreeSet::from_iter(references));
        let (crowded, sparse): (Vec<_>, Vec<_>) = wanted
            .chunk_by(|a, b| a.namespace == b.namespace)
            .partition(|group| group.len() >= LIST_NAMESPACE_FROM);
        let sparse = sparse.concat();

        let mut found = None;
        if crowded.len() + sparse.len() >= LIST_CLUSTER_FROM {
            found = if_allowed(self.pick_from_list(None, &wanted, progress).await)?;
        }
        let found = match found {
            Some(found) => found,
            None => {
                let listed = stream::iter(crowded)
                    .map(|group| self.get_in_one_namespace(group, progress))
                    .buffer_unordered(LISTS_AT_ONCE)
                    .try_concat();
                let (mut listed, single) =
                    tokio::try_join!(listed, self.get_each(&sparse, progress))?;
                listed.extend(single);
                listed
            }
        };
        Ok(by_reference(found))
    }

    async fn get_in_one_namespace(
        &self,
        group: &[&SecretRef],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Secret>, Error> {
        let namespace = group.first().map(|reference| &reference.namespace);
        match if_allowed(self.pick_from_list(namespace, group, progress).await)? {
            Some(found) => Ok(found),
            None => self.get_each(group, progress).await,
        }
    }

    /// `wanted` is sorted.
    async fn pick_from_list(
        &self,
        namespace: Option<&Namespace>,
        wanted: &[&SecretRef],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Secret>, Error> {
        let mut found = Vec::with_capacity(wanted.len());
        // Release records can outweigh all the rest, so they are searched only as a last resort.
        for operator in ["!=", "="] {
            if found.len() < wanted.len() {
                let request = secrets_request(namespace, &format!("type{operator}{HELM_RELEASE}"));
                let listed = self.secrets_of(&request, &|_| ()).await?.into_iter();
                found.extend(
                    listed.filter(|secret| wanted.binary_search(&&secret.reference).is_ok()),
                );
            }
        }
        progress(wanted.len());
        Ok(found)
    }

    async fn get_each(
        &self,
        wanted: &[&SecretRef],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Secret>, Error> {
        stream::iter(wanted)
            .map(|reference| self.get_secret(reference))
            .buffer_unordered(CONCURRENCY)
            .inspect_ok(|_| progress(1))
            .map_ok(Vec::from_iter)
            .try_concat()
            .await
    }

    pub async fn get_secret(&self, reference: &SecretRef) -> Result<Option<Secret>, Error> {
        let request = ApiRequest::get(format!("get Secret {reference}"), secret_path(reference));
        let secret = match self.send(&request).await {
            Ok(body) => Secret::from_json(body).ok(),
            Err(error) if error.is_absent("secrets", reference.name.as_str()) => return Ok(None),
            Err(error) if error.is_forbidden() => {
                // The right to list, even by this name alone, does not include the right to get.
                let by_name = secrets_request(
                    Some(&reference.namespace),
                    &format!("metadata.name={}", reference.name),
                );
                let listed = if_allowed(self.secrets_of(&by_name, &|_| ()).await)?.ok_or(error)?;
                return Ok(listed.into_iter().find(|secret| secret.reference == *reference));
            }
            Err(error) => return Err(error),
        };
        let secret = secret.filter(|secret| secret.reference == *reference);
        secret.map(Some).ok_or_else(|| self.unexpected(&request))
    }
}
