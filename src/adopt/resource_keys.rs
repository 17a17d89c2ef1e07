//! Which Secret a name means, and which resource keys a Secret may take.

use miette::Diagnostic;

use crate::adopt::{listed, nearest};
use crate::model::{Entries, Entry, ResourceKey, SecretRef};

/// A name or a resource key that cannot be used as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum KeyError {
    #[error("no entry has the key or Secret `{name}`")]
    Unknown {
        name: String,
        #[help]
        suggestion: String,
    },
    #[error("`{name}` is both a Secret and the resource key of {other}")]
    #[diagnostic(help("`sadopt mv {other} KEY` gives that one another key"))]
    Ambiguous { name: SecretRef, other: SecretRef },
    #[error("the key `{0}` belongs to {1}")]
    #[diagnostic(help(
        "choose another key; `capture` takes one with --key, and `create` with --resource-key"
    ))]
    Taken(ResourceKey, SecretRef),
    #[error("the key `{0}` would be taken for the Secret of that name")]
    #[diagnostic(help("choose another key"))]
    NamesAnotherSecret(ResourceKey),
    #[error("`{0}` cannot be a resource key, since it has a meaning in YAML")]
    #[diagnostic(help("choose another key"))]
    Reserved(ResourceKey),
    #[error("values are stored under `{0}` already, with no entry")]
    #[diagnostic(help("remove them, or choose another key"))]
    HoldsValues(ResourceKey),
    #[error("{0} has `random_keys`, which the module may draw anew under another key")]
    #[diagnostic(help("`sadopt capture {0}` stores its present values first"))]
    RandomKeys(SecretRef),
}

/// The entry that a user means by a resource key or by `namespace/name`.
pub fn find_entry<'a>(entries: &'a Entries, name: &str) -> Result<&'a Entry, KeyError> {
    let by_secret = name.parse().ok().and_then(|secret| entries.of(&secret));
    match (by_secret, entries.with_key(name)) {
        (Some(named), Some(other)) if named.secret != other.secret => {
            Err(KeyError::Ambiguous { name: named.secret.clone(), other: other.secret.clone() })
        }
        (Some(entry), _) | (None, Some(entry)) => Ok(entry),
        (None, None) => {
            Err(KeyError::Unknown { name: name.to_owned(), suggestion: suggestion(entries, name) })
        }
    }
}

/// The entries that an unknown `name` may have meant, and how a Secret gets an entry.
fn suggestion(entries: &Entries, name: &str) -> String {
    let bare = name.rsplit('/').next().unwrap_or(name);
    let by_key = nearest(name, entries.iter().map(|entry| entry.key().to_string()));
    let by_name = entries.iter().filter(|entry| {
        let other = entry.secret.name.as_str();
        let is_near = nearest(bare, [other]).is_some() || (bare.len() > 2 && other.contains(bare));
        is_near && by_key.as_deref() != Some(entry.key().as_str())
    });
    let meant =
        listed(by_key.clone().into_iter().chain(by_name.map(|entry| entry.secret.to_string())));
    let secret = if name.parse::<SecretRef>().is_ok() { name } else { "NAMESPACE/NAME" };
    let ways = format!(
        "`sadopt create {secret}` makes a new Secret, and `sadopt capture {secret}` adopts a live one"
    );
    if meant.is_empty() { ways } else { format!("did you mean {meant}?\n{ways}") }
}

/// Fails unless `secret` can take `key` with no name then meaning two Secrets.
pub fn require_free_key(
    entries: &Entries,
    secret: &SecretRef,
    key: &ResourceKey,
) -> Result<(), KeyError> {
    let other_with = |key: &str| entries.with_key(key).filter(|other| other.secret != *secret);
    // `team/db` is an ordinary key, unless `team` is a namespace here.
    let names_another = |named: SecretRef| {
        let mut known = entries.iter().map(|entry| &entry.secret).chain([secret]);
        named != *secret && known.any(|known| known.namespace == named.namespace)
    };
    if key.is_reserved() {
        Err(KeyError::Reserved(key.clone()))
    } else if let Some(other) = other_with(key.as_str()) {
        Err(KeyError::Taken(key.clone(), other.secret.clone()))
    } else if key.as_str().parse().is_ok_and(names_another) {
        Err(KeyError::NamesAnotherSecret(key.clone()))
    } else if let Some(other) = other_with(&secret.to_string()) {
        Err(KeyError::Ambiguous { name: secret.clone(), other: other.secret.clone() })
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn no_name_means_two_secrets() {
        let mut entries = Entries::default();
        entries.push(entry("resource_key: team/db")).unwrap();
        let takes = |secret: &str, key: &str| {
            require_free_key(&entries, &secret.parse().unwrap(), &key.parse().unwrap()).is_ok()
        };
        assert!(takes("app/web", "app/web") && takes("app/web", "other/web"));
        assert!(!takes("app/web", "<<") && !takes("app/web", "team/db"));
        assert!(!takes("app/web", "app/db") && !takes("app/web", "app/undeclared"));
        assert!(!takes("team/db", "free"));

        assert_eq!(find_entry(&entries, "team/db").unwrap().secret.to_string(), "app/db");
        entries.push(entry_of("team/db", "")).unwrap();
        assert!(matches!(find_entry(&entries, "team/db"), Err(KeyError::Ambiguous { .. })));
    }

    #[test]
    fn a_misspelt_key_gets_the_nearest() {
        let mut entries = Entries::default();
        entries.push(entry("resource_key: postgres")).unwrap();
        entries.push(entry_of("app/kafka-secret", "")).unwrap();
        let hint = |name| find_entry(&entries, name).unwrap_err().help().unwrap().to_string();
        assert!(
            hint("postgers").starts_with("did you mean `postgres`?\n`sadopt create NAMESPACE/")
        );
        assert!(hint("other/db").starts_with("did you mean `app/db`?\n`sadopt create other/db`"));
        assert!(hint("kafka").starts_with("did you mean `app/kafka-secret`?"));
        assert!(hint("redis").starts_with("`sadopt create"));
    }
}
