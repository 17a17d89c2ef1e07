//! The backup format: a sops file in which every value is encrypted.
//!
//! ```yaml
//! sadopt_backup: {version, created, command, environment, context, server, cluster}
//! secrets: {namespace/name: the Secret as JSON}
//! repository: {namespace/name: its entry and values before and after the command, as JSON}
//! state: the unit's Terraform state
//! terraform_keys: the passphrases and the revision key of that state
//! ```

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use miette::Diagnostic;

use crate::model::{
    ClusterId, EnvName, Secret, SecretBytes, SecretEdit, SecretRef, Secrets, TerraformKeys,
};
use crate::repo::EditRecord;
use crate::sops::{Content, DecryptedFile, EncryptedFile};
use crate::threads::map_all;
use crate::yaml::Node;

/// The first key of every backup.
pub(crate) const MARKER: &str = "sadopt_backup";
const FORMAT_VERSION: &str = "1";

/// A sops file that is not a whole backup.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum BackupError {
    #[error("it is a sops file, but not one that `sadopt capture` or `sadopt backup` wrote")]
    OtherFile,
    #[error("it has version {0:?}, and this sadopt reads version {FORMAT_VERSION}")]
    #[diagnostic(help("upgrade sadopt"))]
    Version(String),
    #[error("line {0} is damaged")]
    Damaged(usize),
}

#[derive(Clone, Debug)]
pub struct BackupOrigin {
    pub created: Timestamp,
    pub command: String,
    pub environment: EnvName,
    /// The kubeconfig context, unless the Secrets came from a dump.
    pub context: Option<String>,
    pub server: Option<String>,
    /// The cluster, where it could be identified.
    pub cluster: Option<ClusterId>,
}

/// Live Secrets and the repository's side of them, at one moment.
#[derive(Debug)]
pub struct Backup<'a> {
    pub origin: BackupOrigin,
    /// The Secrets as the API server gave them.
    pub secrets: Cow<'a, Secrets>,
    /// What the command found in the repository, and what it left there.
    pub edits: Cow<'a, [SecretEdit]>,
    pub state: Option<SecretBytes>,
}

impl Backup<'_> {
    /// `keys` go into every backup, so that a state outlives an uncommitted values file.
    pub(crate) fn to_content(&self, keys: &TerraformKeys) -> Content {
        let BackupOrigin { created, command, environment, context, server, cluster } =
            self.origin.clone();
        let header = [
            ("version", Some(FORMAT_VERSION.to_owned())),
            ("created", Some(created.to_string())),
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
            let json = EditRecord::new(edit, live).to_json();
            (edit.secret.to_string(), Content::Text(json.into()))
        });
        let mut sections = vec![
            (MARKER.to_owned(), Content::Map(header.collect())),
            ("secrets".to_owned(), Content::Map(secrets.collect())),
            ("repository".to_owned(), Content::Map(edits)),
        ];
        sections.extend(self.state.clone().map(|state| ("state".to_owned(), Content::Text(state))));
        if !keys.0.is_empty() {
            let keys = keys
                .0
                .iter()
                .map(|(name, key)| (name.to_string(), Content::Text(key.text().clone())));
            sections.push(("terraform_keys".to_owned(), Content::Map(keys.collect())));
        }
        Content::Map(sections)
    }

    /// The Secrets that a backup has. Their names are not encrypted.
    pub fn names(file: &EncryptedFile) -> BTreeSet<SecretRef> {
        let sections = ["secrets", "repository"].map(|name| file.document().root()?.get(name));
        let entries = sections.into_iter().flatten().flat_map(Node::entries);
        entries.filter_map(|(name, _)| secret_named(name)).collect()
    }

    /// Reads the backup, with only the Secrets that are `wanted`.
    pub fn read(
        file: &DecryptedFile,
        wanted: impl Fn(&SecretRef) -> bool,
    ) -> Result<Backup<'static>, BackupError> {
        let root = file.document().root().ok_or(BackupError::OtherFile)?;
        let header = root.get(MARKER).ok_or(BackupError::OtherFile)?;
        let damaged = |node: Node<'_>| BackupError::Damaged(node.position().line);
        let bytes = |node| Some(file.plaintext(node)?.bytes);
        let field = |name| String::from_utf8(bytes(header.get(name)?)?.expose().to_vec()).ok();
        let section = |name| {
            let entries = root.get(name).into_iter().flat_map(Node::entries);
            entries.filter(|(name, _)| secret_named(*name).is_none_or(|secret| wanted(&secret)))
        };

        let version = field("version").ok_or_else(|| damaged(header))?;
        if version != FORMAT_VERSION {
            return Err(BackupError::Version(version));
        }
        let origin = || {
            let created = field("created").unwrap_or(file.encrypted().last_modified().to_owned());
            Some(BackupOrigin {
                created: created.parse().ok()?,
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
            let secret = secret_named(key)?;
            let record: EditRecord = serde_json::from_slice(bytes(json)?.expose()).ok()?;
            let live = secrets.get(&secret).map(|secret: &Secret| &secret.data);
            record.into_edit(secret, live)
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

fn secret_named(key: Node<'_>) -> Option<SecretRef> {
    key.as_str()?.parse().ok()
}
