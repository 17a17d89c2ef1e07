//! Replacing a value in every Secret of an environment that stores it.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memmem;
use miette::Diagnostic;

use super::set::{SetError, set_all};
use crate::adopt::{
    Encoding, credentials_in, is_common, is_credential, is_word, may_hold, names_password,
    passwords_in,
};
use crate::model::{Entry, SecretBytes, SecretEdit, SecretKeyName, SecretRef, StoredEnvironment};
use crate::threads::map_all;

/// A shorter value turns up inside other text by chance.
const SHORTEST_WITHIN_TEXT: usize = 8;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum EverywhereError {
    #[error("{0} stores no value under `{1}`, so there is no old value to look for")]
    #[diagnostic(help("name a Secret and a key that hold the old value"))]
    NoOldValue(SecretRef, SecretKeyName),
    #[error("cannot change {0}, so nothing was changed")]
    #[diagnostic(forward(1))]
    Refused(SecretRef, #[source] SetError),
}

/// A stored value that is about to be replaced.
pub struct Rotation<'a> {
    stored: &'a StoredEnvironment,
    entry: &'a Entry,
    key: &'a SecretKeyName,
    old: SecretBytes,
    new: &'a SecretBytes,
    /// `None` if nothing may be searched for within other text.
    credential: Option<CredentialChange>,
}

/// The credential that changes: the value itself, or the password in it if it is a URL or the like.
struct CredentialChange {
    old: SecretBytes,
    new: SecretBytes,
}

/// Another key that holds the old value.
#[derive(Debug)]
pub struct Holder<'a> {
    pub entry: &'a Entry,
    pub key: &'a SecretKeyName,
    pub replacement: Result<(Form, SecretBytes), Obstacle>,
}

/// How a key holds the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Whole,
    InText,
    InUrl,
    InDockerConfig,
}

/// Why a key keeps the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the Secret is immutable")]
    Immutable,
    #[error("the text around it may need the new value quoted")]
    Quoting,
    #[error("it may be a name there, or part of another value")]
    MayBeChance,
}

impl<'a> Rotation<'a> {
    pub fn new(
        stored: &'a StoredEnvironment,
        entry: &'a Entry,
        key: &'a SecretKeyName,
        new: &'a SecretBytes,
    ) -> Result<Self, EverywhereError> {
        let old = stored.values_of(entry).and_then(|values| values.get(key)?.decode().ok());
        let old = old.filter(|old| !old.is_empty());
        let old =
            old.ok_or_else(|| EverywhereError::NoOldValue(entry.secret.clone(), key.clone()))?;
        Ok(Self {
            credential: CredentialChange::between(key, &old, new),
            stored,
            entry,
            key,
            old,
            new,
        })
    }

    /// Whether other keys that have the old value are likely to mean the same thing by it.
    pub fn is_distinctive(&self) -> bool {
        !is_common(self.old.expose())
    }

    pub fn searches_within_text(&self) -> bool {
        self.credential.is_some()
    }

    /// The other keys that hold the old value, in the order of their Secrets.
    pub fn holders(&self) -> Vec<Holder<'a>> {
        if self.old == *self.new {
            return Vec::new();
        }
        let others = self.stored.entries.iter().flat_map(|entry| {
            let values = self.stored.values_of(entry).into_iter().flatten();
            values.map(move |(key, value)| (entry, key, value))
        });
        let others = others
            .filter(|(entry, key, _)| (&entry.secret, *key) != (&self.entry.secret, self.key));
        let holders = map_all(others, |(entry, key, value)| {
            let value = value.decode().ok()?;
            let mut replacement = if value == self.old {
                self.replace_whole(key)
            } else {
                self.credential.as_ref()?.replace_in(key, &value).transpose()?
            };
            if entry.immutable || entry.frozen {
                replacement = replacement.and(Err(Obstacle::Immutable));
            }
            Some(Holder { entry, key, replacement })
        });
        holders.into_iter().flatten().collect()
    }

    /// One edit for each Secret: the named one, and those of `holders` that can be changed.
    pub fn edits(&self, holders: &[Holder<'a>]) -> Result<Vec<SecretEdit>, EverywhereError> {
        let changes = holders.iter().filter_map(|Holder { entry, key, replacement }| {
            Some((*entry, *key, &replacement.as_ref().ok()?.1))
        });
        let mut by_secret = BTreeMap::new();
        for (entry, key, value) in changes.chain([(self.entry, self.key, self.new)]) {
            by_secret.entry(&entry.secret).or_insert((entry, Vec::new())).1.push((key, value));
        }
        let edits = by_secret.into_values().map(|(entry, values)| {
            set_all(self.stored, entry, &values)
                .map_err(|error| EverywhereError::Refused(entry.secret.clone(), error))
        });
        edits.collect()
    }

    /// A user called `postgres` keeps its name when the password `postgres` is replaced.
    fn replace_whole(&self, key: &SecretKeyName) -> Result<(Form, SecretBytes), Obstacle> {
        if is_word(self.old.expose()) && names_password(key) != names_password(self.key) {
            return Err(Obstacle::MayBeChance);
        }
        Ok((Form::Whole, self.new.clone()))
    }
}

