//! The encrypted copies of the data key in a file's metadata.

use super::{KeyGroups, KeyType, Recipient};
use crate::sops::{Error, metadata};
use crate::yaml::{Edit, Node, Value};

const KEY_GROUPS: &str = "key_groups";
const THRESHOLD: &str = "shamir_threshold";

/// What sops calls a master key: the data key, or one group's share of it, encrypted for one
/// recipient.
#[derive(Clone, PartialEq)]
pub(in crate::sops) struct MasterKey {
    pub recipient: Recipient,
    pub ciphertext: String,
    /// The entry as it is stored, with any fields that mean nothing here.
    entry: Value,
}

impl MasterKey {
    pub fn new(recipient: Recipient, ciphertext: String) -> Self {
        let mut fields = vec![("enc", Value::from(&ciphertext))];
        fields.extend(recipient.fields());
        if recipient.key_type() != KeyType::Age {
            fields.push(("created_at", format!("{:.0}", jiff::Timestamp::now()).into()));
        }
        Self { recipient, ciphertext, entry: Value::map(fields) }
    }
}

/// All wrapped keys. With one group each holds the data key; with more, each holds a share.
#[derive(Clone, PartialEq)]
pub(in crate::sops) struct MasterKeys {
    pub groups: Vec<Vec<MasterKey>>,
    pub threshold: usize,
}

impl MasterKeys {
    pub fn read(map: Node<'_>) -> Result<Self, Error> {
        let top = read_group(map)?;
        let groups = match map.get(KEY_GROUPS) {
            Some(groups) if top.is_empty() => {
                groups.items().map(read_group).collect::<Result<Vec<_>, _>>()?
            }
            _ => vec![top],
        };
        if groups.iter().all(Vec::is_empty) {
            return Err(Error::malformed(map, "there is no recipient in the metadata"));
        }
        Ok(Self { threshold: KeyGroups::read_threshold(map, groups.len())?, groups })
    }

    pub fn key_groups(&self) -> KeyGroups {
        let recipients =
            |group: &Vec<MasterKey>| group.iter().map(|key| key.recipient.clone()).collect();
        KeyGroups {
            groups: self.groups.iter().map(recipients).collect(),
            threshold: self.threshold,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &MasterKey> {
        self.groups.iter().flatten()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.keys().any(|key| other.keys().any(|same| same.ciphertext == key.ciphertext))
    }

    pub fn to_fields(&self) -> Vec<(String, Value)> {
        match &self.groups[..] {
            [group] => group_fields(group),
            groups => vec![
                (
                    KEY_GROUPS.to_owned(),
                    Value::List(
                        groups.iter().map(|group| Value::Map(group_fields(group))).collect(),
                    ),
                ),
                (THRESHOLD.to_owned(), Value::Int(self.threshold as i64)),
            ],
        }
    }

    /// The edits that make the metadata in `map` hold these keys and no others.
    pub fn edits_to(&self, map: Node<'_>) -> Result<Vec<Edit>, Error> {
        let is_key_field =
            |name: &str| name == KEY_GROUPS || KeyType::ALL.iter().any(|kind| kind.field() == name);
        let groups = map.get(KEY_GROUPS).into_iter().flat_map(Node::items);
        for (key, value) in groups.chain([map]).flat_map(Node::entries) {
            if let Some(name) =
                key.text().filter(|name| !is_key_field(name) && value.items().next().is_some())
            {
                return Err(Error::UnknownKeyType { field: name.escape_debug().to_string() });
            }
        }
        let wanted = self.to_fields();
        let mut edits = Vec::new();
        for (key, value) in map.entries() {
            let name = key.text().unwrap_or_default();
            let is_in_use =
                name == THRESHOLD || is_key_field(name) && value.items().next().is_some();
            if is_in_use && wanted.iter().all(|(field, _)| field != name) {
                edits.push(Edit::Remove(metadata::field(name)));
            }
        }
        for (name, value) in wanted {
            let path = metadata::field(&name);
            match (map.get(&name).map(Value::from), value) {
                (Some(Value::List(old)), Value::List(new)) if new.starts_with(&old) => {
                    edits.extend(
                        new.into_iter()
                            .skip(old.len())
                            .map(|entry| Edit::Append(path.clone(), entry)),
                    );
                }
                (_, value) => edits.push(Edit::Set(path, value)),
            }
        }
        Ok(edits)
    }
}

fn read_group(map: Node<'_>) -> Result<Vec<MasterKey>, Error> {
    let mut group = Vec::new();
    for key_type in KeyType::ALL {
        for entry in map.get(key_type.field()).into_iter().flat_map(Node::items) {
            let Some((recipient, ciphertext)) =
                key_type.read(entry).zip(entry.get("enc").and_then(Node::as_str))
            else {
                return Err(Error::malformed(
                    entry,
                    format!("an incomplete `{}` key", key_type.field()),
                ));
            };
            group.push(MasterKey {
                recipient,
                ciphertext: ciphertext.to_owned(),
                entry: entry.into(),
            });
        }
    }
    Ok(group)
}

fn group_fields(group: &[MasterKey]) -> Vec<(String, Value)> {
    let field = |key_type: KeyType| {
        let keys = group.iter().filter(|key| key.recipient.key_type() == key_type);
        let entries: Vec<_> = keys.map(|key| key.entry.clone()).collect();
        (!entries.is_empty()).then(|| (key_type.field().to_owned(), Value::List(entries)))
    };
    KeyType::ALL.into_iter().filter_map(field).collect()
}
