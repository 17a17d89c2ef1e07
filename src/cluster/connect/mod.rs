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

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use miette::Diagnostic;

/// A context that cannot be used. No variant holds a credential.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum ConnectError {
    #[error("{0}")]
    Setting(&'static str),
    #[error("its client-key is of an unsupported kind, such as P-521")]
    #[diagnostic(help("use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))]
    UnsupportedClientKey,
    #[error("its cluster has both a certificate-authority and insecure-skip-tls-verify")]
    #[diagnostic(help("remove one"))]
    InsecureWithAuthority,
    #[error("its OIDC token is invalid, or has expired")]
    #[diagnostic(help(
        "run any kubectl command in this context, which renews the token and saves it, or log in again"
    ))]
    StaleIdToken,
    #[error("its {kind} {name:?} is not defined in the kubeconfig")]
    Undefined { kind: &'static str, name: String },
    #[error("a field of its {0} entry has the wrong type")]
    #[diagnostic(help("`kubectl config view` names it"))]
    Malformed(&'static str),
    #[error("cannot read {field} {}", path.display())]
    File { field: &'static str, path: PathBuf, source: Arc<io::Error> },
    #[error("{0} is not valid PEM (in a kubeconfig's -data field, base64 of PEM)")]
    Pem(&'static str),
    #[error("the credential plugin {command:?} {problem}")]
    #[diagnostic(forward(problem))]
    Plugin {
        /// The program, without its arguments, which may be secret.
        command: String,
        problem: plugin::PluginProblem,
    },
    #[error("the auth-provider {0:?} is not supported")]
    #[diagnostic(help("use its credential plugin instead"))]
    AuthProvider(String),
    #[error("{0}")]
    System(String),
}