impl CredentialChange {
    fn between(key: &SecretKeyName, old: &SecretBytes, new: &SecretBytes) -> Option<Self> {
        let [old, new] = if is_credential(key, without_newline(old)) {
            [old, new].map(|value| Some(value.share(without_newline(value))))
        } else {
            [old, new]
                .map(|value| <[_; 1]>::try_from(credentials_in(key, value)).ok().map(|[only]| only))
        };
        let (old, new) = old.zip(new)?;
        (old.len() >= SHORTEST_WITHIN_TEXT && old != new).then_some(Self { old, new })
    }

    /// `None` if the old credential is not in `text`, which is the value of `key`.
    fn replace_in(
        &self,
        key: &SecretKeyName,
        text: &SecretBytes,
    ) -> Result<Option<(Form, SecretBytes)>, Obstacle> {
        let (old, new, bytes) = (self.old.expose(), self.new.expose(), text.expose());
        if without_newline(text) == old && (!is_word(old) || names_password(key)) {
            return Ok(Some((Form::Whole, [new, &bytes[old.len()..]].concat().into())));
        }
        if !may_hold(bytes, old) {
            return Ok(None);
        }
        let fields =
            passwords_in(text).into_iter().filter(|field| without_newline(&field.password) == old);
        let mut places = BTreeMap::from_iter(
            fields.map(|field| (field.span.start, (field.span, field.encoding))),
        );
        let mut has_namesake = false;
        for span in memmem::find_iter(bytes, old).map(|start| start..start + old.len()) {
            let last_before_end = places.range(..span.end).next_back();
            if last_before_end.is_some_and(|(_, (field, _))| field.end > span.start) {
                continue;
            } else if is_word(old) {
                has_namesake = true;
            } else if !stands_alone(bytes, &span) {
                return Err(Obstacle::MayBeChance);
            } else {
                places.insert(span.start, (span.clone(), Encoding::after(&bytes[..span.start])));
            }
        }
        let Some(form) = places.values().map(|(_, encoding)| Form::of(encoding)).max() else {
            return if has_namesake { Err(Obstacle::MayBeChance) } else { Ok(None) };
        };

        let (mut parts, mut end) = (Vec::new(), 0);
        for (span, encoding) in places.into_values() {
            parts.push(text.share(&bytes[end..span.start]));
            parts.push(encoding.encode(new).ok_or(Obstacle::Quoting)?);
            end = span.end;
        }
        let parts = Vec::from_iter(parts.iter().map(SecretBytes::expose).chain([&bytes[end..]]));
        Ok(Some((form, parts.concat().into())))
    }
}

impl Form {
    fn of(encoding: &Encoding) -> Self {
        match encoding {
            Encoding::Url => Self::InUrl,
            Encoding::DockerAuth { .. } => Self::InDockerConfig,
            Encoding::Json | Encoding::Unknown => Self::InText,
        }
    }
}

/// The newline that `echo` leaves is not part of a password where other text has it.
fn without_newline(value: &SecretBytes) -> &[u8] {
    let bytes = value.expose();
    bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes)
}

