//! What Kubernetes asks of each built-in type of Secret.

use super::names::SecretType;

const OPAQUE: &str = "Opaque";
pub(crate) const HELM_RELEASE: &str = "helm.sh/release.v1";
pub(crate) const SERVICE_ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";
pub(crate) const BOOTSTRAP_TOKEN: &str = "bootstrap.kubernetes.io/token";

impl SecretType {
    /// The keys that the API server requires, all of them. `kubernetes.io/basic-auth` has none:
    /// either `username` or `password` will do.
    pub fn required_keys(&self) -> &'static [&'static str] {
        match self.as_str() {
            "kubernetes.io/tls" => &["tls.crt", "tls.key"],
            "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
            "kubernetes.io/dockercfg" => &[".dockercfg"],
            "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
            _ => &[],
        }
    }
}

impl Default for SecretType {
    fn default() -> Self {
        Self(OPAQUE.into())
    }
}
