//! From a kubeconfig's context to a client, as kubectl would do it.
//!
//! `kube` supplies the formats and the middleware. The connection is assembled here because its
//! defaults run a credential plugin several times, print tokens in errors, differ from kubectl
//! about proxies, and use neither HTTP/2 nor `TCP_NODELAY`.

mod credentials;
pub(super) mod kubeconfig;
mod plugin;
mod proxy;
pub(super) mod tls;
pub(super) mod transport;

use std::path::PathBuf;

use miette::Diagnostic;

/// A context that cannot be used. No variant holds a credential.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum ConnectError {
    /// A setting is wrong or cannot be honoured.
    #[error("{0}")]
    Setting(&'static str),
    /// The context refers to something that is not there.
    #[error("its {kind} {name:?} is not defined in the kubeconfig")]
    Undefined {
        /// `cluster` or `user`.
        kind: &'static str,
        /// The name that the context gives.
        name: String,
    },
    /// An entry has a field of the wrong type.
    #[error("a field of its {0} entry has the wrong type; `kubectl config view` names it")]
    Malformed(&'static str),
    /// A file that the context names cannot be read.
    #[error("cannot read {field} {}: {reason}", path.display())]
    File {
        /// The kubeconfig's field.
        field: &'static str,
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// A certificate or key is not usable.
    #[error("{0} is not valid PEM (in a kubeconfig's -data field, base64 of PEM)")]
    Pem(&'static str),
    /// The credential plugin gave no credentials.
    #[error("the credential plugin {command:?} {problem}")]
    Plugin {
        /// The program, without its arguments, which may be secret.
        command: String,
        /// What went wrong.
        problem: String,
    },
    /// The user has an `auth-provider` that kubectl has dropped too.
    #[error("the auth-provider {0:?} is not supported; use its credential plugin instead")]
    AuthProvider(String),
    /// The system would not provide something.
    #[error("{0}")]
    System(String),
}
