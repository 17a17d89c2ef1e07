//! Reads some Secrets at every commit that changed the repository's files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use crate::model::{
    Commit, CommittedSecret, CommittedSecrets, CommittedValue, Entry, EnvName, SecretKeyName,
    SecretName,
};
use crate::repo::{
    CONFIG_FILE, Config, Error, Excerpts, FileReader, Git, Inventory, Layout, RepoFile, Repository,
    YamlFile, map_at,
};
use crate::sops::{Keyring, MaybeDecrypted};
use crate::text;
use crate::threads::{concurrently, cores, outcome_of};
use crate::yaml::{Document, Node};

/// Which Secrets to follow through the history.
#[derive(Clone, Copy)]
pub struct LogQuery<'a> {
    pub env: &'a EnvName,
    pub is_wanted: &'a (dyn Fn(&Entry) -> bool + Sync),
    /// Their names, unless a glob or a whole namespace is wanted. With them, most commits need no
    /// parsing.
    pub names: Option<&'a BTreeSet<SecretName>>,
    /// It is told of each commit that has been read.
    pub progress: &'a (dyn Fn() + Sync),
}

/// Each commit, newest first, with the wanted Secrets unless one of its files is broken.
pub type CommitLog = Vec<(Commit, Option<Arc<CommittedSecrets>>)>;

pub fn read_log(
    repository: &Repository,
    query: LogQuery<'_>,
    keyring: &Keyring,
) -> Result<CommitLog, Error> {
    let git = Git::at(repository.root.path());
    git.require_work_tree()?;
    let (commits, ()) = concurrently(
        || commits_of(repository, query.env),
        || repository.unwrap_present_key(query.env, keyring),
    );
    let commits = commits?;
    let read_all = |commits: &[Commit]| {
        let mut reader =
            VersionReader { repository, query, keyring, files: git.file_reader()?, last: None };
        commits.iter().map(|commit| reader.read(&commit.id)).collect::<Result<Vec<_>, Error>>()
    };
    let shares = commits.chunks(commits.len().div_ceil(cores()).max(1));
    let versions = thread::scope(|scope| {
        let readers = Vec::from_iter(shares.map(|share| scope.spawn(|| read_all(share))));
        readers.into_iter().map(outcome_of).collect::<Result<Vec<_>, _>>()
    })?;
    Ok(commits.into_iter().zip(versions.into_iter().flatten()).collect())
}

/// The commits that changed the settings, or the inventory or values file under any of its names.
fn commits_of(repository: &Repository, env: &EnvName) -> Result<Vec<Commit>, Error> {
    let git = Git::at(repository.root.path());
    let (mut paths, mut files) = (BTreeSet::from([PathBuf::from(CONFIG_FILE)]), git.file_reader()?);
    // Before the first commit of the settings, there were none.
    let mut settings = BTreeSet::from([Vec::new()]);
    for commit in git.log(&paths)? {
        settings.insert(files.read(&commit.id, CONFIG_FILE.as_ref())?);
    }
    for layout in settings.iter().map(|settings| layout_of(repository, settings)) {
        for path in [layout.inventory().to_owned(), layout.values(env)] {
            let real = repository.root.path().join(&path).canonicalize().unwrap_or_default();
            paths.extend(real.strip_prefix(repository.root.path()).map(Path::to_owned));
            paths.insert(path);
        }
    }
    Ok(git.log(&paths)?)
}

fn layout_of(repository: &Repository, settings: &[u8]) -> Layout {
    let document = text::decode(settings).ok().and_then(|text| Document::parse(text).ok());
    let config = document.and_then(|document| Config::of(&repository.root, &document).ok());
    config.map_or_else(|| repository.layout().clone(), |config| config.layout)
}

struct VersionReader<'a> {
    repository: &'a Repository,
    query: LogQuery<'a>,
    keyring: &'a Keyring,
    files: FileReader,
    last: Option<Version>,
}

/// The last version that was parsed.
struct Version {
    settings: Vec<u8>,
    layout: Layout,
    secrets: Arc<CommittedSecrets>,
    /// Of the inventory and of the values file.
    excerpts: Option<[Excerpts; 2]>,
}

