//! The backup format: a sops file in which every value is encrypted.
//!
//! ```yaml
//! sadopt_backup: {version, command, environment, context, server, cluster}
//! secrets: {namespace/name: the Secret as JSON}
//! repository: {namespace/name: its entry and values before and after the command, as JSON}
//! state: the unit's Terraform state
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use miette::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::model::{
    Base64Value, ClusterId, Entry, EnvName, ResourceKey, Secret, SecretBytes, SecretData,
    SecretEdit, SecretKeyName, SecretRef, Secrets, StoredSecret,
};
use crate::sops::{Content, DecryptedFile};
use crate::threads::map_all;
use crate::yaml::Node;

/// The first key of every backup.
pub(crate) const MARKER: &str = "sadopt_backup";
const FORMAT_VERSION: &str = "1";

/// A sops file that is not a whole backup.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum BackupError {
    /// It has no `sadopt_backup` section.
    #[error("it is a sops file, but not one that `sadopt capture` or `sadopt backup` wrote")]
    OtherFile,
    /// A later release wrote it.
    #[error("it has version {0:?}, and this sadopt reads version {FORMAT_VERSION}; upgrade sadopt")]
    Version(String),
    /// A part cannot be read.
    #[error("line {0} is damaged")]
    Damaged(usize),
}

/// Where and why a backup was made.
#[derive(Clone, Debug)]
pub struct BackupOrigin {
    /// The command that made it.
    pub command: String,
    /// The environment that it worked on.
    pub environment: EnvName,
    /// The kubeconfig context, unless the Secrets came from a dump.
    pub context: Option<String>,
    /// The API server's address.
    pub server: Option<String>,
    /// The cluster, where it could be identified.
    pub cluster: Option<ClusterId>,
}

/// Live Secrets and the repository's side of them, at one moment.
#[derive(Debug)]
pub struct Backup<'a> {
    /// Where and why it was made.
    pub origin: BackupOrigin,
    /// The Secrets as the API server gave them.
    pub secrets: Cow<'a, Secrets>,
    /// What the command found in the repository, and what it left there.
    pub edits: Cow<'a, [SecretEdit]>,
    /// The unit's Terraform state.
    pub state: Option<SecretBytes>,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    before: HoldingRecord<'a>,
    after: HoldingRecord<'a>,
    may_be_in_state: bool,
}

#[derive(Serialize, Deserialize)]
struct HoldingRecord<'a> {
    key: ResourceKey,
    entry: Option<Cow<'a, Entry>>,
    values: Option<ValuesRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ValuesRecord<'a> {
    /// Equal to the data of the Secret in this backup.
    Live,
    Other(BTreeMap<SecretKeyName, Cow<'a, str>>),
}

impl<'a> HoldingRecord<'a> {
    fn new(stored_secret: &'a StoredSecret, live: Option<&SecretData>) -> Self {
        let spelt_out = |data: &'a SecretData| {
            let text = |value: &'a Base64Value| String::from_utf8_lossy(value.text().expose());
            ValuesRecord::Other(
                data.iter().map(|(key, value)| (key.clone(), text(value))).collect(),
            )
        };
        Self {
            key: stored_secret.key.clone(),
            entry: stored_secret.entry.as_ref().map(Cow::Borrowed),
            values: (stored_secret.values.as_ref())
                .map(|data| if Some(data) == live { ValuesRecord::Live } else { spelt_out(data) }),
        }
    }

    fn into_holding(self, live: Option<&SecretData>) -> Option<StoredSecret> {
        let encoded = |(key, text): (_, Cow<'_, str>)| {
            (key, Base64Value::from_text(text.into_owned().into()))
        };
        let values = match self.values {
            None => None,
            Some(ValuesRecord::Live) => Some(live?.clone()),
            Some(ValuesRecord::Other(values)) => Some(values.into_iter().map(encoded).collect()),
        };
        Some(StoredSecret { key: self.key, entry: self.entry.map(Cow::into_owned), values })
    }
}

