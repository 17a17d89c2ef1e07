//! Writes saved Secrets back to the cluster.

use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::json;

use super::create::{Creation, malformed};
use super::plan::{Restoration, same_content, update_body};
use crate::cluster::api::{Api, ApiRequest, CONCURRENCY, FIRST_BACKOFF};
use crate::cluster::error::{Error, Failure};
use crate::cluster::read::get::secret_path;
use crate::model::{Secret, SecretRef};

/// How many failed writes one Secret is allowed.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub struct RestoreStep<'a> {
    pub wanted: &'a Secret,
    /// The live one as it was read and saved. Nothing else is ever overwritten.
    pub live: Option<&'a Secret>,
}

/// A Secret that is as it was saved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    pub restoration: Restoration,
    /// What a new object could not keep, such as `the finalizer example.com/keep`.
    pub dropped: Vec<String>,
}

impl Api {
    pub async fn dry_run(&self, steps: &[RestoreStep<'_>]) -> Result<(), Error> {
        let dry_runs = stream::iter(steps).map(|&step| self.dry_run_one(step));
        dry_runs.buffered(CONCURRENCY).try_collect().await
    }

    async fn dry_run_one(
        &self,
        RestoreStep { wanted, live }: RestoreStep<'_>,
    ) -> Result<(), Error> {
        let dry_run = async |request: ApiRequest| {
            self.send(&request.with("dryRun", "All").repeatable()).await.map(drop)
        };
        let outcome = match (Restoration::plan(wanted, live), live) {
            (Restoration::Unchanged, _) => Ok(()),
            (Restoration::Blocked(blocker), _) => {
                Err(Error::Blocked(wanted.reference.clone(), blocker))
            }
            (Restoration::Update, Some(live)) => dry_run(update_request(wanted, live)?).await,
            (_, None) => dry_run(self.creation(wanted).await?.request).await,
            (_, Some(live)) => match dry_run(self.creation(wanted).await?.request).await {
                // The name is found taken only after every other check has passed.
                Err(error) if !error.has_code(409) => Err(error),
                _ => dry_run(delete_request(live, true)).await,
            },
        };
        outcome.map_err(|error| explain(error, &wanted.reference))
    }

    pub async fn restore(
        &self,
        steps: &[RestoreStep<'_>],
    ) -> Vec<(SecretRef, Result<Restored, Error>)> {
        let writes = stream::iter(steps).map(|&step| self.restore_one(step));
        let outcomes: Vec<_> = writes.buffered(CONCURRENCY).collect().await;

        let was_written = |outcome: &Result<Restored, Error>| {
            outcome.as_ref().is_ok_and(|restored| restored.restoration != Restoration::Unchanged)
        };
        let written = steps.iter().zip(&outcomes).filter(|(_, outcome)| was_written(outcome));
        let written = Vec::from_iter(written.map(|(step, _)| step.wanted.reference.clone()));
        let read_back = self.get_secrets(&written, &|_| ()).await;

        let confirm = |(step, outcome): (&RestoreStep, _)| {
            let reference = || step.wanted.reference.clone();
            let outcome = match &read_back {
                _ if !was_written(&outcome) => outcome,
                Ok(found)
                    if found
                        .get(&reference())
                        .is_some_and(|now| same_content(step.wanted, now)) =>
                {
                    outcome
                }
                Ok(_) => Err(Error::NotKept(reference())),
                Err(error) => Err(Error::Unconfirmed(reference(), Box::new(error.clone()))),
            };
            (reference(), outcome)
        };
        steps.iter().zip(outcomes).map(confirm).collect()
    }

    async fn restore_one(
        &self,
        RestoreStep { wanted, live }: RestoreStep<'_>,
    ) -> Result<Restored, Error> {
        let restoration = Restoration::plan(wanted, live);
        let mut dropped = Vec::new();
        match (&restoration, live) {
            (Restoration::Unchanged, _) => {}
            (Restoration::Blocked(blocker), _) => {
                return Err(Error::Blocked(wanted.reference.clone(), blocker.clone()));
            }
            (Restoration::Update, Some(live)) => {
                self.transition(&wanted.reference, Some(live), Some(wanted), |now| {
                    update_request(wanted, now.unwrap_or(live))
                })
                .await?;
            }
            _ => dropped = self.create_anew(wanted, live).await?,
        }
        Ok(Restored { restoration, dropped })
    }

    /// Returns what was dropped.
    async fn create_anew(
        &self,
        wanted: &Secret,
        live: Option<&Secret>,
    ) -> Result<Vec<String>, Error> {
        let reference = &wanted.reference;
        // Prepared first, so that the Secret is absent for one round trip only.
        let Creation { request, dropped } = self.creation(wanted).await?;
        if let Some(live) = live {
            self.transition(reference, Some(live), None, |now| {
                Ok(delete_request(now.unwrap_or(live), false))
            })
            .await?;
        }
        match self.transition(reference, None, Some(wanted), |_| Ok(request.clone())).await {
            Err(error) if live.is_some() && !matches!(error, Error::ChangedMeanwhile(_)) => {
                Err(Error::LeftDeleted(reference.clone(), Box::new(error)))
            }
            outcome => outcome.map(|()| dropped),
        }
    }

    /// Takes a Secret from one state to another, where `None` is absence. After a conflict or a
    /// lost reply it reads the Secret, and writes again only if that is still in the first state.
    async fn transition(
        &self,
        reference: &SecretRef,
        from: Option<&Secret>,
        to: Option<&Secret>,
        write: impl Fn(Option<&Secret>) -> Result<ApiRequest, Error>,
    ) -> Result<(), Error> {
        let mut now = from.cloned();
        let (mut attempts, started) = (0, Instant::now());
        loop {
            let Err(error) = self.send(&write(now.as_ref())?).await else {
                return Ok(());
            };
            let is_uncertain = error.failure().is_some_and(|failure| {
                failure.is_transient()
                    || matches!(
                        failure,
                        Failure::TimedOut(_) | Failure::Unreachable(_) | Failure::Tls(_)
                    )
            });
            if !is_uncertain && !is_conflict(&error, reference) {
                return Err(explain(error, reference));
            }
            attempts += 1;
            // A Secret that is absent is worth waiting longer for.
            let is_last =
                attempts >= ATTEMPTS && (from.is_some() || started.elapsed() > self.timeout);
            if is_uncertain {
                tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(attempts.min(4))).await;
            }
            now = match self.get_secret(reference).await {
                Ok(now) => now,
                Err(error) if is_last => {
                    return Err(Error::Unconfirmed(reference.clone(), Box::new(error)));
                }
                Err(_) => continue,
            };
            if is_in_state(now.as_ref(), to) {
                return Ok(());
            }
            let gained_finalizer =
                to.is_none() && now.as_ref().is_some_and(|now| !now.metadata.finalizers.is_empty());
            if !is_in_state(now.as_ref(), from) || gained_finalizer {
                return Err(Error::ChangedMeanwhile(reference.clone()));
            }
            if is_last {
                return Err(error);
            }
        }
    }
}

fn is_in_state(now: Option<&Secret>, state: Option<&Secret>) -> bool {
    match (now, state) {
        (Some(now), Some(state)) => !now.metadata.terminating && same_content(now, state),
        (now, state) => now.is_none() && state.is_none(),
    }
}

fn is_conflict(error: &Error, reference: &SecretRef) -> bool {
    error.has_code(409) || error.is_absent("secrets", reference.name.as_str())
}

fn explain(error: Error, reference: &SecretRef) -> Error {
    if is_conflict(&error, reference) {
        Error::ChangedMeanwhile(reference.clone())
    } else if error.is_absent("namespaces", reference.namespace.as_str()) {
        Error::NoNamespace(reference.namespace.clone())
    } else {
        error
    }
}

fn update_request(wanted: &Secret, live: &Secret) -> Result<ApiRequest, Error> {
    let body = update_body(wanted, live).map_err(|error| malformed(wanted, error))?;
    let reference = &wanted.reference;
    Ok(ApiRequest::write(
        format!("update Secret {reference}"),
        Method::PUT,
        secret_path(reference),
        body,
    ))
}

/// The server reads a deletion's options from the body alone, `dryRun` included.
fn delete_request(live: &Secret, is_dry_run: bool) -> ApiRequest {
    let options = json!({
        "preconditions": {"uid": live.metadata.uid, "resourceVersion": live.metadata.resource_version},
        "dryRun": is_dry_run.then_some(["All"]),
    });
    let reference = &live.reference;
    ApiRequest::write(
        format!("delete Secret {reference}"),
        Method::DELETE,
        secret_path(reference),
        options.to_string().into(),
    )
}
