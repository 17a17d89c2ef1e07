//! The values file: what can be seen of it with a key, and without one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use crate::check::{FileDiagnostics, START};
use crate::model::{
    ANNOTATIONS_KEY, Base64Value, MAX_DATA_BYTES, SecretData, SecretKeyName, TERRAFORM_KEYS,
};
use crate::repo::{Error, ValuesFile};
use crate::sops;
use crate::sops::{EncryptedFile, KeyGroups, Keyring, MaybeDecrypted, ValueType};
use crate::yaml::{Document, Node, Position};

/// The values file, read as far as it could be.
pub(crate) enum CheckedValues {
    Sound(Box<MaybeDecrypted>),
    Damaged(Box<Document>),
}

pub(crate) struct StoredData {
    pub at: Position,
    pub data: SecretData,
    /// The keys whose values cannot be decrypted. `data` has them as empty.
    pub hidden: BTreeSet<SecretKeyName>,
}

impl CheckedValues {
    /// Opens the file that `read` gives. One that is damaged is read again, for a more lenient look.
    pub fn read<'a>(
        diagnostics: &FileDiagnostics,
        read: impl Fn() -> Result<Option<ValuesFile<'a>>, Error>,
        keyring: &Keyring,
    ) -> Result<Option<Self>, Error> {
        let damage = match read()?.map_or(Ok(None), |file| file.decrypt_if_possible(keyring)) {
            Ok(Some(MaybeDecrypted::Locked(file))) => match file.clear_values() {
                Ok(clear) => {
                    clear.into_iter().for_each(|at| report_clear(diagnostics, at));
                    return Ok(Some(Self::Sound(MaybeDecrypted::Locked(file).into())));
                }
                Err(damage) => damage,
            },
            Ok(file) => return Ok(file.map(|file| Self::Sound(file.into()))),
            Err(Error::Sops { source, .. }) => *source,
            Err(error) => return Err(error),
        };
        let text = read()?.and_then(ValuesFile::into_text);
        Ok(text
            .and_then(|text| diagnose(diagnostics, text, damage))
            .map(|document| Self::Damaged(document.into())))
    }

    /// Whether only the lack of a key hides the values.
    pub fn is_locked(&self) -> bool {
        matches!(self, Self::Sound(reading) if matches!(**reading, MaybeDecrypted::Locked(_)))
    }

    /// Holds the file's recipients against those of its rule in `.sops.yaml`.
    pub fn check_recipients(&self, diagnostics: &FileDiagnostics, configured: &KeyGroups) {
        let Self::Sound(file) = self else { return };
        let in_file = file.encrypted().key_groups();
        let fix = "`sadopt keys remove` shuts it out, and `sadopt keys add` lets it in";
        for recipient in configured.missing_from(&in_file) {
            let message = format!(
                "`{recipient}` is only in .sops.yaml, and `sops updatekeys` would let it in"
            );
            diagnostics.report_at(START, "recipient", message, fix);
        }
        for recipient in in_file.missing_from(configured) {
            let message =
                format!("`{recipient}` is not in .sops.yaml, and can still read the values");
            diagnostics.report_at(START, "recipient", message, fix);
        }
    }

    pub fn document(&self) -> &Document {
        match self {
            Self::Sound(reading) => reading.encrypted().document(),
            Self::Damaged(document) => document,
        }
    }

    fn plaintext(&self, node: Node<'_>) -> Option<Base64Value> {
        let Self::Sound(reading) = self else { return None };
        let MaybeDecrypted::Open(file) = &**reading else { return None };
        file.plaintext(node).map(|plain| Base64Value::from_text(plain.bytes))
    }

    /// Checks the values below `secrets`, and returns them by resource key.
    pub fn check<'a>(
        &self,
        diagnostics: &FileDiagnostics,
        secrets: Node<'a>,
    ) -> BTreeMap<&'a str, StoredData> {
        let mut stored = BTreeMap::new();
        for (name, values) in secrets.entries().filter(|(_, values)| !values.is_null()) {
            let resource_key = name.text().unwrap_or_default();
            if !values.is_map() {
                diagnostics.report(
                    values,
                    "type",
                    format!("the values of `{resource_key}` must be a map"),
                    "store them with `sadopt set`",
                );
            }
            let (mut data, mut hidden, mut size) = (SecretData::new(), BTreeSet::new(), 0);
            for (key, node) in values.entries().filter(|(_, node)| !node.is_null()) {
                let text = key.text().unwrap_or_default();
                let (value, bytes) = self.check_value(
                    diagnostics,
                    node,
                    format_args!("`{text}` of `{resource_key}`"),
                );
                size += bytes;
                match text.parse::<SecretKeyName>() {
                    Ok(key) => {
                        hidden.extend(value.is_none().then(|| key.clone()));
                        data.insert(key, value.unwrap_or_default());
                    }
                    // The key is not repeated: it may be a value pasted in the wrong place.
                    Err(rule) => diagnostics.report(
                        key,
                        "name",
                        format!("`{resource_key}` has a key that Kubernetes refuses"),
                        rule,
                    ),
                }
            }
            if size > MAX_DATA_BYTES && resource_key != ANNOTATIONS_KEY {
                let message = format!("the values of `{resource_key}` come to over 1 MiB");
                diagnostics.report(
                    name,
                    "too-large",
                    message,
                    "Kubernetes refuses that; split the Secret",
                );
            }
            if ![ANNOTATIONS_KEY, TERRAFORM_KEYS].contains(&resource_key) {
                stored.insert(resource_key, StoredData { at: name.position(), data, hidden });
            }
        }
        stored
    }

    /// The value, where there is a key, and the least that it can come to in bytes.
    fn check_value(
        &self,
        diagnostics: &FileDiagnostics,
        node: Node<'_>,
        what: impl Display,
    ) -> (Option<Base64Value>, usize) {
        const FIX: &str = "store it again with `sadopt set`, which does the base64";
        let (kind, length) = match node.text().map(|text| (text, sops::type_and_length(text))) {
            Some((_, Some(type_and_length))) => type_and_length,
            Some(("", None)) => (ValueType::Str, 0),
            Some((text, None)) => {
                report_clear(diagnostics, node.position());
                (ValueType::Str, text.len())
            }
            None => (ValueType::Bytes, 0),
        };
        // sops leaves an empty value unencrypted.
        let value = if node.text() == Some("") {
            Some(Base64Value::default())
        } else {
            self.plaintext(node)
        };
        let problem = match &value {
            _ if kind != ValueType::Str => Some("is not a string"),
            Some(value) if value.is_canonical() => None,
            Some(value) if value.decode().is_err() => Some("is not base64 with padding"),
            Some(value) if value.text().expose().iter().any(u8::is_ascii_whitespace) => {
                Some("is base64 with line breaks")
            }
            None if length % 4 != 0 => Some("is not one line of base64 with padding"),
            _ => None,
        };
        problem.into_iter().for_each(|problem| {
            diagnostics.report(node, "base64", format!("{what} {problem}"), FIX)
        });
        let size =
            value.as_ref().map_or((length / 4 * 3).saturating_sub(2), Base64Value::decoded_len);
        (value, size)
    }
}

