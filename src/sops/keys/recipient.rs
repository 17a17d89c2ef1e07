//! A public key of any type, as it is written in a file's metadata and in `.sops.yaml`.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::sops::Error;
use crate::yaml::{Node, Value};

/// Someone, or some service, for whom the data key is encrypted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Recipient {
    /// An age recipient or an SSH public key.
    Age(String, KeyComment),
    Pgp(String),
    AwsKms {
        arn: String,
        role: String,
        profile: String,
        context: BTreeMap<String, String>,
    },
    /// The resource ID of a Google Cloud KMS key.
    GcpKms(String),
    AzureKv {
        vault_url: String,
        name: String,
        version: String,
    },
    Vault {
        address: String,
        engine_path: String,
        key_name: String,
    },
    /// A Huawei Cloud KMS key, as `region:id`.
    HuaweiKms(String),
}

/// What follows an SSH public key, with the space before it. sops keeps it, but it is no part of the
/// key, so all comments compare as equal.
#[derive(Clone, Debug, Default, Eq)]
pub struct KeyComment(String);

impl PartialEq for KeyComment {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for KeyComment {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for KeyComment {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for KeyComment {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The kinds of key, in the order in which sops tries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sops) enum KeyType {
    Age,
    Pgp,
    AwsKms,
    GcpKms,
    AzureKv,
    Vault,
    HuaweiKms,
}

impl KeyType {
    pub const ALL: [Self; 7] = [
        Self::Age,
        Self::Pgp,
        Self::AwsKms,
        Self::GcpKms,
        Self::AzureKv,
        Self::Vault,
        Self::HuaweiKms,
    ];

    /// Its field in a file's metadata.
    pub fn field(self) -> &'static str {
        match self {
            Self::Age => "age",
            Self::Pgp => "pgp",
            Self::AwsKms => "kms",
            Self::GcpKms => "gcp_kms",
            Self::AzureKv => "azure_kv",
            Self::Vault => "hc_vault",
            Self::HuaweiKms => "hckms",
        }
    }

    /// Its field in `.sops.yaml`, which differs between a creation rule and a key group.
    pub fn config_field(self, in_group: bool) -> &'static str {
        match self {
            Self::AzureKv => "azure_keyvault",
            Self::Vault if !in_group => "hc_vault_transit_uri",
            _ => self.field(),
        }
    }

    /// Reads the one-line form.
    pub fn parse(self, text: &str) -> Option<Recipient> {
        let text = text.trim();
        let url = || {
            let (scheme, rest) = text.split_once("://")?;
            let (host, path) = rest.split_once('/')?;
            Some((
                format!("{scheme}://{host}"),
                path.trim_end_matches('/').split('/').collect::<Vec<_>>(),
            ))
        };
        Some(match self {
            Self::Age => {
                let words = Vec::from_iter(text.split_whitespace().take(2));
                let after_key =
                    words.iter().fold(text, |rest, word| &rest.trim_start()[word.len()..]);
                // To sops, a comma starts the next recipient.
                let comment = after_key.split([',', '\r', '\n']).next().unwrap_or_default();
                Recipient::Age(words.join(" "), KeyComment(comment.trim_end().to_owned()))
            }
            Self::Pgp if text.chars().all(|c| c.is_ascii_hexdigit() || c == ' ') => {
                Recipient::Pgp(text.replace(' ', "").to_ascii_uppercase())
            }
            Self::Pgp => Recipient::Pgp(text.to_owned()),
            Self::AwsKms => {
                let (arn, role) = text
                    .split_once("+arn:")
                    .map_or((text, String::new()), |(arn, role)| (arn, format!("arn:{role}")));
                Recipient::AwsKms {
                    arn: arn.to_owned(),
                    role,
                    profile: String::new(),
                    context: BTreeMap::new(),
                }
            }
            Self::GcpKms => Recipient::GcpKms(text.to_owned()),
            Self::AzureKv => {
                let (vault_url, path) = url()?;
                let (["keys", name, version] | ["keys", name @ version]) = path[..] else {
                    return None;
                };
                let version = if path.len() == 2 { "" } else { version };
                Recipient::AzureKv { vault_url, name: name.to_owned(), version: version.to_owned() }
            }
            Self::Vault => {
                let (address, path) = url()?;
                let ["v1", ref engine @ .., "keys", name] = path[..] else {
                    return None;
                };
                Recipient::Vault {
                    address,
                    engine_path: engine.join("/"),
                    key_name: name.to_owned(),
                }
            }
            Self::HuaweiKms => Recipient::HuaweiKms(text.to_owned()),
        })
    }

