//! What Terraform and its Kubernetes provider do to a Secret's contents.

/// Whether the provider leaves this label or annotation out of the state. Declaring such a key
/// would turn a clean import into an update.
pub fn is_hidden_metadata(key: &str) -> bool {
    let host = key.split_once('/').map_or(key, |(host, _)| host);
    let shown = ["app.kubernetes.io", "service.beta.kubernetes.io"].contains(&host);
    host.ends_with("kubernetes.io") && !shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubernetes_own_keys_are_hidden() {
        assert!(is_hidden_metadata("replicator.kubernetes.io/to"));
        assert!(!is_hidden_metadata("app.kubernetes.io/name"));
        assert!(!is_hidden_metadata("example.com/kubernetes.io"));
    }
}