impl VersionReader<'_> {
    fn read(&mut self, commit: &str) -> Result<Option<Arc<CommittedSecrets>>, Error> {
        (self.query.progress)();
        let settings = self.files.read(commit, CONFIG_FILE.as_ref())?;
        let last = self.last.as_ref().filter(|last| last.settings == settings);
        let layout =
            last.map_or_else(|| layout_of(self.repository, &settings), |last| last.layout.clone());
        let inventory = self.files.read(commit, layout.inventory())?;
        let values = self.files.read(commit, &layout.values(self.query.env))?;
        if let Some(Version { secrets, excerpts: Some([of_inventory, of_values]), .. }) = last
            && of_inventory.are_in(&inventory)
            && of_values.are_in(&values)
        {
            return Ok(Some(secrets.clone()));
        }
        self.last = self.parse(settings, layout, &inventory, &values);
        Ok(self.last.as_ref().map(|version| version.secrets.clone()))
    }

    fn parse(
        &self,
        settings: Vec<u8>,
        layout: Layout,
        inventory: &[u8],
        values: &[u8],
    ) -> Option<Version> {
        let LogQuery { env, is_wanted, names, .. } = self.query;
        let inventory =
            YamlFile::parse(RepoFile::absent(PathBuf::new()), text::decode(inventory).ok()?);
        let inventory = Inventory { yaml: inventory.ok()? };
        let entries = inventory.entries(env).ok()?;
        let values = text::decode(values).ok()?;
        let file = (!values.is_empty())
            .then(|| MaybeDecrypted::new(values, self.keyring))
            .transpose()
            .ok()?;
        let document = file.as_ref().map(|file| file.encrypted().document());
        let section = document
            .and_then(|document| map_at(Path::new(""), document, &layout.values_keys(env)).ok()?);
        let nodes: HashMap<_, _> = section
            .into_iter()
            .flat_map(Node::entries)
            .filter_map(|(key, map)| Some((key.text()?, (key, map))))
            .collect();
        let wrapped_keys =
            Arc::new(file.iter().flat_map(|file| file.encrypted().wrapped_keys()).collect());

        let mut secrets = CommittedSecrets::new();
        for entry in entries.iter().filter(|entry| is_wanted(entry)) {
            let map = nodes.get(entry.key().as_str()).zip(file.as_ref());
            let values =
                map.map(|((_, map), file)| committed_values(file, *map)).unwrap_or_default();
            let secret = CommittedSecret {
                entry: entry.clone(),
                values,
                wrapped_keys: Arc::clone(&wrapped_keys),
            };
            let same = self
                .last
                .as_ref()
                .and_then(|last| last.secrets.get(&entry.secret))
                .filter(|last| ***last == secret);
            secrets.insert(entry.secret.clone(), same.cloned().unwrap_or_else(|| secret.into()));
        }

        let excerpts = names.map(|names| {
            let named =
                Vec::from_iter(entries.iter().filter(|entry| names.contains(&entry.secret.name)));
            let list = inventory
                .yaml
                .document
                .root()
                .and_then(|root| root.at(&["environments", env.as_str(), "secrets"]));
            let items = named.iter().filter_map(|entry| {
                Some(list?.items().nth(entries.index_of(&entry.secret)?)?.span())
            });
            let maps = named.iter().filter_map(|entry| nodes.get(entry.key().as_str()));
            [
                Excerpts::of(
                    inventory.yaml.document.text(),
                    items,
                    names.iter().map(ToString::to_string),
                ),
                Excerpts::of(
                    document.map_or("", Document::text),
                    maps.map(|(key, map)| key.span().start..map.span().end),
                    named.iter().map(|entry| entry.key().to_string()),
                ),
            ]
        });
        Some(Version { settings, layout, secrets: secrets.into(), excerpts })
    }
}

fn committed_values(
    file: &MaybeDecrypted,
    map: Node<'_>,
) -> BTreeMap<SecretKeyName, CommittedValue> {
    let values = map.entries().filter_map(|(key, node)| {
        let plain = match file {
            // A copy, since the value would otherwise keep the whole file in memory.
            MaybeDecrypted::Open(file) => {
                Some(file.plaintext(node)?.bytes.expose().to_vec().into())
            }
            MaybeDecrypted::Locked(_) => None,
        };
        Some((
            key.text()?.parse().ok()?,
            CommittedValue { ciphertext: node.text()?.to_owned(), plain },
        ))
    });
    values.collect()
}
