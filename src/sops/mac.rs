//! The MAC: a hash of every value in order, encrypted together with the time of the last change.

use std::fmt::Write;

use sha2::{Digest, Sha256, Sha512};

use super::Error;
use super::cipher::{Ciphertext, DataKey, Plaintext, ValueType};
use crate::model::SecretBytes;

const HEX_DIGITS: usize = 128;

pub(super) struct Mac(Sha512);

/// The two fields of the metadata that every change renews.
pub(super) struct StoredMac {
    pub last_modified: String,
    pub mac: String,
}

impl StoredMac {
    /// The stored MAC, if `key` is the file's data key.
    pub fn decrypt(&self, key: &DataKey) -> Option<SecretBytes> {
        key.decrypt(Ciphertext::parse(&self.mac)?, &self.last_modified)
    }
}

impl Mac {
    pub fn new(only_encrypted: bool) -> Self {
        Self(if only_encrypted {
            Sha512::new_with_prefix(Sha256::digest("sops"))
        } else {
            Sha512::new()
        })
    }

    pub fn update(&mut self, plain: &[u8]) {
        self.0.update(plain);
    }

    pub fn verify(self, key: &DataKey, stored_mac: &StoredMac) -> Result<(), Error> {
        if stored_mac.decrypt(key) == Some(self.hex()) { Ok(()) } else { Err(Error::MacMismatch) }
    }

    /// Encrypts the MAC, with the present time as its additional data.
    pub fn encrypt(self, key: &DataKey) -> Result<StoredMac, Error> {
        let last_modified = format!("{:.0}", jiff::Timestamp::now());
        let hex = self.hex();
        let mac = key.encrypt(&Plaintext {
            plain: hex.expose(),
            kind: ValueType::Str,
            path: &last_modified,
        })?;
        Ok(StoredMac { last_modified, mac })
    }

    fn hex(self) -> SecretBytes {
        let mut hex = String::with_capacity(HEX_DIGITS);
        for byte in self.0.finalize() {
            let _infallible = write!(hex, "{byte:02X}");
        }
        hex.into()
    }
}
