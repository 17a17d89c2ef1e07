//! The keys that keep values out of Terraform's state. They are stored beside an environment's values.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::model::{Base64Value, Entry, SecretData, StoredValues};

/// What they stand under, among the resource keys.
pub const TERRAFORM_KEYS: &str = "sadopt:terraform";

const REVISION_KEY: &str = "revision_key";
const PASSPHRASE: &str = "passphrase_";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TerraformKeys(pub SecretData);

impl TerraformKeys {
    pub fn of(values: &StoredValues) -> Self {
        Self(values.get(TERRAFORM_KEYS).cloned().unwrap_or_default())
    }

    /// The passphrases of the state by number. There are several only while it is being renewed.
    pub fn passphrases(&self) -> BTreeMap<u32, &Base64Value> {
        let numbered = self.0.iter().filter_map(|(name, value)| {
            Some((name.as_str().strip_prefix(PASSPHRASE)?.parse().ok()?, value))
        });
        numbered.collect()
    }

    pub fn add_passphrase(&mut self, passphrase: Base64Value) {
        let number = self.passphrases().into_keys().max().unwrap_or(0).saturating_add(1);
        self.0.extend(format!("{PASSPHRASE}{number}").parse().map(|name| (name, passphrase)));
    }

    /// Takes the keys of `stored` in place of its own of the same kind.
    pub fn prefer(&mut self, stored: Self) {
        if !stored.passphrases().is_empty() {
            self.0.retain(|name, _| !name.as_str().starts_with(PASSPHRASE));
        }
        self.0.extend(stored.0);
    }

    pub fn drop_old_passphrases(&mut self) {
        let newest = format!("{PASSPHRASE}{}", self.passphrases().into_keys().max().unwrap_or(0));
        self.0.retain(|name, _| !name.as_str().starts_with(PASSPHRASE) || name.as_str() == newest);
    }

    /// An environment is write-only exactly if it has one.
    pub fn revision_key(&self) -> Option<RevisionKey> {
        self.0.get(REVISION_KEY).cloned().map(RevisionKey)
    }

    pub fn set_revision_key(&mut self, key: Option<Base64Value>) {
        self.0.remove(REVISION_KEY);
        self.0.extend(REVISION_KEY.parse().ok().zip(key));
    }
}

/// The key of the hash that stands for a Secret's data in a write-only state.
pub struct RevisionKey(Base64Value);

impl RevisionKey {
    /// The `binary_data_wo_revision` that sadopt's module gives the Secret of `entry` with `data`.
    pub fn revision(&self, entry: &Entry, data: &SecretData) -> u64 {
        if entry.is_never_updated() {
            return 1;
        }
        // This is compact JSON. Names and base64 have no character that it would escape.
        let mut hash = Sha256::new().chain_update("[\"").chain_update(self.0.text().expose());
        hash.update(format!("\",\"{}\",\"{}\",{{", entry.secret.namespace, entry.secret.name));
        for (index, (key, value)) in data.iter().enumerate() {
            hash.update(format!("{}\"{key}\":\"", if index == 0 { "" } else { "," }));
            hash.update(value.text().expose());
            hash.update("\"");
        }
        let digest = hash.chain_update("}]").finalize();
        let first_52_bits =
            digest[..7].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) >> 4;
        1 + first_52_bits
    }
}
