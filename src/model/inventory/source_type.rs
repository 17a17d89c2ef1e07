//! The values of an entry's `type`: where computed data comes from.

#[derive(Debug)]
pub struct SourceType {
    /// The value of `type`.
    pub name: &'static str,
    /// The keys that it gives a Secret, unless `credential_keys` picks among them.
    pub fields: &'static [&'static str],
}

/// Every known source.
#[rustfmt::skip]
pub const SOURCE_TYPES: [SourceType; 7] = [
    SourceType { name: "opaque", fields: &[] },
    SourceType { name: "database", fields: &["host", "port", "database", "username", "password", "ca.crt"] },
    SourceType { name: "rabbitmq", fields: &[
        "host", "hostname", "port", "vhost", "user", "username", "password", "uri", "management_endpoint",
    ] },
    SourceType { name: "kafka", fields: &[
        "host", "hostname", "port", "username", "user", "password", "sasl_mechanism", "security_protocol",
        "bootstrap_server", "bootstrap_servers", "bootstrap_servers_json",
    ] },
    SourceType { name: "s3", fields: &["access_key", "secret_key", "bucket", "endpoint"] },
    SourceType { name: "yc_sa", fields: &["access_key", "secret_key", "service_account_id", "endpoint"] },
    SourceType { name: "dockerconfigjson", fields: &[".dockerconfigjson"] },
];

impl SourceType {
    pub fn named(name: &str) -> Option<&'static Self> {
        SOURCE_TYPES.iter().find(|source| source.name == name)
    }
}
