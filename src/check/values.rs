//! The values file: what can be seen of it with a key, and without one.

use std::collections::BTreeMap;

use super::finding::{START, Sheet};
use crate::cluster::{Data, Encoded, MAX_DATA_BYTES};
use crate::sops::{self, EncryptedFile, Keyring, Kind, OpenFile};
use crate::yaml::{Document, Node, Position};

/// The values file, read as far as it could be.
pub(super) enum ValuesFile {
    Open(Box<OpenFile>),
    /// There is no key, or the file is damaged.
    Closed(Box<Document>),
}

/// One Secret's stored values. Without a key, they are all empty.
pub(super) struct Stored {
    pub at: Position,
    pub data: Data,
}

impl ValuesFile {
    /// Reads the file, and notes in `left_out` what the lack of a key hides.
    pub fn read(
        sheet: &Sheet,
        text: String,
        keyring: &Keyring,
        left_out: &mut Vec<String>,
    ) -> Option<Self> {
        let file = EncryptedFile::parse(text.clone()).and_then(|file| {
            let in_clear = file.clear_values()?;
            in_clear.iter().for_each(|at| report_clear(sheet, *at));
            in_clear.is_empty().then(|| file.unlock(keyring)).transpose()
        });
        match file {
            Ok(Some(file)) => return Some(Self::Open(file.into())),
            Ok(None) => {}
            Err(sops::Error::NoKey(_)) => {
                left_out.push(
                    "the MAC and the base64 of the values, since no key decrypts them".to_owned(),
                );
            }
            Err(sops::Error::Yaml(_)) => {}
            Err(sops::Error::NotSops) => sheet.report_at(
                START,
                "clear-value",
                "the file is not encrypted",
                "run `sops encrypt -i` on it",
            ),
            Err(error @ sops::Error::ConflictMarkers { position }) => {
                sheet.report_at(position, "syntax", error, REPAIR);
                return None;
            }
            Err(
                error @ (sops::Error::Undecryptable { position }
                | sops::Error::Malformed { position, .. }),
            ) => {
                sheet.report_at(position, "mac", error, REPAIR);
            }
            Err(error) => {
                let document = sheet.parse(text)?;
                let mac = document.root().and_then(|root| root.at(&[sops::METADATA_KEY, "mac"]));
                sheet.report_at(mac.map_or(START, Node::position), "mac", error, REPAIR);
                return Some(Self::Closed(document.into()));
            }
        }
        sheet.parse(text).map(Box::new).map(Self::Closed)
    }

    pub fn document(&self) -> &Document {
        match self {
            Self::Open(file) => file.document(),
            Self::Closed(document) => document,
        }
    }

    /// Checks the values below `secrets`, and returns them by resource key.
    pub fn check<'a>(&self, sheet: &Sheet, secrets: Node<'a>) -> BTreeMap<&'a str, Stored> {
        let mut stored = BTreeMap::new();
        for (name, values) in secrets.entries().filter(|(_, values)| !values.is_null()) {
            let resource_key = name.text().unwrap_or_default();
            if !values.is_map() {
                sheet.report(
                    values,
                    "type",
                    format!("the values of `{resource_key}` must be a map"),
                    "store them with `sadopt set`",
                );
            }
            let (mut data, mut size) = (Data::new(), 0);
            for (key, node) in values.entries().filter(|(_, node)| !node.is_null()) {
                let text = key.text().unwrap_or_default();
                let (value, bytes) =
                    self.check_value(sheet, node, &format!("`{text}` of `{resource_key}`"));
                size += bytes;
                match text.parse() {
                    Ok(key) => drop(data.insert(key, value)),
                    // The key is not repeated: it may be a value pasted in the wrong place.
                    Err(rule) => sheet.report(
                        key,
                        "name",
                        format!("`{resource_key}` has a key that Kubernetes refuses"),
                        rule,
                    ),
                }
            }
            if size > MAX_DATA_BYTES {
                let message = format!("the values of `{resource_key}` come to over 1 MiB");
                sheet.report(
                    name,
                    "too-large",
                    message,
                    "Kubernetes refuses that; split the Secret",
                );
            }
            stored.insert(resource_key, Stored { at: name.position(), data });
        }
        stored
    }

    /// The value, where there is a key, and the least that it can come to in bytes.
    fn check_value(&self, sheet: &Sheet, node: Node<'_>, what: &str) -> (Encoded, usize) {
        const FIX: &str = "store it again with `sadopt set`, which does the base64";
        let (kind, length) = match node.text().map(|text| (text, sops::outline(text))) {
            Some((_, Some(outline))) => outline,
            Some(("", None)) => (Kind::Str, 0),
            Some((text, None)) => {
                report_clear(sheet, node.position());
                (Kind::Str, text.len())
            }
            None => (Kind::Bytes, 0),
        };
        let value = match self {
            Self::Open(file) => file.plaintext(node).map(|plain| Encoded::from_text(plain.bytes)),
            Self::Closed(_) => None,
        };
        let problem = match &value {
            _ if kind != Kind::Str => Some("is not a string"),
            Some(value) if value.decode().is_err() => Some("is not base64 with padding"),
            Some(value) if value.text().expose().iter().any(u8::is_ascii_whitespace) => {
                Some("is base64 with line breaks")
            }
            None if length % 4 != 0 => Some("is not one line of base64 with padding"),
            _ => None,
        };
        problem
            .into_iter()
            .for_each(|problem| sheet.report(node, "base64", format!("{what} {problem}"), FIX));
        let size = value.as_ref().map_or((length / 4 * 3).saturating_sub(2), Encoded::decoded_len);
        (value.unwrap_or_default(), size)
    }
}

const REPAIR: &str =
    "after a merge, run `sadopt merge-driver --repair`; otherwise take the file from git history";

fn report_clear(sheet: &Sheet, at: Position) {
    let fix = "treat it as leaked; remove it, and store it with `sadopt set` under a key that the file's rule encrypts";
    sheet.report_at(at, "clear-value", "this value is not encrypted", fix);
}
