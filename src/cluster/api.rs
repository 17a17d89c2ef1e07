//! One request to the API server: its deadline, its retries, and its reply.

use std::error::Error as StdError;
use std::io::{self, Read};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, USER_AGENT,
};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::connect::capture_connection;
use jiff::Timestamp;
use kube::client::Body;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::{sleep, timeout};
use zeroize::Zeroizing;

use super::connect::ConnectError;
use super::connect::kubeconfig::ContextConfig;
use super::connect::tls::TlsError;
use super::connect::transport::Transport;
use super::error::{Error, Failure};
use crate::model::{Namespace, SecretBytes};

/// The most requests in flight.
pub(crate) const CONCURRENCY: usize = 64;
const RETRIES: u32 = 4;
/// A busy server asks for patience, so it gets as many tries as kubectl gives it.
const RETRIES_WHEN_ASKED: u32 = 10;
pub(crate) const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: u64 = 4 << 30;

/// A request, and the words for it in an error.
#[derive(Clone)]
pub(crate) struct ApiRequest {
    action: String,
    method: Method,
    target: String,
    accept: &'static str,
    body: SecretBytes,
    /// Whether doing it twice is the same as doing it once.
    is_repeatable: bool,
}

impl ApiRequest {
    pub fn get(action: String, path: String) -> Self {
        Self::write(action, Method::GET, path, SecretBytes::default()).repeatable()
    }

    pub fn write(action: String, method: Method, path: String, body: SecretBytes) -> Self {
        Self {
            action,
            method,
            target: path,
            accept: "application/json",
            body,
            is_repeatable: false,
        }
    }

    pub fn repeatable(mut self) -> Self {
        self.is_repeatable = true;
        self
    }

    pub fn with(mut self, parameter: &str, value: &str) -> Self {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
        self.target += &format!("{separator}{parameter}={value}");
        self
    }

    /// Asks a list to leave out everything but metadata.
    pub fn metadata_only(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self
    }
}

/// The path of `resource` under `root` (such as `/api/v1`), in one namespace or in all.
pub(crate) fn collection(root: &str, namespace: Option<&Namespace>, resource: &str) -> String {
    match namespace {
        Some(namespace) => format!("{root}/namespaces/{namespace}/{resource}"),
        None => format!("{root}/{resource}"),
    }
}

/// The API server behind one context.
pub(crate) struct Api {
    pub context: String,
    pub server: String,
    pub access: ContextConfig,
    pub timeout: Duration,
    transport: Mutex<Arc<Transport>>,
    first_contact: OnceCell<()>,
    slots: Semaphore,
}

impl Api {
    pub async fn open(
        context: &str,
        access: ContextConfig,
        timeout: Duration,
    ) -> Result<Self, ConnectError> {
        // A deadline must fit in an `Instant`.
        let timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        let transport = Transport::open(&access, timeout).await?;
        Ok(Self {
            context: context.to_owned(),
            server: transport.server.clone(),
            access,
            timeout,
            transport: Mutex::new(Arc::new(transport)),
            first_contact: OnceCell::new(),
            slots: Semaphore::new(CONCURRENCY),
        })
    }

    /// The body of a successful reply.
    pub async fn send(&self, request: &ApiRequest) -> Result<SecretBytes, Error> {
        let _slot = self.slots.acquire().await;
        let mut waited = Duration::ZERO;
        let mut retries = 0;
        loop {
            let transport = self.transport.lock().await.clone();
            let (failure, asked_delay) = match self.exchange(&transport, request).await {
                Ok(reply) if reply.status().is_success() => return Ok(reply.into_body()),
                Ok(reply) => (
                    Failure::of_reply(reply.status().as_u16(), reply.body().expose()),
                    retry_after(&reply),
                ),
                Err(failure) => (failure, None),
            };
            let has_expired = transport.expiry.is_some_and(|expiry| expiry <= Timestamp::now());
            if failure.status_code() == Some(401) && has_expired && retries == 0 {
                self.renew(&transport).await?;
            } else {
                // Only a 429 promises that a write was not carried out.
                let may_retry = failure.status_code() == Some(429)
                    || (request.is_repeatable && failure.is_transient());
                let limit = if asked_delay.is_some() { RETRIES_WHEN_ASKED } else { RETRIES };
                let delay = asked_delay.unwrap_or(FIRST_BACKOFF * 2u32.pow(retries));
                waited += delay;
                if !may_retry || retries >= limit || waited > self.timeout {
                    return Err(self.error(request, failure));
                }
                sleep(delay).await;
            }
            retries += 1;
        }
    }

    /// A successful reply that holds no secret, parsed.
    pub async fn fetch<T: DeserializeOwned>(&self, request: &ApiRequest) -> Result<T, Error> {
        serde_json::from_slice(self.send(request).await?.expose())
            .map_err(|_| self.unexpected(request))
    }

