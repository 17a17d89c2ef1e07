//! Setting and unsetting one value, unless the next apply would then harm the Secret.

use miette::Diagnostic;

use crate::adopt::diff::compare::Expected;
use crate::adopt::phrase::listed;
use crate::model::{
    Base64Value, Entry, MAX_DATA_BYTES, SecretBytes, SecretData, SecretEdit, SecretKeyName,
    SecretRef, SecretType, StoredEnvironment, is_text,
};
use crate::repo::{Config, Feature};

/// Why a value must not be set or unset.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum AssignError {
    #[error(
        "{0} is immutable, so Terraform would either replace it or never apply the change; \
         declare a Secret with another name, or recreate this one in the cluster and run `sadopt \
         capture {0}`"
    )]
    Immutable(SecretRef),
    #[error(
        "{0} has no stored values yet, and these would take the place of all its data; `sadopt \
         capture {0}` stores the live values first"
    )]
    NotStored(SecretRef),
    #[error(
        "the data of {secret} is computed, and stored values would take the place of all of it \
         ({keys}); `sadopt capture {secret}` stores the live values first. To override single \
         keys, give the entry `merge: true`, which needs sadopt's module or `supports: [merge]` \
         in sadopt.yaml"
    )]
    Computed { secret: SecretRef, keys: String },
    #[error(
        "the value is not NFC-normalised UTF-8 text, which the module would corrupt; use sadopt's \
         module (`sadopt init --module`) or, if yours handles this, declare `supports: [binary]` \
         in sadopt.yaml"
    )]
    NotText,
    #[error("{secret} would hold {size} bytes, and Kubernetes allows {MAX_DATA_BYTES}")]
    TooLarge { secret: SecretRef, size: usize },
    #[error("Kubernetes requires `{key}` to be a JSON object in a Secret of type `{secret_type}`")]
    NotJson { key: SecretKeyName, secret_type: SecretType },
    #[error("Kubernetes requires `{key}` in a Secret of type `{secret_type}`")]
    Required { key: SecretKeyName, secret_type: SecretType },
    #[error("`{key}` of {secret} is computed, not stored; change its entry in the inventory")]
    NotAStoredKey { secret: SecretRef, key: SecretKeyName },
    #[error(
        "`{key}` is the last key of {secret}, and an apply would empty it; `sadopt release \
         {secret}` stops managing it"
    )]
    LastKey { secret: SecretRef, key: SecretKeyName },
}

/// What setting a value does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    /// It has that value already.
    Unchanged,
    /// The key is new.
    Adds,
    /// It replaces a stored value.
    Overwrites,
    /// It replaces a computed value.
    OverridesComputed,
}

/// One key of a declared Secret.
pub struct Slot<'a> {
    /// The entries and values.
    pub stored_env: &'a StoredEnvironment,
    pub config: &'a Config,
    /// The Secret's declaration.
    pub entry: &'a Entry,
    pub key: &'a SecretKeyName,
}

impl Slot<'_> {
    /// Stores `value` under the key.
    pub fn set(&self, value: &SecretBytes) -> Result<(SecretEdit, Assignment), AssignError> {
        let (entry, key, secret) = (self.entry, self.key, self.entry.secret.clone());
        let mut edit = self.stored_env.edit(entry);
        let (stored, encoded) = (edit.before.values.as_ref(), Base64Value::encode(value.expose()));
        let old = stored.and_then(|values| values.get(key));
        if old == Some(&encoded) {
            return Ok((edit, Assignment::Unchanged));
        }
        self.require_mutable()?;
        let expected = Expected::of(entry, stored);
        if stored.is_none() && (entry.adopt || (expected.is_open && !self.merges())) {
            return Err(AssignError::NotStored(secret));
        } else if stored.is_none() && !self.merges() && !expected.keys.is_empty() {
            let keys = listed(expected.keys.keys());
            return Err(AssignError::Computed { secret, keys });
        }
        if !is_text(value.expose()) && !self.config.has(Feature::Binary) {
            return Err(AssignError::NotText);
        }
        let secret_type = entry.secret_type();
        let is_registry_login = key.as_str().starts_with(".docker")
            && secret_type.required_keys().contains(&key.as_str());
        if is_registry_login && !is_json_object(value) {
            return Err(AssignError::NotJson { key: key.clone(), secret_type });
        }
        let others = expected.keys.iter().filter(|&(other, _)| other != key);
        let size = value.len()
            + others
                .filter_map(|(_, value)| value.as_ref())
                .map(Base64Value::decoded_len)
                .sum::<usize>();
        if size > MAX_DATA_BYTES {
            return Err(AssignError::TooLarge { secret, size });
        }
        let assignment = match old {
            Some(_) => Assignment::Overwrites,
            None if expected.keys.contains_key(key) => Assignment::OverridesComputed,
            None => Assignment::Adds,
        };
        edit.after.values.get_or_insert_default().insert(key.clone(), encoded);
        Ok((edit, assignment))
    }

    /// Takes the key out of the stored values.
    pub fn unset(&self) -> Result<SecretEdit, AssignError> {
        let (entry, key, secret) = (self.entry, self.key.clone(), self.entry.secret.clone());
        let mut edit = self.stored_env.edit(entry);
        let was_stored =
            edit.after.values.as_mut().and_then(|values| values.remove(&key)).is_some();
        let is_left = Expected::of(entry, edit.after.values.as_ref()).keys.contains_key(&key);
        if !was_stored {
            return if is_left {
                Err(AssignError::NotAStoredKey { secret, key })
            } else {
                Ok(edit)
            };
        }
        self.require_mutable()?;
        let secret_type = entry.secret_type();
        if secret_type.required_keys().contains(&key.as_str()) && !(is_left && self.merges()) {
            return Err(AssignError::Required { key, secret_type });
        }
        if edit.after.values.as_ref().is_some_and(SecretData::is_empty) {
            if !self.merges() || entry.adopt {
                return Err(AssignError::LastKey { secret, key });
            }
            edit.after.values = None;
        }
        Ok(edit)
    }

    fn merges(&self) -> bool {
        self.entry.merge && self.config.has(Feature::Merge)
    }

    fn require_mutable(&self) -> Result<(), AssignError> {
        if self.entry.immutable || self.entry.frozen {
            Err(AssignError::Immutable(self.entry.secret.clone()))
        } else {
            Ok(())
        }
    }
}

