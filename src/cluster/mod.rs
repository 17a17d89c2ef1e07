//! Kubernetes: Secrets, kubeconfigs, and the API server.

mod api;
mod client;
mod connect;
mod dump;
mod error;
mod read;
mod restore;

pub use self::client::Cluster;
pub use self::connect::kubeconfig::Kubeconfig;
pub use self::dump::read_dump;
pub use self::error::Error;
pub use self::read::list::{Listing, Query};
pub(crate) use self::read::usage::{Usage, User};
pub use self::restore::plan::Restoration;
pub use self::restore::write::{RestoreStep, Restored};
