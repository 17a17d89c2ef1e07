//! The sops file format and its keys. Knows nothing of Kubernetes.
