//! Kubernetes: Secrets, kubeconfigs, and the API server.

mod api;
mod client;
mod connect;
mod dump;
mod error;
mod identity;
mod patch;
mod read;
mod restore;

pub(crate) use self::client::VerifyError;
pub use self::client::{Connection, VerifiedCluster};
pub use self::connect::kubeconfig::Kubeconfig;
pub(crate) use self::connect::kubeconfig::KubeconfigError;
pub use self::dump::read_dump;
pub(crate) use self::dump::read_dump_in;
pub use self::error::Error;
pub(crate) use self::identity::{Evidence, Identity, ObservedCluster, WrongCluster};
pub use self::identity::{ExpectedCluster, Purpose};
pub(crate) use self::patch::LAST_APPLIED;
pub use self::read::list::{Listing, Query};
pub(crate) use self::read::usage::{Need, Reference, Usage, User};
pub use self::restore::plan::Restoration;
pub use self::restore::write::{RestoreStep, Restored};
