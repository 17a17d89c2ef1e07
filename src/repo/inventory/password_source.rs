//! The Secrets from which Kafka users take their passwords.

use crate::model::{EnvName, SecretKeyName, SecretRef};
use crate::repo::Inventory;
use crate::yaml::Node;

/// The `passwordSource` of one item of `kafka.users`.
#[derive(Debug)]
pub struct PasswordSource {
    pub user: String,
    pub secret: SecretRef,
    pub key: Option<SecretKeyName>,
}

impl Inventory {
    pub fn password_sources(&self, env: &EnvName) -> Vec<PasswordSource> {
        let root = self.yaml.document.root();
        let users =
            root.and_then(|root| root.at(&["environments", env.as_str(), "kafka", "users"]));
        let source_of = |user: Node<'_>| {
            let field = |name| user.at(&["passwordSource", name])?.as_str();
            Some(PasswordSource {
                user: user.get("name")?.as_str()?.to_owned(),
                secret: SecretRef {
                    namespace: field("namespace")?.parse().ok()?,
                    name: field("secret")?.parse().ok()?,
                },
                key: field("key").and_then(|key| key.parse().ok()),
            })
        };
        users.into_iter().flat_map(|users| users.items()).filter_map(source_of).collect()
    }
}
