//! Tells credentials from the hosts, ports, names and certificates that Secrets hold beside them.
//!
//! This goes by the key's name and the value's looks. In doubt a value is no credential, since a
//! report that cries wolf is not read.

use memchr::memmem;

use super::within_text::{Encoding, passwords_in};
use crate::model::{SecretBytes, SecretKeyName};

/// Endings of key names under which any value is a credential, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: [&str; 7] =
    ["password", "passwd", "pass", "pwd", "passphrase", "secret", "token"];
/// Endings that other things have too, as in `routing_key`. A mere word under them is none.
const KEY_ENDINGS: [&str; 10] =
    ["key", "keys", "salt", "pepper", "credentials", "auth", "keytab", "jks", "p12", "pfx"];
/// Last words of key names whose values may look random and still be no secret.
const IDENTIFIERS: [&str; 16] = [
    "account",
    "bucket",
    "checksum",
    "commit",
    "database",
    "fingerprint",
    "host",
    "id",
    "login",
    "name",
    "path",
    "revision",
    "sha",
    "user",
    "username",
    "version",
];
/// Words anywhere in a key's name that say that its value is public.
const PUBLIC: [&str; 5] = ["pub", "public", "publickey", "publishable", "truststore"];
/// Flags, and the defaults that everyone knows.
const COMMON_VALUES: [&str; 20] = [
    "admin",
    "changeit",
    "changeme",
    "default",
    "disabled",
    "enabled",
    "example",
    "false",
    "guest",
    "no",
    "none",
    "null",
    "password",
    "placeholder",
    "postgres",
    "root",
    "secret",
    "test",
    "true",
    "yes",
];

/// The credentials in a value: the whole of it, or the passwords within it. None is there twice.
pub fn credentials_in(key: &SecretKeyName, value: &SecretBytes) -> Vec<SecretBytes> {
    let whole = value.share(value.expose().trim_ascii());
    let mut found = Vec::from_iter(is_credential(key, whole.expose()).then_some(whole));
    for field in passwords_in(value) {
        let password = field.password.expose();
        // In a configuration file, `secret:` is often followed by a name, a path or a variable.
        let is_doubtful = matches!(field.encoding, Encoding::Unknown | Encoding::Json)
            && (is_word(password) || password.starts_with(b"/"));
        let is_variable =
            [&b"${"[..], b"$(", b"{{"].iter().any(|start| password.starts_with(start));
        if !is_common(password) && !is_doubtful && !is_variable {
            found.push(field.password);
        }
    }
    found.sort_by(|a, b| a.expose().cmp(b.expose()));
    found.dedup();
    found
}

/// Whether the whole of `value` is a credential.
pub fn is_credential(key: &SecretKeyName, value: &[u8]) -> bool {
    let name = key.as_str().to_ascii_lowercase();
    let words = || name.split(['-', '_', '.']);
    if memmem::find(value, b"PRIVATE KEY-----").is_some() {
        true
    } else if is_common(value)
        || [&b"-----BEGIN"[..], b"ssh-"].iter().any(|start| value.starts_with(start))
        || words().any(|word| PUBLIC.contains(&word))
    {
        false
    } else if names_password(key) {
        true
    } else if KEY_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        !is_word(value)
    } else if name.contains("webhook") {
        value.rsplit(|byte| *byte == b'/').next().is_some_and(looks_random)
    } else {
        let is_identifier = words().next_back().is_some_and(|last| IDENTIFIERS.contains(&last));
        let is_jwt = value.starts_with(b"eyJ") && value.contains(&b'.');
        is_jwt || (looks_random(value) && !is_identifier)
    }
}

pub fn names_password(key: &SecretKeyName) -> bool {
    let name = key.as_str().to_ascii_lowercase();
    PASSWORD_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether two keys may well have this value by chance: it is empty, a flag or a default.
pub fn is_common(value: &[u8]) -> bool {
    value.len() < 3
        || COMMON_VALUES.iter().any(|common| value.eq_ignore_ascii_case(common.as_bytes()))
}

/// Whether it is short, or could be the name of a user, a host or a database.
pub fn is_word(value: &[u8]) -> bool {
    let is_in_names = |byte: &u8| byte.is_ascii_lowercase() || b"-_.".contains(byte);
    value.len() < 8 || (value.len() < 24 && value.iter().all(is_in_names))
}

/// Whether it is hex or base64, and longer than the IDs of cloud resources.
fn looks_random(value: &[u8]) -> bool {
    let is_mixed = |run: &[u8]| {
        run.len() >= 16
            && run.iter().any(u8::is_ascii_digit)
            && run.iter().any(u8::is_ascii_alphabetic)
    };
    value.len() >= 24
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte))
        && value.split(|byte| !byte.is_ascii_alphanumeric()).any(is_mixed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{AUTHORITY, SERVER_KEY};

    fn found(key: &str, value: &str) -> Vec<String> {
        let credentials = credentials_in(&key.parse().unwrap(), &value.to_owned().into());
        Vec::from_iter(
            credentials.iter().map(|found| String::from_utf8_lossy(found.expose()).into()),
        )
    }

    #[test]
    fn what_environments_rightly_have_in_common_is_no_credential() {
        for (key, value) in [
            ("port", "6432"),
            ("username", "checklists"),
            ("host", "rc1a-0123456789abcdefgh.mdb.example.test"),
            ("sasl_mechanism", "SCRAM-SHA-512"),
            ("password_encryption", "scram-sha-256"),
            ("password", "changeit"),
            ("password", ""),
            ("routing_key", "orders.created"),
            ("client_id", "0123456789abcdef0123456789abcdef"),
            ("PUBLIC_KEY", "0123456789abcdef0123456789abcdef"),
            ("signing_key", AUTHORITY),
            ("truststore.jks", "0123456789abcdef"),
            ("token_url", "https://id.example.test:8443/token?email=a@example.test"),
            ("app.yaml", "secret: wildcard-tls\npassword: ${DB_PASSWORD}\ntoken: /run/token1\n"),
        ] {
            assert_eq!(found(key, value), [""; 0], "{key}");
        }
    }

    #[test]
    fn a_credential_is_found_whole_or_within_other_text() {
        let hex = "0123456789abcdef0123456789abcdef";
        let hook = format!("https://hooks.example.test/{hex}");
        for (key, value, expected) in [
            ("PGPASSWORD", "hunter2\n", "hunter2"),
            ("clientSecret", "abcdefgh", "abcdefgh"),
            ("ca.pem", SERVER_KEY, SERVER_KEY.trim()),
            ("session", hex, hex),
            ("webhook_url", &hook, &hook),
            ("url", "mongodb://app:p%40ss@a:27017,b:27017/db", "p@ss"),
            ("app.ini", "user = app\npassword = 'S3cret word'\n", "S3cret word"),
            (".dockerconfigjson", r#"{"auths":{"r":{"auth":"dTpodW50ZXIy"}}}"#, "hunter2"),
        ] {
            assert_eq!(found(key, value), [expected], "{key}");
        }
    }
}
