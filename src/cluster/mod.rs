//! Kubernetes: Secrets, kubeconfigs, and the API server.

mod api;
mod client;
mod connect;
mod creation;
mod dump;
mod encoded;
mod error;
mod fetch;
mod list;
mod manifest;
mod names;
mod owner;
mod pages;
mod restoration;
mod restore;
mod secret;
mod secret_type;
mod selector;
mod usage;

pub use client::Cluster;
pub use connect::{ConnectError, Kubeconfig, KubeconfigError};
pub use dump::{DumpError, DumpProblem, read_dump};
pub use encoded::{Base64Error, Data, Encoded, MAX_DATA_BYTES};
pub use error::{Error, Failure, Refusal};
pub use list::{Listing, Query};
pub use manifest::ManifestError;
pub use names::{ClusterId, DataKey, NameError, Namespace, SecretName, SecretRef};
pub use owner::{Owner, Stance, owner_of};
pub use restoration::{Obstacle, Restoration};
pub use restore::{RestoreStep, Restored};
pub use secret::{FieldManager, Metadata, OwnerReference, Secret, Secrets, by_reference};
pub use secret_type::SecretType;
pub use selector::{LabelSelector, SelectorError, is_label_key, is_label_value};
pub use usage::{Usage, User};