impl<'a> Backup<'a> {
    /// The backup of a command that reads no cluster.
    pub fn of_repository(origin: BackupOrigin, edits: &'a [SecretEdit]) -> Self {
        Self { origin, secrets: Cow::default(), edits: edits.into(), state: None }
    }

    pub(crate) fn to_content(&self) -> Content {
        let BackupOrigin { command, environment, context, server, cluster } = self.origin.clone();
        let header = [
            ("version", Some(FORMAT_VERSION.to_owned())),
            ("command", Some(command)),
            ("environment", Some(environment.to_string())),
            ("context", context),
            ("server", server),
            ("cluster", cluster.map(|id| id.to_string())),
        ];
        let header = (header.into_iter())
            .filter_map(|(name, text)| Some((name.to_owned(), Content::Text(text?.into()))));
        let secrets = (self.secrets.iter())
            .map(|(reference, secret)| (reference.to_string(), Content::Text(secret.manifest())));
        let edits = map_all(self.edits.iter(), |edit| {
            let live = self.secrets.get(&edit.secret).map(|secret| &secret.data);
            let record = Record {
                before: HoldingRecord::new(&edit.before, live),
                after: HoldingRecord::new(&edit.after, live),
                may_be_in_state: edit.may_be_in_state,
            };
            let json = serde_json::to_vec(&record).expect("a record's keys are all strings");
            (edit.secret.to_string(), Content::Text(json.into()))
        });
        let mut sections = vec![
            (MARKER.to_owned(), Content::Map(header.collect())),
            ("secrets".to_owned(), Content::Map(secrets.collect())),
            ("repository".to_owned(), Content::Map(edits)),
        ];
        sections.extend(self.state.clone().map(|state| ("state".to_owned(), Content::Text(state))));
        Content::Map(sections)
    }

    pub(crate) fn read(file: &DecryptedFile) -> Result<Backup<'static>, BackupError> {
        let root = file.document().root().ok_or(BackupError::OtherFile)?;
        let header = root.get(MARKER).ok_or(BackupError::OtherFile)?;
        let damaged = |node: Node<'_>| BackupError::Damaged(node.position().line);
        let bytes = |node| Some(file.plaintext(node)?.bytes);
        let field = |name| String::from_utf8(bytes(header.get(name)?)?.expose().to_vec()).ok();
        let section = |name| root.get(name).into_iter().flat_map(|map| map.entries());

        let version = field("version").ok_or_else(|| damaged(header))?;
        if version != FORMAT_VERSION {
            return Err(BackupError::Version(version));
        }
        let origin = || {
            Some(BackupOrigin {
                command: field("command")?,
                environment: field("environment")?.parse().ok()?,
                context: field("context"),
                server: field("server"),
                cluster: field("cluster").map(|id| id.parse()).transpose().ok()?,
            })
        };
        let mut secrets = BTreeMap::new();
        for (_, json) in section("secrets") {
            let secret = bytes(json).and_then(|json| Secret::from_json(json).ok());
            let secret = secret.ok_or_else(|| damaged(json))?;
            secrets.insert(secret.reference.clone(), secret);
        }
        let edit = |key: Node<'_>, json| {
            let secret: SecretRef = key.as_str()?.parse().ok()?;
            let record: Record<'_> = serde_json::from_slice(bytes(json)?.expose()).ok()?;
            let live = secrets.get(&secret).map(|secret: &Secret| &secret.data);
            Some(SecretEdit {
                before: record.before.into_holding(live)?,
                after: record.after.into_holding(live)?,
                may_be_in_state: record.may_be_in_state,
                secret,
            })
        };
        let edits =
            section("repository").map(|(key, json)| edit(key, json).ok_or_else(|| damaged(json)));
        Ok(Backup {
            origin: origin().ok_or_else(|| damaged(header))?,
            edits: Cow::Owned(edits.collect::<Result<_, _>>()?),
            secrets: Cow::Owned(secrets),
            state: root.get("state").and_then(bytes),
        })
    }
}
