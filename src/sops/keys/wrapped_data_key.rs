//! A data key together with those for whom it is encrypted.

use std::io::Write;

use age::armor::{ArmoredWriter, Format};
use age::cli_common::{ReadError, StdinGuard, read_recipients};

use super::keyservice::KeyService;
use super::master_keys::MasterKey;
use super::{KeyGroups, Keyring, MasterKeys, Recipient, azure, shamir};
use crate::model::SecretBytes;
use crate::sops::Error;
use crate::sops::cipher::DataKey;
use crate::sops::error::WrapError;

/// A data key, with its copy for each recipient. Several files can share one.
#[derive(Clone)]
pub struct WrappedDataKey {
    pub(in crate::sops) key: DataKey,
    pub(in crate::sops) master_keys: MasterKeys,
}

impl WrappedDataKey {
    /// Whether `recipient` holds the key, or a share of it.
    pub(crate) fn is_for(&self, recipient: &Recipient) -> bool {
        self.master_keys.key_groups().recipients().contains(&recipient)
    }

    /// Generates a data key, and wraps it for each recipient.
    pub fn new(key_groups: &KeyGroups, keyring: &Keyring) -> Result<Self, Error> {
        Self::wrap(DataKey::generate()?, key_groups, &[], keyring)
    }

    /// The same data key for more recipients. Whoever has known it can still use it, so to shut
    /// someone out takes [`Self::new`].
    pub fn with_more_recipients(
        &self,
        key_groups: &KeyGroups,
        keyring: &Keyring,
    ) -> Result<Self, Error> {
        match (&self.master_keys.groups[..], key_groups.groups.len()) {
            _ if self.master_keys.key_groups().is_like(key_groups) => Ok(self.clone()),
            ([kept], 1) => Self::wrap(self.key.clone(), key_groups, kept, keyring),
            _ => Self::wrap(self.key.clone(), key_groups, &[], keyring),
        }
    }

    fn wrap(
        key: DataKey,
        key_groups: &KeyGroups,
        kept: &[MasterKey],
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
            if let Some(wrapped) =
                kept.iter().find(|wrapped| wrapped.recipient.is_same_key(recipient))
            {
                return Ok(wrapped.clone());
            }
            let failed = |source| Error::Wrap { recipient: recipient.to_string(), source };
            let said = |problem: String| failed(WrapError::Other(problem.into()));
            let recipient = azure::with_version(recipient, &keyring.environment).map_err(said)?;
            let ciphertext = match &recipient {
                Recipient::Age(key, _) => wrap_with_age(key, secret).map_err(failed)?,
                _ => service.encrypt(&recipient, secret).map_err(said)?,
            };
            Ok(MasterKey::new(recipient, ciphertext))
        };
        let groups = (key_groups.groups.iter().zip(&secrets))
            .map(|(group, secret)| group.iter().map(|recipient| wrap(recipient, secret)).collect())
            .collect::<Result<_, Error>>()?;
        let master_keys = MasterKeys { groups, threshold: key_groups.threshold };
        Ok(Self { key, master_keys })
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
