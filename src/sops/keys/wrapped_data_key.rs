//! A data key together with those for whom it is encrypted.

use std::collections::BTreeSet;
use std::io::Write;

use age::armor::{ArmoredWriter, Format};
use age::cli_common::{ReadError, StdinGuard, read_recipients};

use super::keyservice::KeyService;
use super::wrapping::Wrapped;
use super::{Keyring, Recipient, Wrapping, shamir};
use crate::model::SecretBytes;
use crate::sops::Error;
use crate::sops::cipher::DataKey;
use crate::sops::error::WrapError;
use crate::yaml::Node;

/// Who may read a file: one recipient from each of `threshold` groups. Most files have one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyGroups {
    pub groups: Vec<Vec<Recipient>>,
    /// How many of them it takes.
    pub threshold: usize,
}

impl KeyGroups {
    /// Every recipient, once.
    pub fn recipients(&self) -> Vec<&Recipient> {
        let mut seen = BTreeSet::new();
        self.groups.iter().flatten().filter(|&recipient| seen.insert(recipient)).collect()
    }

    /// Every recipient, with the place of its group.
    pub fn members(&self) -> impl Iterator<Item = (usize, &Recipient)> {
        let groups = self.groups.iter().enumerate();
        groups.flat_map(|(place, group)| group.iter().map(move |recipient| (place, recipient)))
    }

    /// Whether the group at this place has a recipient of this name.
    pub fn has(&self, group: usize, recipient: &Recipient) -> bool {
        self.groups
            .get(group)
            .is_some_and(|group| group.iter().any(|known| known.is_named_like(recipient)))
    }

    /// Whether both have the same recipients in the same groups, in whatever order within them.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_within(other) && other.is_within(self)
    }

    pub(in crate::sops) fn has_shape_of(&self, other: &Self) -> bool {
        (self.groups.len(), self.threshold) == (other.groups.len(), other.threshold)
    }

    /// Whether all who may read as this audience may read as `wider` too.
    pub(in crate::sops) fn is_within(&self, wider: &Self) -> bool {
        self.has_shape_of(wider)
            && self.members().all(|(group, recipient)| wider.groups[group].contains(recipient))
    }

    /// The `shamir_threshold` in `map`. Without one, it takes all groups.
    pub(in crate::sops) fn read_threshold(map: Node<'_>, groups: usize) -> Result<usize, Error> {
        let Some(node) = map.get("shamir_threshold").filter(|node| groups > 1 && !node.is_null())
        else {
            return Ok(groups);
        };
        match node.as_str().map(str::parse) {
            Some(Ok(0)) => Ok(groups),
            Some(Ok(threshold)) if (2..=groups).contains(&threshold) => Ok(threshold),
            _ => Err(Error::malformed(
                node,
                "shamir_threshold is not between 2 and the number of key groups",
            )),
        }
    }
}

/// A data key, with its copy for each recipient. Several files can share one.
#[derive(Clone)]
pub struct WrappedDataKey {
    pub(in crate::sops) key: DataKey,
    pub(in crate::sops) wrapping: Wrapping,
}

impl WrappedDataKey {
    /// Whether `recipient` holds the key, or a share of it.
    pub fn is_for(&self, recipient: &Recipient) -> bool {
        self.wrapping.key_groups().recipients().contains(&recipient)
    }

    /// A new data key for `audience`.
    pub fn new(key_groups: &KeyGroups, keyring: &Keyring) -> Result<Self, Error> {
        Self::wrap(DataKey::generate()?, key_groups, &[], keyring)
    }

    /// The same data key for a wider `audience`. Whoever has known it can still use it, so to shut
    /// someone out takes [`Self::new`].
    pub fn widened(&self, key_groups: &KeyGroups, keyring: &Keyring) -> Result<Self, Error> {
        match (&self.wrapping.groups[..], key_groups.groups.len()) {
            _ if self.wrapping.key_groups().is_like(key_groups) => Ok(self.clone()),
            ([kept], 1) => Self::wrap(self.key.clone(), key_groups, kept, keyring),
            _ => Self::wrap(self.key.clone(), key_groups, &[], keyring),
        }
    }

    fn wrap(
        key: DataKey,
        key_groups: &KeyGroups,
        kept: &[Wrapped],
        keyring: &Keyring,
    ) -> Result<Self, Error> {
        if key_groups.groups.is_empty() || key_groups.groups.iter().any(Vec::is_empty) {
            return Err(Error::BadKeyGroups {
                problem: "a file, and each of its key groups, needs at least one",
            });
        }
        let secrets = match u8::try_from(key_groups.groups.len()) {
            Ok(1) => vec![key.bytes().clone()],
            Ok(count) if (2..=count.into()).contains(&key_groups.threshold) => {
                shamir::split(key.bytes(), count, key_groups.threshold)?
            }
            _ => {
                return Err(Error::BadKeyGroups {
                    problem: "the threshold does not suit the number of key groups",
                });
            }
        };
        let mut service = KeyService::new(&keyring.environment);
        let mut wrap = |recipient: &Recipient, secret: &SecretBytes| {
            if let Some(wrapped) = kept.iter().find(|wrapped| wrapped.recipient == *recipient) {
                return Ok(wrapped.clone());
            }
            let ciphertext = match recipient {
                Recipient::Age(text) => wrap_with_age(text, secret),
                Recipient::AzureKv { version, .. } if version.is_empty() => {
                    Err(WrapError::NoAzureVersion)
                }
                _ => {
                    service.encrypt(recipient, secret).map_err(|said| WrapError::Other(said.into()))
                }
            };
            match ciphertext {
                Ok(ciphertext) => Ok(Wrapped::new(recipient.clone(), ciphertext)),
                Err(source) => Err(Error::Wrap { recipient: recipient.to_string(), source }),
            }
        };
        let groups = (key_groups.groups.iter().zip(&secrets))
            .map(|(group, secret)| group.iter().map(|recipient| wrap(recipient, secret)).collect())
            .collect::<Result<_, _>>()?;
        let wrapping = Wrapping { groups, threshold: key_groups.threshold };
        Ok(Self { key, wrapping })
    }
}

fn wrap_with_age(recipient: &str, secret: &SecretBytes) -> Result<String, WrapError> {
    let recipients = read_recipients(
        vec![recipient.to_owned()],
        Vec::new(),
        Vec::new(),
        None,
        &mut StdinGuard::new(true),
    )
    .map_err(|error| match error {
        ReadError::InvalidRecipient(_) | ReadError::InvalidRecipientEncoding { .. } => {
            WrapError::InvalidPublicKey
        }
        // age marks the direction of the text around each name that it quotes.
        error => WrapError::Other(error.to_string().replace(['\u{2068}', '\u{2069}'], "").into()),
    })?;
    Ok(armored(&recipients, secret)?)
}

fn armored(
    recipients: &[Box<dyn age::Recipient + Send>],
    secret: &SecretBytes,
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let encryptor = age::Encryptor::with_recipients(
        recipients.iter().map(|recipient| recipient.as_ref() as _),
    )?;
    let mut writer =
        encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?)?;
    writer.write_all(secret.expose())?;
    Ok(String::from_utf8(writer.finish()?.finish()?)?)
}
