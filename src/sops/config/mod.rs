//! `.sops.yaml`: who may read a new file, and what in it is encrypted.

mod edit;
mod names;
mod own_rule;

use std::path::{Component, Path, PathBuf};

pub use self::own_rule::RuleChanges;
use std::{env, fs};

use super::keys::KeyType;
use super::rule::go_regex;
use super::{Error, KeyGroups, Recipient, Rule, metadata};
use crate::text;
use crate::yaml::{Document, Node};

pub const CONFIG_FILE: &str = ".sops.yaml";
const DEFAULT_INDENT: usize = 4;

#[derive(Debug)]
pub struct SopsConfig {
    path: PathBuf,
    document: Document,
}

/// What the configuration says about one file.
#[derive(Clone, Debug)]
pub struct CreationRule {
    pub key_groups: KeyGroups,
    pub rule: Rule,
    /// Whether its MAC leaves out the values that are in clear.
    pub mac_only_encrypted: bool,
    /// The spaces for each level.
    pub indent: usize,
}

impl SopsConfig {
    /// The file that `SOPS_CONFIG` names, or else the nearest one from `start` upward.
    pub(crate) fn locate(start: &Path) -> Option<PathBuf> {
        let named = env::var_os("SOPS_CONFIG").filter(|path| !path.is_empty());
        named.map(|path| absolute(path.as_ref())).or_else(|| {
            absolute(start)
                .ancestors()
                .map(|folder| folder.join(CONFIG_FILE))
                .find(|path| path.exists())
        })
    }

    /// Reads the file that [`Self::locate`] gives.
    pub fn find(start: &Path) -> Result<Self, Error> {
        let path =
            Self::locate(start).ok_or_else(|| Error::NoConfig { start: start.to_owned() })?;
        let bytes = fs::File::open(&path)
            .and_then(text::read_limited)
            .map_err(|error| unusable(&path, error))?;
        Self::parse(text::decode(&bytes).map_err(|error| unusable(&path, error))?, &path)
    }

    /// Parses the configuration at `path`, from whose folder its rules see other files.
    pub fn parse(text: String, path: &Path) -> Result<Self, Error> {
        let document = Document::parse(text).map_err(|error| unusable(path, error))?;
        Ok(Self::new(document, path))
    }

    pub fn new(document: Document, path: &Path) -> Self {
        Self { path: absolute(path), document }
    }

    pub fn text(&self) -> &str {
        self.document.text()
    }

    fn line_break(&self) -> &'static str {
        ["\r\n", "\r"].into_iter().find(|ending| self.text().contains(ending)).unwrap_or("\n")
    }

    /// The first creation rule that matches `file`.
    pub fn rule_for(&self, file: &Path) -> Result<CreationRule, Error> {
        let (_, entry) = self.entry_for(file)?;
        self.read_rule(entry).map_err(|error| unusable(&self.path, error))
    }

    fn entry_for(&self, file: &Path) -> Result<(usize, Node<'_>), Error> {
        let file = absolute(file);
        let seen =
            self.path.parent().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(&file);
        let rules = self.document.root().and_then(|root| root.get("creation_rules"));
        for (index, entry) in rules.into_iter().flat_map(Node::items).enumerate() {
            let pattern = entry.get("path_regex");
            let regex = go_regex::compile(pattern.and_then(Node::as_str).unwrap_or_default())
                .ok_or_else(|| {
                    unusable(
                        &self.path,
                        Error::malformed(
                            pattern.unwrap_or(entry),
                            "path_regex is not a regular expression",
                        ),
                    )
                })?;
            if regex.is_match(&seen.to_string_lossy()) {
                return Ok((index, entry));
            }
        }
        Err(Error::NoCreationRule { config: self.path.clone(), file: seen.to_owned() })
    }

    fn read_rule(&self, entry: Node<'_>) -> Result<CreationRule, Error> {
        let mut groups: Vec<_> =
            key_groups(entry).map(|group| read_group(group, true)).collect::<Result<_, _>>()?;
        if groups.is_empty() {
            groups.push(read_group(entry, false)?);
        }
        if groups.iter().any(Vec::is_empty) {
            return Err(Error::malformed(
                entry,
                "there is no recipient in the rule or in one of its key groups",
            ));
        }
        let indent = match self
            .document
            .root()
            .and_then(|root| root.at(&["stores", "yaml", "indent"]))
        {
            None => DEFAULT_INDENT,
            Some(node) => match node.as_str().unwrap_or("0").parse() {
                Ok(0) => DEFAULT_INDENT,
                Ok(indent @ 2..=9) => indent,
                _ => {
                    return Err(Error::malformed(node, "the indent is not a number from 2 to 9"));
                }
            },
        };
        Ok(CreationRule {
            key_groups: KeyGroups {
                threshold: KeyGroups::read_threshold(entry, groups.len())?,
                groups,
            },
            rule: Rule::read(entry)?,
            mac_only_encrypted: metadata::reads_mac_only_encrypted(entry),
            indent,
        })
    }
}

fn key_groups(entry: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    entry.get("key_groups").into_iter().flat_map(Node::items)
}

/// The recipients of a key group, or those that a rule without groups names itself.
fn read_group(map: Node<'_>, in_group: bool) -> Result<Vec<Recipient>, Error> {
    let mut all = Vec::new();
    if in_group && let Some(merge) = map.get("merge") {
        for merged in merge.items() {
            all.extend(read_group(merged, true)?);
        }
    }
    for key_type in KeyType::ALL {
        let Some(field) = map.get(key_type.config_field(in_group)) else {
            continue;
        };
        for node in field.items().chain((!field.is_list()).then_some(field)) {
            all.extend(read_recipients(node, key_type)?);
        }
    }
    let rule_profile = if in_group { None } else { map.get("aws_profile").and_then(Node::as_str) };
    let mut group = Vec::new();
    for mut recipient in all {
        if let (Recipient::AwsKms { profile, .. }, Some(name)) = (&mut recipient, rule_profile) {
            name.clone_into(profile);
        }
        if !group.contains(&recipient) {
            group.push(recipient);
        }
    }
    Ok(group)
}

/// The recipients in one map, or in one string where commas part them.
fn read_recipients(node: Node<'_>, key_type: KeyType) -> Result<Vec<Recipient>, Error> {
    let texts = node.as_str().unwrap_or_default().split(',').filter(|text| !text.trim().is_empty());
    if texts.clone().any(|text| text.trim().starts_with("AGE-")) {
        return Err(Error::malformed(node, "a private key stands in place of a public one"));
    }
    let recipients = if node.is_map() {
        key_type.read(node).map(|recipient| vec![recipient])
    } else {
        texts.map(|text| key_type.parse(text)).collect()
    };
    recipients
        .ok_or_else(|| Error::malformed(node, format!("an invalid `{}` key", key_type.field())))
}

/// As in sops, `..` takes back the name before it, and links are not followed.
fn absolute(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => _ = cleaned.pop(),
            part => cleaned.push(part),
        }
    }
    cleaned
}

fn unusable(path: &Path, cause: impl Into<Error>) -> Error {
    Error::SopsConfig { path: path.to_owned(), source: Box::new(cause.into()) }
}
