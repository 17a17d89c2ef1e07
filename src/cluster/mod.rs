//! Kubernetes: Secrets, kubeconfigs, and the API server.