/// Whether `span` is not the middle, the start or the end of a longer value.
fn stands_alone(text: &[u8], span: &Range<usize>) -> bool {
    let is_among = |byte: Option<&u8>, delimiters: &[u8]| {
        byte.is_none_or(|byte| byte.is_ascii_whitespace() || delimiters.contains(byte))
    };
    is_among(text[..span.start].last(), b"\"'=:,;/>([")
        && is_among(text.get(span.end), b"\"'@&,;/?<)]}\\")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Base64Value, Module};
    use crate::repo::examples::*;

    /// What becomes of `text` under `other_key`, when `key` goes from `old` to `new`.
    fn outcome([key, old, new]: [&str; 3], other_key: &str, text: &str) -> String {
        let mut other = stored(entry_of("app/other", ""), "");
        other.values =
            Some([(other_key.parse().unwrap(), Base64Value::encode(text.as_bytes()))].into());
        let env = environment(&[stored(entry(""), &format!("{key}={old}")), other], Module::Sadopt);
        let (entry, key, new) = (entry(""), key.parse().unwrap(), new.to_owned().into());
        let holders = Rotation::new(&env, &entry, &key, &new).unwrap().holders();
        match holders.first().map(|holder| &holder.replacement) {
            Some(Ok((_, value))) => String::from_utf8_lossy(value.expose()).into(),
            Some(Err(obstacle)) => format!("{obstacle:?}"),
            None => "not found".to_owned(),
        }
    }

    #[test]
    fn the_new_value_is_encoded_as_its_place_needs() {
        for (text, expected) in [
            ("Old/p@ss1\n", "n\"w @/\n"),
            ("pg://u:Old%2fp%40ss1@a:1,b:2/db?x=%7e", "pg://u:n%22w%20%40%2F@a:1,b:2/db?x=%7e"),
            ("pg://u:Old/p@ss1@a/db", "pg://u:n%22w%20%40%2F@a/db"),
            (
                "jdbc:pg://a/db?user=u&password=Old%2Fp%40ss1&x",
                "jdbc:pg://a/db?user=u&password=n%22w%20%40%2F&x",
            ),
            (
                r#"{ "password": "Old\/p@ss1", "auth": "dTpPbGQvcEBzczE=" }"#,
                r#"{ "password": "n\"w @/", "auth": "dTpuIncgQC8=" }"#,
            ),
            ("password: Old/p@ss1", "Quoting"),
            ("sqlserver://a;password=Old/p@ss1;x", "Quoting"),
        ] {
            assert_eq!(outcome(["password", "Old/p@ss1", "n\"w @/"], "k", text), expected);
        }
    }

    #[test]
    fn what_is_equal_by_chance_stays() {
        let (password, word) =
            (["password", "Secret123", "New"], ["password", "checklists", "New"]);
        for (change, key, text, expected) in [
            (
                password,
                "pgpass",
                "a:1:db:u:Secret123\nb:1:db:u:Secret123",
                "a:1:db:u:New\nb:1:db:u:New",
            ),
            (password, "password", "Secret1234", "MayBeChance"),
            (password, "script", "pass=Secret123; mysql -pSecret123", "MayBeChance"),
            (word, "username", "checklists", "MayBeChance"),
            (word, "DB_PASS", "checklists", "New"),
            (
                word,
                "url",
                "pg://checklists:checklists@a/checklists",
                "pg://checklists:New@a/checklists",
            ),
            (["port", "6432", "5432"], "DB_PORT", "6432", "5432"),
            (["port", "6432", "5432"], "url", "pg://a:6432/db", "not found"),
            (["password", "postgres", "New"], "url", "postgres://u:postgres@a", "not found"),
            (["username", "Account01", "New"], "url", "pg://Account01@a", "not found"),
        ] {
            assert_eq!(outcome(change, key, text), expected, "{text}");
        }
    }

    #[test]
    fn the_password_that_changes_within_a_url_is_followed() {
        let change = ["url", "pg://a:Secret123@db/a", "pg://a:N%40w@db/a"];
        assert_eq!(outcome(change, "password", "Secret123"), "N@w");
        assert_eq!(outcome(change, "url", "pg://b:Secret123@db/b"), "pg://b:N%40w@db/b");
        let host_only = ["url", "pg://a:Secret123@db/a", "pg://a:Secret123@other/a"];
        assert_eq!(outcome(host_only, "password", "Secret123"), "not found");
    }

    #[test]
    fn each_secret_gets_one_edit_and_an_immutable_one_none() {
        let secrets = [
            stored(entry(""), "password=Secret123 url=pg://u:Secret123@a"),
            stored(entry_of("app/locked", "immutable: true"), "password=Secret123"),
        ];
        let (env, entry) = (environment(&secrets, Module::Sadopt), entry(""));
        let (key, new) = ("password".parse().unwrap(), "New".to_owned().into());
        let rotation = Rotation::new(&env, &entry, &key, &new).unwrap();
        let holders = rotation.holders();
        assert_eq!(holders[1].replacement, Err(Obstacle::Immutable));
        let edits = Vec::from_iter(
            rotation.edits(&holders).unwrap().into_iter().map(|edit| edit.after.values),
        );
        assert_eq!(edits, [Some(data("password=New url=pg://u:New@a"))]);
    }
}
