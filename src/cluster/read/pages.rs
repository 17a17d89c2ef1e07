//! Reads a list page by page, parsing each page while the next one downloads.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::cluster::api::{Api, ApiRequest, collection};
use crate::cluster::error::Error;
use crate::model::{Namespace, Secret, SecretBytes};

/// The most lists in flight.
pub(crate) const LISTS_AT_ONCE: usize = 16;
const PAGE_SIZE: &str = "2000";
/// How often a list starts over when the server has forgotten its place.
const RESTARTS: usize = 3;

/// Lists `resource` in one namespace or in all.
pub(crate) fn list_request(
    root: &str,
    namespace: Option<&Namespace>,
    resource: &str,
) -> ApiRequest {
    let action = match namespace {
        Some(namespace) => format!("list {resource} in namespace {namespace}"),
        None => format!("list {resource}"),
    };
    ApiRequest::get(action, collection(root, namespace, resource)).with("limit", PAGE_SIZE)
}

#[derive(Deserialize)]
struct Page<'a> {
    kind: &'a str,
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

impl Api {
    /// Every Secret of a list. `progress` is told the size of each page.
    pub async fn secrets_of(
        &self,
        request: &ApiRequest,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Secret>, Error> {
        self.all_pages(request, |item| Secret::from_json(item).ok(), progress).await
    }

    /// Every object of a list that holds no secrets.
    pub async fn objects_of<T: DeserializeOwned + Send + 'static>(
        &self,
        request: &ApiRequest,
    ) -> Result<Vec<T>, Error> {
        self.all_pages(request, |item| serde_json::from_slice(item.expose()).ok(), &|_| ()).await
    }

    async fn all_pages<T: Send + 'static>(
        &self,
        request: &ApiRequest,
        parse: fn(SecretBytes) -> Option<T>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<T>, Error> {
        let mut parsing: Vec<JoinHandle<Option<Vec<T>>>> = Vec::new();
        let mut next = request.clone();
        let mut previous_token = String::new();
        let mut restarts = 0;
        loop {
            let body = match self.send(&next).await {
                Err(error) if error.has_code(410) && restarts < RESTARTS => {
                    restarts += 1;
                    parsing.clear();
                    previous_token.clear();
                    next = request.clone();
                    continue;
                }
                reply => reply?,
            };
            let page = serde_json::from_slice::<Page>(body.expose()).ok();
            let page = page
                .filter(|page| page.kind.ends_with("List"))
                .ok_or_else(|| self.unexpected(request))?;
            let items = Vec::from_iter(
                page.items.iter().flatten().map(|item| body.share(item.get().as_bytes())),
            );
            progress(items.len());
            parsing.push(spawn_blocking(move || items.into_iter().map(parse).collect()));

            let token = page.metadata.next;
            if token.is_empty() {
                break;
            }
            // A cache that ignores the query would serve the first page for ever.
            if token == previous_token {
                return Err(self.unexpected(request));
            }
            next = request.clone().with("continue", &token);
            previous_token = token;
        }
        let mut all = Vec::new();
        for page in parsing {
            all.extend(page.await.ok().flatten().ok_or_else(|| self.unexpected(request))?);
        }
        Ok(all)
    }
}
