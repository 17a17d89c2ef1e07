//! What can go wrong with a cluster. No error holds a credential, a value or a reply's text.

use std::fmt;
use std::time::Duration;

use miette::Diagnostic;
use serde::Deserialize;

use super::connect::ConnectError;
use super::connect::kubeconfig::KubeconfigError;
use super::connect::tls::TlsError;
use super::restore::plan::RestoreBlocker;
use crate::model::{LabelSelectorError, Namespace, SecretRef};

#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error("the kubeconfig has no context {context:?}; it has {known:?}")]
    UnknownContext { context: String, known: Vec<String> },
    #[error("cannot use context {context:?}")]
    #[diagnostic(forward(problem))]
    Connect {
        context: String,
        #[source]
        problem: ConnectError,
    },
    #[error("cannot {action} at {server}")]
    #[diagnostic(forward(failure))]
    Request {
        /// What was asked, such as `get Secret app/db`.
        action: String,
        server: String,
        #[source]
        failure: Failure,
    },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Selector(#[from] LabelSelectorError),
    #[error("namespace {0} does not exist")]
    NoNamespace(Namespace),
    #[error("cannot restore {0}")]
    #[diagnostic(forward(1))]
    Blocked(SecretRef, #[source] RestoreBlocker),
    #[error("{0} changed after it was read, and was left as it is now")]
    #[diagnostic(help("run the command again"))]
    ChangedMeanwhile(SecretRef),
    #[error("{0} was written but now differs; an admission webhook or a controller changes it")]
    NotKept(SecretRef),
    #[error("{0} may have been written, but could not be read back")]
    #[diagnostic(forward(1))]
    Unconfirmed(SecretRef, #[source] Box<Error>),
    #[error("{0} was deleted and may not have been created again")]
    #[diagnostic(help("{}run the command again now", advice_before(_1)))]
    LeftDeleted(SecretRef, #[source] Box<Error>),
}

fn advice_before(cause: &Error) -> String {
    cause.help().map(|advice| format!("{advice}; then ")).unwrap_or_default()
}

#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum Failure {
    #[error("no connection: {0}")]
    Unreachable(String),
    #[error("no connection")]
    #[diagnostic(forward(0))]
    Tls(#[source] TlsError),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no answer in {0:?}")]
    #[diagnostic(help("check the network, or raise --request-timeout"))]
    TimedOut(Duration),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Refused(Box<Refusal>),
    /// Something in front of the API server answered.
    #[error("the answer (HTTP {0}) is not from Kubernetes")]
    #[diagnostic(help("{}", advice_on_gateway(*_0)))]
    Foreign(u16),
}

const LOG_IN: &str = "the credentials are wrong or have expired, so log in again";

/// A gateway such as Rancher's or Teleport's checks the credentials itself.
fn advice_on_gateway(code: u16) -> &'static str {
    match code {
        401 => LOG_IN,
        403 => "a gateway before the server refuses; log in again, or ask it for access",
        _ => "check the server's address and any gateway before it",
    }
}

impl Error {
    pub(super) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Request { failure, .. } => Some(failure),
            _ => None,
        }
    }

    /// Whether the API server itself answered with this status code.
    pub(super) fn has_code(&self, code: u16) -> bool {
        matches!(self.failure(), Some(Failure::Refused(refusal)) if refusal.code == code)
    }

    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// Whether the API server says that this very object is absent. A wrong path gives a 404 too,
    /// but names no object.
    pub(super) fn is_absent(&self, resource: &str, name: &str) -> bool {
        matches!(self.failure(), Some(Failure::Refused(refusal))
            if refusal.code == 404 && refusal.details.kind == resource && refusal.details.name == name)
    }
}

impl Failure {
    /// Whether the same request may well succeed in a moment.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Broken(_)) || matches!(self.status_code(), Some(429 | 500 | 502..=504))
    }

    pub(super) fn status_code(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            Self::Foreign(code) => Some(*code),
            _ => None,
        }
    }

    /// Reads a reply whose status is not a success.
    pub(super) fn of_reply(code: u16, body: &[u8]) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.kind == "Status" => Self::Refused(Box::new(Refusal {
                code,
                denied_by: denied_by(&status.message),
                reason: status.reason,
                details: status.details,
            })),
            _ => Self::Foreign(code),
        }
    }
}

/// The parts of the API server's Status that cannot quote a value.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Refusal {
    code: u16,
    reason: String,
    details: Details,
    denied_by: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    name: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    field: String,
}

/// Names the webhook, policy or quota behind a refusal. What it said is dropped.
fn denied_by(message: &str) -> Option<String> {
    ["webhook \"", "ValidatingAdmissionPolicy '", "quota: "].iter().find_map(|opening| {
        let (_, rest) = message.split_once(opening)?;
        let name = rest.split(['"', '\'', ',', ' ']).next()?;
        Some(format!("{} {name}", opening.split([' ', ':']).next()?))
    })
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {} {}", self.code, self.reason.escape_debug())?;
        for Cause { reason, field } in
            self.details.causes.iter().filter(|cause| !cause.field.is_empty())
        {
            write!(f, " ({}: {})", field.escape_debug(), reason.escape_debug())?;
        }
        if let Some(denied_by) = &self.denied_by {
            write!(f, ", because of the {}", denied_by.escape_debug())?;
        }
        Ok(())
    }
}

impl Diagnostic for Refusal {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(match self.code {
            _ if self.denied_by.is_some() => return None,
            401 => LOG_IN,
            403 if self.details.causes.is_empty() => "ask for that right, or use another context",
            404 if self.details.name.is_empty() => "check the path in the server's address",
            429 | 500.. => "try again later",
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_is_the_help_of_the_outermost_error_and_in_no_message() {
        let failure = Failure::of_reply(503, br#"{"kind": "Status", "reason": "Busy"}"#);
        let request = Error::Request { action: "create".into(), server: "s".into(), failure };
        let error = Error::LeftDeleted("app/db".parse().unwrap(), Box::new(request));
        assert_eq!(
            error.help().unwrap().to_string(),
            "try again later; then run the command again now"
        );
        assert_eq!(
            crate::full_message(&error),
            "app/db was deleted and may not have been created again: cannot create at s: the \
             server answered 503 Busy; try again later; then run the command again now"
        );
    }

    #[test]
    fn a_refusal_names_the_webhook_and_the_field_but_not_what_they_said() {
        let status = serde_json::json!({
            "kind": "Status",
            "reason": "Invalid",
            "message": "admission webhook \"policy.example.test\" denied the request: hunter2 is weak",
            "details": {"causes": [{"reason": "FieldValueInvalid", "field": "data[pw]", "message": "hunter2"}]},
        });
        let failure = Failure::of_reply(422, status.to_string().as_bytes());
        assert_eq!(
            failure.to_string(),
            "the server answered 422 Invalid (data[pw]: FieldValueInvalid), because of the webhook policy.example.test"
        );
        assert!(!format!("{failure:?}").contains("hunter2"));
    }
}