    /// Reads the form with fields, from a file's metadata or from a key group.
    pub fn read(self, map: Node<'_>) -> Option<Recipient> {
        let text = |name: &str| map.get(name).and_then(Node::as_str);
        let owned = |name: &str| text(name).map(str::to_owned);
        match self {
            Self::Age => self.parse(text("recipient")?),
            Self::Pgp => self.parse(text("fp")?),
            Self::GcpKms => self.parse(text("resource_id")?),
            Self::HuaweiKms => self.parse(text("key_id")?),
            Self::AwsKms => Some(Recipient::AwsKms {
                arn: owned("arn")?,
                role: owned("role").unwrap_or_default(),
                profile: owned("aws_profile").unwrap_or_default(),
                context: (map.get("context").into_iter().flat_map(Node::entries))
                    .map(|(key, value)| Some((key.text()?.to_owned(), value.text()?.to_owned())))
                    .collect::<Option<_>>()?,
            }),
            Self::AzureKv => Some(Recipient::AzureKv {
                vault_url: owned("vault_url").or_else(|| owned("vaultUrl"))?,
                name: owned("name").or_else(|| owned("key"))?,
                version: owned("version").unwrap_or_default(),
            }),
            Self::Vault => Some(Recipient::Vault {
                address: owned("vault_address")?,
                engine_path: owned("engine_path")?,
                key_name: owned("key_name")?,
            }),
        }
    }
}

impl Recipient {
    /// The name that sops has for this type of key, such as `age` or `hc_vault`.
    pub fn type_name(&self) -> &'static str {
        self.key_type().field()
    }

    /// Whether both are one key, reached in the same way. An Azure key without a version stands for
    /// whichever version was the latest when the file was encrypted.
    pub(crate) fn is_same_key(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::AzureKv { vault_url, name, version },
                Self::AzureKv { vault_url: other_url, name: other_name, version: other_version },
            ) if version.is_empty() || other_version.is_empty() => {
                (vault_url, name) == (other_url, other_name)
            }
            _ => self == other,
        }
    }

    /// As [`Self::is_same_key`], whatever a KMS key's profile and context, which its one-line form
    /// leaves out.
    pub(crate) fn is_named_like(&self, other: &Self) -> bool {
        self.is_same_key(other) || self.to_string() == other.to_string()
    }

    /// A text to search git's history for: every file encrypted for this recipient contains it.
    pub(crate) fn search_text(&self) -> &str {
        match self {
            Self::Age(name, _)
            | Self::Pgp(name)
            | Self::GcpKms(name)
            | Self::HuaweiKms(name)
            | Self::AwsKms { arn: name, .. }
            | Self::AzureKv { name, .. }
            | Self::Vault { key_name: name, .. } => name.rsplit(' ').next().unwrap_or(name),
        }
    }

    pub(in crate::sops) fn key_type(&self) -> KeyType {
        match self {
            Self::Age(..) => KeyType::Age,
            Self::Pgp(_) => KeyType::Pgp,
            Self::AwsKms { .. } => KeyType::AwsKms,
            Self::GcpKms(_) => KeyType::GcpKms,
            Self::AzureKv { .. } => KeyType::AzureKv,
            Self::Vault { .. } => KeyType::Vault,
            Self::HuaweiKms(_) => KeyType::HuaweiKms,
        }
    }

    /// The fields that name it in a file's metadata.
    pub(in crate::sops) fn fields(&self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Age(key, KeyComment(comment)) => {
                vec![("recipient", format!("{key}{comment}").into())]
            }
            Self::Pgp(fingerprint) => vec![("fp", fingerprint.into())],
            Self::GcpKms(id) => vec![("resource_id", id.into())],
            Self::HuaweiKms(id) => vec![("key_id", id.into())],
            Self::AwsKms { arn, role, profile, context } => {
                let mut fields = vec![("arn", arn.into()), ("aws_profile", profile.into())];
                fields.extend((!role.is_empty()).then(|| ("role", role.into())));
                fields.extend((!context.is_empty()).then(|| ("context", Value::map(context))));
                fields
            }
            Self::AzureKv { vault_url, name, version } => {
                vec![
                    ("vault_url", vault_url.into()),
                    ("name", name.into()),
                    ("version", version.into()),
                ]
            }
            Self::Vault { address, engine_path, key_name } => {
                vec![
                    ("vault_address", address.into()),
                    ("engine_path", engine_path.into()),
                    ("key_name", key_name.into()),
                ]
            }
        }
    }
}

