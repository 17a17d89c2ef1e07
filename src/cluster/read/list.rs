//! Finds Secrets, as many as the user's rights allow, and says what it could not see.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use k8s_openapi::api::authorization::v1::{ResourceRule, SelfSubjectRulesReview};
use serde_json::json;

use super::get::{Object, if_allowed, namespace_request, secrets_request};
use super::pages::{LISTS_AT_ONCE, list_request};
use crate::cluster::api::{Api, ApiRequest};
use crate::cluster::error::Error;
use crate::model::{HELM_RELEASE, LabelSelector, Namespace, Secret, SecretRef};

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Where to look; `None` is everywhere.
    pub namespaces: Option<Vec<Namespace>>,
    /// kubectl's `-l`.
    pub label_selector: Option<String>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// The Secrets, sorted by namespace and name.
    pub secrets: Vec<Secret>,
    /// What the user's rights hid, each a phrase that can follow "could not see".
    pub unseen: Vec<String>,
}

/// The result of one kind of list, over every namespace that was tried.
pub(crate) struct NamespacedList<T> {
    pub items: Vec<T>,
    /// The namespaces in which the user may not list.
    pub forbidden: Vec<Namespace>,
    /// Whether there may be namespaces that the user cannot even name.
    pub is_partial: bool,
}

impl Query {
    fn request(&self, namespace: Option<&Namespace>, fields: &str) -> ApiRequest {
        let request = secrets_request(namespace, fields);
        match &self.label_selector {
            Some(selector) => request.with("labelSelector", selector),
            None => request,
        }
    }
}

impl Api {
    pub async fn list_secrets(
        &self,
        query: &Query,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Listing, Error> {
        let selector: LabelSelector =
            query.label_selector.as_deref().unwrap_or_default().parse()?;
        let fields = format!("type!={HELM_RELEASE}");
        let list = async |namespace: Option<&Namespace>| {
            self.secrets_of(&query.request(namespace, &fields), progress).await
        };
        let listed = self.list_across(query.namespaces.as_deref(), list).await?;

        let mut secrets = listed.items;
        let permitted: Vec<SecretRef> = stream::iter(&listed.forbidden)
            .map(|namespace| self.permitted_names(namespace))
            .buffer_unordered(LISTS_AT_ONCE)
            .try_concat()
            .await?;
        let named = self.get_secrets(&permitted, progress).await?.into_values();
        secrets.extend(named.filter(|secret| {
            selector.matches(&secret.metadata.labels) && secret.secret_type.as_str() != HELM_RELEASE
        }));
        secrets.sort_by(|a, b| a.reference.cmp(&b.reference));

        let mut unseen = Vec::from_iter(listed.forbidden.iter().map(|namespace| {
            match permitted.iter().filter(|reference| reference.namespace == *namespace).count() {
                0 => format!("the Secrets in namespace {namespace}"),
                count => format!(
                    "the Secrets in namespace {namespace}, beyond the {count} that your role names"
                ),
            }
        }));
        if listed.is_partial {
            unseen.push("which other namespaces exist; name them with -n".to_owned());
        }
        // The server lists a namespace that does not exist as an empty one.
        let occupied =
            BTreeSet::from_iter(secrets.iter().map(|secret| &secret.reference.namespace));
        for namespace in
            query.namespaces.iter().flatten().filter(|namespace| !occupied.contains(namespace))
        {
            if !self.confirm_namespace(namespace).await? && !listed.forbidden.contains(namespace) {
                unseen.push(format!("whether namespace {namespace} exists"));
            }
        }
        Ok(Listing { secrets, unseen })
    }

    pub async fn release_records(&self, query: &Query) -> Result<Vec<SecretRef>, Error> {
        let fields = format!("type={HELM_RELEASE}");
        let list = async |namespace: Option<&Namespace>| {
            self.objects_of(&query.request(namespace, &fields).metadata_only()).await
        };
        let listed = self.list_across(query.namespaces.as_deref(), list).await?;
        let reference = |Object { metadata }| {
            format!("{}/{}", metadata.namespace?, metadata.name?).parse().ok()
        };
        Ok(listed.items.into_iter().filter_map(reference).collect())
    }

    /// Runs `list` on the named namespaces; else on the cluster; else on each known namespace.
    pub async fn list_across<T>(
        &self,
        namespaces: Option<&[Namespace]>,
        list: impl AsyncFn(Option<&Namespace>) -> Result<Vec<T>, Error>,
    ) -> Result<NamespacedList<T>, Error> {
        let mut listed =
            NamespacedList { items: Vec::new(), forbidden: Vec::new(), is_partial: false };
        let namespaces = if let Some(named) = namespaces {
            named.iter().cloned().collect()
        } else if let Some(items) = if_allowed(list(None).await)? {
            return Ok(NamespacedList { items, ..listed });
        } else if let Some(all) = if_allowed(self.namespaces().await)? {
            all
        } else {
            listed.is_partial = true;
            BTreeSet::from_iter(self.access.namespace.as_deref().unwrap_or("default").parse())
        };
        let mut lists = stream::iter(&namespaces)
            .map(async |namespace| (namespace, list(Some(namespace)).await))
            .buffered(LISTS_AT_ONCE);
        while let Some((namespace, result)) = lists.next().await {
            match if_allowed(result)? {
                Some(items) => listed.items.extend(items),
                None => listed.forbidden.push(namespace.clone()),
            }
        }
        Ok(listed)
    }

    async fn namespaces(&self) -> Result<BTreeSet<Namespace>, Error> {
        let all: Vec<Object> =
            self.objects_of(&list_request("/api/v1", None, "namespaces").metadata_only()).await?;
        Ok(all.into_iter().filter_map(|object| object.metadata.name?.parse().ok()).collect())
    }

    /// Whether the namespace is known to exist. One that is known not to is an error.
    async fn confirm_namespace(&self, namespace: &Namespace) -> Result<bool, Error> {
        match self.send(&namespace_request(namespace.as_str())).await {
            Err(error) if error.is_absent("namespaces", namespace.as_str()) => {
                Err(Error::NoNamespace(namespace.clone()))
            }
            reply => Ok(if_allowed(reply)?.is_some()),
        }
    }

    /// The Secrets that the user's roles allow by name. Anyone may ask the server this.
    async fn permitted_names(&self, namespace: &Namespace) -> Result<Vec<SecretRef>, Error> {
        let request = ApiRequest::write(
            format!("ask for your rights in namespace {namespace}"),
            Method::POST,
            "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews".to_owned(),
            json!({"spec": {"namespace": namespace}}).to_string().into(),
        );
        let review: Option<SelfSubjectRulesReview> =
            if_allowed(self.fetch(&request.repeatable()).await)?;
        let rules = review
            .and_then(|review| review.status)
            .into_iter()
            .flat_map(|status| status.resource_rules);
        let names = rules
            .filter(lets_read_secrets)
            .flat_map(|rule| rule.resource_names.unwrap_or_default());
        let names = BTreeSet::from_iter(names.filter_map(|name| name.parse().ok()));
        let namespace = || namespace.clone();
        Ok(names.into_iter().map(|name| SecretRef { namespace: namespace(), name }).collect())
    }
}

fn lets_read_secrets(rule: &ResourceRule) -> bool {
    let has =
        |items: &[String], wanted: &str| items.iter().any(|item| item == wanted || item == "*");
    has(rule.api_groups.as_deref().unwrap_or_default(), "")
        && has(rule.resources.as_deref().unwrap_or_default(), "secrets")
        && (has(&rule.verbs, "get") || has(&rule.verbs, "list"))
}