/// Reports the `error` that kept `text` from being read, and parses what is there.
fn diagnose(diagnostics: &FileDiagnostics, text: String, error: sops::Error) -> Option<Document> {
    match error {
        // Parsing it again reports each of these.
        sops::Error::Yaml(_) => {}
        sops::Error::NotSops => diagnostics.report_at(
            START,
            "clear-value",
            "the file is not encrypted",
            "run `sops encrypt -i` on it",
        ),
        sops::Error::ConflictMarkers { position } => {
            diagnostics.report_at(position, "syntax", error, REPAIR);
            return None;
        }
        sops::Error::ClearValue { position, .. } => {
            let all = EncryptedFile::parse(text.clone()).and_then(|file| file.clear_values());
            all.unwrap_or(vec![position]).into_iter().for_each(|at| report_clear(diagnostics, at));
        }
        sops::Error::Undecryptable { position } | sops::Error::Malformed { position, .. } => {
            diagnostics.report_at(position, "mac", error, REPAIR);
        }
        _ => {
            let document = diagnostics.parse(text)?;
            let mac = document.root().and_then(|root| root.at(&[sops::METADATA_KEY, "mac"]));
            diagnostics.report_at(mac.map_or(START, Node::position), "mac", error, REPAIR);
            return Some(document);
        }
    }
    diagnostics.parse(text)
}

const REPAIR: &str =
    "after a merge, run `sadopt merge-driver --repair`; otherwise take the file from git history";

fn report_clear(diagnostics: &FileDiagnostics, at: Position) {
    let fix = "treat it as leaked; remove it, and store it with `sadopt set` under a key that the \
         file's rule encrypts";
    diagnostics.report_at(at, "clear-value", "this value is not encrypted", fix);
}