    /// The error for a successful reply that is not what was asked for.
    pub fn unexpected(&self, request: &ApiRequest) -> Error {
        self.error(request, Failure::Foreign(200))
    }

    fn error(&self, request: &ApiRequest, failure: Failure) -> Error {
        Error::Request { action: request.action.clone(), server: self.server.clone(), failure }
    }

    /// Runs the credential plugin again, once for all the requests that found `stale` expired.
    async fn renew(&self, stale: &Arc<Transport>) -> Result<(), Error> {
        let mut current = self.transport.lock().await;
        if Arc::ptr_eq(&current, stale) {
            let renewed = Transport::open(&self.access, self.timeout).await;
            *current =
                Arc::new(renewed.map_err(|problem| Error::Connect {
                    context: self.context.clone(),
                    problem,
                })?);
        }
        Ok(())
    }

    /// The first request goes alone until it has a connection, so that the rest share it over
    /// HTTP/2.
    async fn dispatch(
        &self,
        transport: &Transport,
        mut request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        let mut connection = capture_connection(&mut request);
        let mut reply = pin!(transport.client.send(request));
        let mut early = None;
        let connect = async {
            tokio::select! {
                outcome = &mut reply => early = Some(outcome),
                _ = connection.wait_for_connection_metadata() => {}
            }
        };
        self.first_contact.get_or_init(|| connect).await;
        match early {
            Some(outcome) => outcome,
            None => reply.await,
        }
    }

    async fn exchange(
        &self,
        transport: &Transport,
        request: &ApiRequest,
    ) -> Result<Response<SecretBytes>, Failure> {
        let is_patch = request.method == Method::PATCH;
        let content_type =
            if is_patch { "application/merge-patch+json" } else { "application/json" };
        let http_request = Request::builder()
            .method(&request.method)
            .uri(&request.target)
            .header(USER_AGENT, concat!("sadopt/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, request.accept)
            .header(ACCEPT_ENCODING, if transport.wants_gzip { "gzip" } else { "identity" })
            .header(CONTENT_TYPE, content_type)
            .body(Bytes::from_owner(Zeroizing::new(request.body.expose().to_vec())).into())
            .map_err(|error| Failure::Unreachable(error.to_string()))?;

        // The timeout bounds each silence, so that a long reply may take as long as it needs.
        let timed_out = |_| Failure::TimedOut(self.timeout);
        let reply = timeout(self.timeout, self.dispatch(transport, http_request)).await;
        let (head, mut body) = reply.map_err(timed_out)?.map_err(describe)?.into_parts();
        let mut chunks = Vec::new();
        let mut length = 0;
        while let Some(frame) = timeout(self.timeout, body.frame()).await.map_err(timed_out)? {
            let chunk = frame.map_err(describe)?.into_data().unwrap_or_default();
            length += chunk.len() as u64;
            if length > MAX_REPLY_BYTES {
                return Err(Failure::Foreign(head.status.as_u16()));
            }
            chunks.push(chunk);
        }
        let mut body = SecretBytes::from(chunks.concat());
        if head.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding == "gzip") {
            body = gunzip(&body).map_err(|error| Failure::Broken(error.to_string()))?;
        }
        Ok(Response::from_parts(head, body))
    }
}

fn retry_after(reply: &Response<SecretBytes>) -> Option<Duration> {
    let seconds: u32 = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

fn gunzip(packed: &SecretBytes) -> io::Result<SecretBytes> {
    // The trailer gives the length. A buffer that grew would leave copies that are not wiped.
    let length = packed.expose().last_chunk().map_or(0, |trailer| u32::from_le_bytes(*trailer));
    let mut bytes = Vec::with_capacity((length as usize).min(packed.len().saturating_mul(1000)));
    let mut reader = flate2::bufread::GzDecoder::new(packed.expose()).take(MAX_REPLY_BYTES);
    let outcome = reader.read_to_end(&mut bytes);
    let bytes = SecretBytes::from(bytes);
    outcome.map(|_| bytes)
}

/// Finds the cause that says what went wrong. The outer ones all read "client error".
fn describe(error: kube::Error) -> Failure {
    let causes = Vec::from_iter(std::iter::successors(
        Some(&error as &(dyn StdError + 'static)),
        |&cause| {
            // An I/O error's `source` skips the error that it wraps.
            match cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
                Some(wrapped) => Some(wrapped as _),
                None => cause.source(),
            }
        },
    ));
    let mut is_connecting = false;
    for cause in &causes {
        if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
            return Failure::Tls(TlsError(tls.clone()));
        }
        is_connecting |=
            cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect);
    }
    if is_connecting {
        // These say whether it was the name, the proxy or the server that failed.
        let steps =
            causes.iter().map(ToString::to_string).filter(|step| !step.contains("client error"));
        let mut steps = Vec::from_iter(steps);
        steps.dedup();
        return Failure::Unreachable(steps.join(": "));
    }
    Failure::Broken(causes.last().map(ToString::to_string).unwrap_or_default())
}
