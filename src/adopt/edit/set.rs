//! Setting and unsetting one value, unless the next apply would then harm the Secret.

use miette::Diagnostic;

use crate::adopt::{DataSource, DesiredData, listed};
use crate::model::{
    Base64Value, Certificate, Entry, Feature, InvalidData, Module, NotCertificate, SecretBytes,
    SecretEdit, SecretKeyName, SecretRef, SecretType, StoredEnvironment, TLS_CERT, is_text,
};

/// Why a value must not be set or unset.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum SetError {
    #[error("{0} is immutable, so Terraform would either replace it or never apply the change")]
    #[diagnostic(help(
        "declare a Secret with another name, or recreate this one in the cluster and run `sadopt \
         capture {0}`"
    ))]
    Immutable(SecretRef),
    #[error("{0} has no stored values yet, and these would take the place of all its data")]
    #[diagnostic(help("`sadopt capture {0}` stores the live values first"))]
    NotStored(SecretRef),
    #[error(
        "the data of {secret} is computed, and stored values would take the place of all of it ({keys})"
    )]
    #[diagnostic(help(
        "`sadopt capture {secret}` stores the live values first. To override single keys, give \
         the entry `merge: true`, which needs sadopt's module or `supports: [merge]` in sadopt.yaml"
    ))]
    Computed { secret: SecretRef, keys: String },
    #[error(
        "the value of `{0}` is binary, or text that Terraform would normalise, and the module would corrupt it"
    )]
    #[diagnostic(help("{}", Module::hint_for([Feature::Binary])))]
    NotText(SecretKeyName),
    #[error(transparent)]
    #[diagnostic(transparent)]
    NotCertificate(#[from] NotCertificate),
    #[error("Kubernetes would refuse that: a Secret of type `{0}` {1}")]
    Invalid(SecretType, InvalidData),
    #[error("`{key}` of {secret} is computed, not stored")]
    #[diagnostic(help("change its entry in the inventory"))]
    NotAStoredKey { secret: SecretRef, key: SecretKeyName },
    #[error("`{key}` is the last key of {secret}, and an apply would empty it")]
    #[diagnostic(help("`sadopt release {secret}` stops managing it"))]
    LastKey { secret: SecretRef, key: SecretKeyName },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetEffect {
    Unchanged,
    Adds,
    Overwrites,
    OverridesComputed,
}

/// Stores `value` under one key of a declared Secret.
pub fn set(
    stored: &StoredEnvironment,
    entry: &Entry,
    key: &SecretKeyName,
    value: &SecretBytes,
) -> Result<(SecretEdit, SetEffect), SetError> {
    let (edit, old) = (set_all(stored, entry, &[(key, value)])?, stored.values_of(entry));
    let effect = if !edit.is_change() {
        SetEffect::Unchanged
    } else if old.is_some_and(|old| old.contains_key(key)) {
        SetEffect::Overwrites
    } else if DesiredData::of(entry, DataSource::of(entry, old, &stored.module))
        .keys
        .contains_key(key)
    {
        SetEffect::OverridesComputed
    } else {
        SetEffect::Adds
    };
    Ok((edit, effect))
}

/// Stores several values of a declared Secret in one edit.
pub(super) fn set_all(
    stored: &StoredEnvironment,
    entry: &Entry,
    values: &[(&SecretKeyName, &SecretBytes)],
) -> Result<SecretEdit, SetError> {
    let (module, secret, old) = (&stored.module, entry.secret.clone(), stored.values_of(entry));
    let mut edit = stored.start_edit(entry);
    let encoded =
        values.iter().map(|&(key, value)| (key.clone(), Base64Value::encode(value.expose())));
    edit.after.values.get_or_insert_default().extend(encoded);
    if !edit.is_change() {
        return Ok(edit);
    }
    require_mutable(entry)?;

    let before = DesiredData::of(entry, DataSource::of(entry, old, module));
    let after = DataSource::at_creation(entry, edit.after.values.as_ref(), module);
    let replaces_all_data = old.is_none() && matches!(after, DataSource::Stored(_));
    if DataSource::at_creation(entry, old, module) == DataSource::Missing
        || (replaces_all_data && before.may_have_other_keys)
    {
        return Err(SetError::NotStored(secret));
    } else if replaces_all_data && !before.keys.is_empty() {
        return Err(SetError::Computed { secret, keys: listed(before.keys.keys()) });
    }
    values.iter().try_for_each(|(key, value)| require_storable(key, value, module))?;
    // A Secret that needs two keys gets them one after the other, so one may still be missing.
    let problems = DesiredData::of(entry, after).problems(&entry.secret_type());
    match problems.into_iter().find(|problem| !matches!(problem, InvalidData::MissingKey(_))) {
        Some(problem) => Err(SetError::Invalid(entry.secret_type(), problem)),
        None => Ok(edit),
    }
}

/// What holds of every value that the user gives, whichever Secret it is for.
pub(super) fn require_storable(
    key: &SecretKeyName,
    value: &SecretBytes,
    module: &Module,
) -> Result<(), SetError> {
    if key.as_str() == TLS_CERT {
        Certificate::of_server(value.expose())?;
    }
    if !is_text(value.expose()) && !module.supports(Feature::Binary) {
        return Err(SetError::NotText(key.clone()));
    }
    Ok(())
}

/// Takes one key out of a declared Secret's stored values.
pub fn unset(
    stored: &StoredEnvironment,
    entry: &Entry,
    key: &SecretKeyName,
) -> Result<SecretEdit, SetError> {
    let (module, secret, key) = (&stored.module, entry.secret.clone(), key.clone());
    let source = DataSource::at_creation(entry, stored.values_of(entry), module);
    let before = DesiredData::of(entry, source);
    let mut edit = stored.start_edit(entry);
    if edit.after.values.as_mut().and_then(|values| values.remove(&key)).is_none() {
        if before.keys.contains_key(&key) {
            return Err(SetError::NotAStoredKey { secret, key });
        }
        return Ok(edit);
    }
    require_mutable(entry)?;

    let is_emptied = edit.after.values.take_if(|values| values.is_empty()).is_some();
    let after = DataSource::at_creation(entry, edit.after.values.as_ref(), module);
    if is_emptied && !matches!((source, after), (DataSource::Overlay(_), DataSource::Computed)) {
        return Err(SetError::LastKey { secret, key });
    }
    let (old_problems, problems) = (
        before.problems(&entry.secret_type()),
        DesiredData::of(entry, after).problems(&entry.secret_type()),
    );
    match problems.into_iter().find(|problem| !old_problems.contains(problem)) {
        Some(problem) => Err(SetError::Invalid(entry.secret_type(), problem)),
        None => Ok(edit),
    }
}

fn require_mutable(entry: &Entry) -> Result<(), SetError> {
    if entry.immutable || entry.frozen {
        return Err(SetError::Immutable(entry.secret.clone()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MAX_DATA_BYTES;
    use crate::repo::examples::*;

    /// Sets `key` to `value`, or unsets it, in an entry with these fields and stored values.
    fn outcome(
        fields: &str,
        values: &str,
        supports: &[Feature],
        key: &str,
        value: Option<&[u8]>,
    ) -> String {
        let (entry, key) = (entry(fields), key.parse().unwrap());
        let env = environment(&[stored(entry.clone(), values)], Module::custom(supports));
        match value {
            Some(value) => {
                format!("{:?}", set(&env, &entry, &key, &value.to_vec().into()).map(|set| set.1))
            }
            None => format!("{:?}", unset(&env, &entry, &key).map(|edit| edit.after.values)),
        }
    }

    #[test]
    fn a_first_value_never_displaces_other_data() {
        for (fields, supports, expected) in [
            ("type: opaque", &[][..], "Ok(Adds"),
            ("type: kafka, merge: true", &[Feature::Merge], "Ok(OverridesComputed"),
            ("type: kafka, merge: true", &[], "Err(Computed"),
            ("random_keys: {password: {}}", &[], "Err(Computed"),
            ("adopt: true, merge: true", &[Feature::Merge], "Err(NotStored"),
            ("type: unheard_of", &[], "Err(NotStored"),
            ("lifecycle: {ignore_changes: [data]}", &[], "Err(NotStored"),
        ] {
            let outcome = outcome(fields, "", supports, "password", Some(b"v"));
            assert!(outcome.starts_with(expected), "{fields}: {outcome}");
        }
    }

    #[test]
    fn what_the_module_or_kubernetes_would_not_keep_is_refused() {
        let full = vec![b'x'; MAX_DATA_BYTES];
        for (fields, key, value, expected) in [
            ("immutable: true", "k", &b"old"[..], "Unchanged"),
            ("immutable: true", "k", b"new", "Immutable"),
            ("", "k", b"\xff", "NotText"),
            ("", "k", "e\u{301}".as_bytes(), "NotText"),
            ("", "k", &full, "Overwrites"),
            ("", "other", &full, "TooLarge"),
            ("type: dockerconfigjson, adopt: true", ".dockerconfigjson", b"{}", "Adds"),
            (
                "type: dockerconfigjson, adopt: true",
                ".dockerconfigjson",
                b"user:password",
                "NotJson",
            ),
            ("k8s_type: kubernetes.io/ssh-auth", "ssh-privatekey", b"", "Empty"),
            ("k8s_type: kubernetes.io/tls", "tls.key", b"one of two", "Adds"),
            ("", "tls.crt", b"no certificate", "NotCertificate"),
        ] {
            let outcome = outcome(fields, "k=old", &[], key, Some(value));
            assert!(outcome.contains(expected), "{fields}: {outcome}");
        }
        assert_eq!(outcome("", "k=old", &[Feature::Binary], "k", Some(b"\xff")), "Ok(Overwrites)");
    }

    #[test]
    fn a_needed_key_cannot_be_unset() {
        for (fields, values, key, expected) in [
            ("adopt: true", "k=v", "k", "LastKey"),
            ("adopt: true", "k=v", "other", "Ok(Some"),
            ("type: s3", "", "bucket", "NotAStoredKey"),
            ("type: s3, merge: true", "bucket=b", "bucket", "Ok(None)"),
            ("k8s_type: kubernetes.io/tls", "tls.crt=c tls.key=k", "tls.key", "MissingKey"),
            ("k8s_type: kubernetes.io/basic-auth", "username=u other=o", "username", "MissingKey"),
            ("k8s_type: kubernetes.io/basic-auth", "username=u password=p", "username", "Ok(Some"),
        ] {
            let outcome = outcome(fields, values, &[Feature::Merge], key, None);
            assert!(outcome.contains(expected), "{fields}: {outcome}");
        }
    }
}