fn is_json_object(value: &SecretBytes) -> bool {
    value.expose().trim_ascii_start().starts_with(b"{")
        && serde_json::from_slice::<serde::de::IgnoredAny>(value.expose()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `work` on the key `k` of an entry with these `fields` and `stored` keys.
    fn on<T>(
        fields: &str,
        stored: &[&str],
        supports: &[Feature],
        key: &str,
        work: impl FnOnce(Slot<'_>) -> T,
    ) -> T {
        let (entry, mut stored_env) = (Entry::example(fields), StoredEnvironment::default());
        let data: SecretData =
            stored.iter().map(|key| (key.parse().unwrap(), Base64Value::encode(b"old"))).collect();
        stored_env.values.extend((!data.is_empty()).then(|| (entry.key(), data)));
        let config = Config { supports: supports.iter().copied().collect(), ..Config::default() };
        work(Slot {
            stored_env: &stored_env,
            config: &config,
            entry: &entry,
            key: &key.parse().unwrap(),
        })
    }

    fn set(
        fields: &str,
        stored: &[&str],
        supports: &[Feature],
        key: &str,
        value: &[u8],
    ) -> Result<Assignment, AssignError> {
        on(fields, stored, supports, key, |slot| slot.set(&value.to_vec().into()))
            .map(|(_, assignment)| assignment)
    }

    #[test]
    fn a_first_value_never_displaces_other_data() {
        let first = |fields, supports| set(fields, &[], supports, "password", b"v");
        assert_eq!(first("type: opaque", &[]), Ok(Assignment::Adds));
        assert!(matches!(
            first("adopt: true, merge: true", &[Feature::Merge]),
            Err(AssignError::NotStored(_))
        ));
        assert_eq!(
            first("type: kafka, merge: true", &[Feature::Merge]),
            Ok(Assignment::OverridesComputed)
        );
        for fields in ["type: kafka", "type: kafka, merge: true", "random_keys: {password: {}}"] {
            assert!(matches!(first(fields, &[]), Err(AssignError::Computed { .. })), "{fields}");
        }
        for fields in ["adopt: true", "type: unheard_of", "lifecycle: {ignore_changes: [data]}"] {
            assert!(matches!(first(fields, &[]), Err(AssignError::NotStored(_))), "{fields}");
        }
    }

    #[test]
    fn what_the_module_or_kubernetes_would_not_keep_is_refused() {
        assert_eq!(set("immutable: true", &["k"], &[], "k", b"old"), Ok(Assignment::Unchanged));
        assert!(matches!(
            set("immutable: true", &["k"], &[], "k", b"v"),
            Err(AssignError::Immutable(_))
        ));
        for value in [&b"\xff"[..], "e\u{301}".as_bytes()] {
            assert_eq!(set("", &["k"], &[], "k", value), Err(AssignError::NotText));
            assert_eq!(set("", &["k"], &[Feature::Binary], "k", value), Ok(Assignment::Overwrites));
        }
        let full = vec![b'x'; MAX_DATA_BYTES];
        assert_eq!(set("", &["k"], &[], "k", &full), Ok(Assignment::Overwrites));
        assert!(matches!(set("", &["other"], &[], "k", &full), Err(AssignError::TooLarge { .. })));
        let login = |value| {
            set("type: dockerconfigjson", &[".dockerconfigjson"], &[], ".dockerconfigjson", value)
        };
        assert!(
            login(b"{}").is_ok()
                && matches!(login(b"user:password"), Err(AssignError::NotJson { .. }))
        );
    }

    #[test]
    fn a_needed_key_cannot_be_unset() {
        let unset =
            |fields, stored, key| on(fields, stored, &[Feature::Merge], key, |slot| slot.unset());
        assert!(matches!(unset("adopt: true", &["k"], "k"), Err(AssignError::LastKey { .. })));
        assert!(matches!(unset("type: s3", &[], "bucket"), Err(AssignError::NotAStoredKey { .. })));
        assert!(matches!(
            unset("k8s_type: kubernetes.io/tls", &["tls.crt", "tls.key"], "tls.key"),
            Err(AssignError::Required { .. })
        ));
        assert_eq!(
            unset("type: s3, merge: true", &["bucket"], "bucket").unwrap().after.values,
            None
        );
        assert!(!unset("adopt: true", &["k"], "other").unwrap().is_change());
    }
}