impl FromStr for Recipient {
    type Err = Error;

    /// Tells the type from the shape. The error never repeats the text, which may be a private key.
    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        let is_fingerprint =
            text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == ' ');
        let recipient = match () {
            () if starts(&["AGE-", "-----"]) => return Err(Error::PrivateKeyAsRecipient),
            () if starts(&["age1", "ssh-"]) => KeyType::Age.parse(text),
            () if starts(&["arn:"]) => KeyType::AwsKms.parse(text),
            () if starts(&["projects/"]) => KeyType::GcpKms.parse(text),
            () if starts(&["http"]) => {
                KeyType::Vault.parse(text).or_else(|| KeyType::AzureKv.parse(text))
            }
            () if is_fingerprint => KeyType::Pgp.parse(text),
            () => text.strip_prefix("hckms:").and_then(|id| KeyType::HuaweiKms.parse(id)),
        };
        recipient.ok_or(Error::BadRecipient)
    }
}

impl fmt::Display for Recipient {
    /// The one-line form that `.sops.yaml` has.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Age(key, KeyComment(comment)) => format!("{key}{comment}"),
            Self::Pgp(text) | Self::GcpKms(text) | Self::HuaweiKms(text) => text.clone(),
            Self::AwsKms { arn, role, .. } if role.is_empty() => arn.clone(),
            Self::AwsKms { arn, role, .. } => format!("{arn}+{role}"),
            Self::AzureKv { vault_url, name, version } => {
                format!("{vault_url}/keys/{name}/{version}").trim_end_matches('/').to_owned()
            }
            Self::Vault { address, engine_path, key_name } => {
                format!("{address}/v1/{engine_path}/keys/{key_name}")
            }
        };
        f.pad(&text.replace(char::is_control, " "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Document;

    #[test]
    fn every_type_survives_both_of_its_forms() {
        for (text, type_name) in [
            ("age1abc", "age"),
            ("ssh-ed25519 AAAA", "age"),
            ("ssh-ed25519 AAAA my  laptop", "age"),
            ("0123456789ABCDEF0123456789ABCDEF01234567", "pgp"),
            ("arn:aws:kms:eu-west-1:0:key/k+arn:aws:iam::0:role/r", "kms"),
            ("projects/p/locations/global/keyRings/r/cryptoKeys/k", "gcp_kms"),
            ("https://kv.invalid/keys/k/1", "azure_kv"),
            ("https://vault.invalid:8200/v1/team/transit/keys/k", "hc_vault"),
        ] {
            let recipient: Recipient = text.parse().unwrap();
            assert_eq!((recipient.to_string().as_str(), recipient.type_name()), (text, type_name));
            let document = Document::parse(Value::map(recipient.fields()).to_yaml()).unwrap();
            assert_eq!(recipient.key_type().read(document.root().unwrap()), Some(recipient));
        }
    }

    #[test]
    fn a_private_key_is_refused_and_not_repeated() {
        let message = "AGE-SECRET-KEY-1XYZ".parse::<Recipient>().unwrap_err().to_string();
        assert!(message.contains("private key") && !message.contains("XYZ"));
    }

    #[test]
    fn a_comment_or_an_open_version_does_not_make_another_key() {
        let is_same =
            |a: &str, b: &str| a.parse::<Recipient>().unwrap().is_same_key(&b.parse().unwrap());
        assert!(is_same("ssh-ed25519 AAAA laptop", "ssh-ed25519 AAAA"));
        assert!(!is_same("ssh-ed25519 AAAA laptop", "ssh-ed25519 AAAB laptop"));
        assert!(is_same("https://kv.invalid/keys/k", "https://kv.invalid/keys/k/1"));
        assert!(!is_same("https://kv.invalid/keys/k/2", "https://kv.invalid/keys/k/1"));
        assert!(!is_same("https://kv.invalid/keys/j", "https://kv.invalid/keys/k/1"));
    }
}
