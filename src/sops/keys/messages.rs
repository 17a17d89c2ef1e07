//! The messages of sops's `keyservice.proto`.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::Recipient;

/// `EncryptRequest` and `DecryptRequest`, which have one shape.
#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Request {
    #[prost(message, optional, tag = "1")]
    pub key: Option<Key>,
    #[prost(bytes = "bytes", tag = "2")]
    pub payload: Bytes,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Response {
    #[prost(bytes = "vec", tag = "1")]
    pub payload: Vec<u8>,
}

/// One of the fields is set.
#[derive(Message)]
pub(super) struct Key {
    #[prost(message, optional, tag = "1")]
    aws: Option<AwsKey>,
    #[prost(message, optional, tag = "2")]
    pgp: Option<Names>,
    #[prost(message, optional, tag = "3")]
    gcp: Option<Names>,
    #[prost(message, optional, tag = "4")]
    azure: Option<Names>,
    #[prost(message, optional, tag = "5")]
    vault: Option<Names>,
    #[prost(message, optional, tag = "6")]
    age: Option<Names>,
    #[prost(message, optional, tag = "7")]
    huawei: Option<Names>,
}

#[derive(Message)]
struct AwsKey {
    #[prost(string, tag = "1")]
    arn: String,
    #[prost(string, tag = "2")]
    role: String,
    #[prost(btree_map = "string, string", tag = "3")]
    context: BTreeMap<String, String>,
    #[prost(string, tag = "4")]
    profile: String,
}

/// Every other key is named by up to three strings.
#[derive(Message)]
struct Names {
    #[prost(string, tag = "1")]
    first: String,
    #[prost(string, tag = "2")]
    second: String,
    #[prost(string, tag = "3")]
    third: String,
}

impl From<&Recipient> for Key {
    fn from(recipient: &Recipient) -> Self {
        let three = |first, second, third| Some(Names { first, second, third });
        let one = |name| three(name, String::new(), String::new());
        let mut key = Self::default();
        match recipient.clone() {
            Recipient::AwsKms { arn, role, profile, context } => {
                key.aws = Some(AwsKey { arn, role, context, profile })
            }
            Recipient::Pgp(fingerprint) => key.pgp = one(fingerprint),
            Recipient::GcpKms(id) => key.gcp = one(id),
            Recipient::AzureKv { vault_url, name, version } => {
                key.azure = three(vault_url, name, version)
            }
            Recipient::Vault { address, engine_path, key_name } => {
                key.vault = three(address, engine_path, key_name)
            }
            Recipient::Age(recipient, _) => key.age = one(recipient),
            Recipient::HuaweiKms(id) => key.huawei = one(id),
        }
        key
    }
}
