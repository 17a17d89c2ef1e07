//! Kubernetes: Secrets, kubeconfigs, and the API server.

mod encoded;
mod names;
mod owner;
mod secret;
mod secret_type;
mod selector;

pub use encoded::{Base64Error, Data, Encoded, MAX_DATA_BYTES};
pub use names::{ClusterId, DataKey, NameError, Namespace, SecretName, SecretRef};
pub use owner::{Owner, Stance, owner_of};
pub use secret::{FieldManager, ManifestError, Metadata, OwnerReference, Secret};
pub use secret_type::SecretType;
pub use selector::{LabelSelector, SelectorError};
