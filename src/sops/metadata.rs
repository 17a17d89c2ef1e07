//! The `sops` map of a file.

use std::ops::Range;

use super::keys::MasterKeys;
use super::mac::StoredMac;
use super::{Error, METADATA_KEY, Rule};
use crate::yaml::{Document, Edit, Node, Path, Replacement, Scalar, SpliceOptions, Value};

/// The oldest sops release that is tested against what is written here.
const VERSION: &str = "3.10.0";
const MAC_ONLY_ENCRYPTED: &str = "mac_only_encrypted";

pub(super) struct Metadata {
    pub master_keys: MasterKeys,
    pub rule: Rule,
    pub mac_only_encrypted: bool,
    pub stored_mac: StoredMac,
}

impl Metadata {
    pub fn read(document: &Document) -> Result<Self, Error> {
        let map = node(document).ok_or(Error::NotSops)?;
        let time = map.get("lastmodified").and_then(Node::as_str).map(Scalar::of_plain);
        let Some(Scalar::Time(mut last_modified)) = time else {
            return Err(Error::malformed(
                map,
                "`lastmodified` is missing or not a time in the metadata",
            ));
        };
        if let Some((point, zone)) =
            last_modified.find('.').zip(last_modified.rfind(['Z', '+', '-']))
        {
            last_modified.replace_range(point..zone, "");
        }
        let mac = map.get("mac").and_then(Node::as_str).unwrap_or_default().to_owned();
        Ok(Self {
            master_keys: MasterKeys::read(map)?,
            rule: Rule::read(map)?,
            mac_only_encrypted: reads_mac_only_encrypted(map),
            stored_mac: StoredMac { last_modified, mac },
        })
    }

    /// The `sops` entry of a new file, with its fields sorted as sops sorts them.
    pub fn into_entry(self) -> (String, Value) {
        let mut fields = self.master_keys.to_fields();
        fields.extend([
            ("lastmodified".to_owned(), self.stored_mac.last_modified.into()),
            ("mac".to_owned(), self.stored_mac.mac.into()),
            ("version".to_owned(), VERSION.into()),
            self.rule.to_entry(),
        ]);
        fields
            .extend(self.mac_only_encrypted.then(|| (MAC_ONLY_ENCRYPTED.to_owned(), true.into())));
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        (METADATA_KEY.to_owned(), Value::Map(fields))
    }
}

pub(super) fn reads_mac_only_encrypted(map: Node<'_>) -> bool {
    map.get(MAC_ONLY_ENCRYPTED).and_then(Node::as_bool) == Some(true)
}

pub(super) fn node(document: &Document) -> Option<Node<'_>> {
    document.root()?.get_own(METADATA_KEY).filter(|map| map.is_map())
}

/// Where the metadata of the document `root` is written, with its key.
pub(super) fn span(root: Node<'_>) -> Option<Range<usize>> {
    let (key, value) = root.own_entry(METADATA_KEY)?;
    Some(key.span().start..value.span().end)
}

pub(super) fn field(name: &str) -> Path {
    Path::keys([METADATA_KEY, name])
}

/// The edits that put a new MAC into a file, and the `version` that sops needs if it is missing.
pub(super) fn mac_edits(document: &Document, stored_mac: StoredMac) -> Vec<Edit> {
    let lacks_version = node(document).is_some_and(|map| map.get("version").is_none());
    let mut edits = vec![
        Edit::Set(field("lastmodified"), stored_mac.last_modified.into()),
        Edit::Set(field("mac"), stored_mac.mac.into()),
    ];
    edits.extend(lacks_version.then(|| Edit::Set(field("version"), VERSION.into())));
    edits
}

/// Copies the first document's metadata over that of the later ones, as sops repeats it.
pub(super) fn repeat(text: String) -> Result<String, Error> {
    let document = Document::parse(text)?;
    let mut spans = document.roots().filter_map(span);
    let first = &document.text()[spans.next().ok_or(Error::NotSops)?];
    let replacements: Vec<_> =
        spans.map(|span| Replacement { span, text: first.to_owned() }).collect();
    Ok(document.apply_with(&[], SpliceOptions { replacements, last_key: None })?)
}
