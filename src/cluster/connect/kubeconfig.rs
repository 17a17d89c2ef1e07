//! Finds, reads and merges kubeconfig files.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, fs, io};

use kube::config::{AuthInfo, Cluster, Context};
use miette::Diagnostic;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::options::DuplicateKeyPolicy;
use zeroize::Zeroizing;

use super::ConnectError;
use crate::text;
use crate::text::{EncodingError, read_limited};

/// The contexts that kubectl would see. The current one is not even read.
#[derive(Default)]
pub struct Kubeconfig {
    paths: Vec<PathBuf>,
    contexts: Entries,
    clusters: Entries,
    users: Entries,
}

/// Entries by name, each with the folder of its file. They are typed only when used, so that
/// a broken one does not block the others.
type Entries = BTreeMap<String, (Value, PathBuf)>;

/// What one context says about reaching its cluster.
pub(in crate::cluster) struct ContextConfig {
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
}

/// A kubeconfig that cannot be read. Its text, which holds credentials, is never quoted.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum KubeconfigError {
    #[error("there is no kubeconfig at {}", list(.0))]
    #[diagnostic(help("name one with --kubeconfig or KUBECONFIG"))]
    NotFound(Vec<PathBuf>),
    #[error("KUBECONFIG holds a kubeconfig's text, and must hold the path of a file")]
    NotAPath,
    #[error("the kubeconfig {} is a pipe, which another program cannot read after sadopt", .0.display())]
    #[diagnostic(help("save it in a file that only you can read"))]
    Pipe(PathBuf),
    #[error("cannot read the kubeconfig {}", path.display())]
    #[diagnostic(forward(source))]
    Unreadable { path: PathBuf, source: FileProblem },
}

#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum FileProblem {
    #[error(transparent)]
    Io(#[from] Arc<io::Error>),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Encoding(#[from] EncodingError),
    #[error("{0}")]
    Malformed(String),
    #[error("the name of a {0} is not a string")]
    #[diagnostic(help("quote it"))]
    NameNotString(&'static str),
    #[error("it defines the {kind} {name:?} twice")]
    #[diagnostic(help("remove one"))]
    Repeated { kind: &'static str, name: String },
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(" or ")
}

impl Kubeconfig {
    /// Reads `explicit`, else the files in `KUBECONFIG` that exist, else `~/.kube/config`.
    pub fn load(explicit: Option<&Path>) -> Result<Self, KubeconfigError> {
        Self::merge(candidates(explicit)?)
    }

    /// The files that [`Self::load`] reads, as absolute paths, for another program to read too.
    pub(crate) fn shared_paths(explicit: Option<&Path>) -> Result<Vec<PathBuf>, KubeconfigError> {
        let candidates = candidates(explicit)?;
        let is_pipe =
            |path: &&PathBuf| fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo());
        match candidates.iter().find(is_pipe) {
            Some(pipe) => Err(KubeconfigError::Pipe(pipe.clone())),
            None => Ok(Self::merge(candidates)?.paths),
        }
    }

    /// The names of all contexts, sorted.
    pub(crate) fn context_names(&self) -> Vec<&str> {
        self.contexts.keys().map(String::as_str).collect()
    }

    fn merge(candidates: Vec<PathBuf>) -> Result<Self, KubeconfigError> {
        let mut merged = Self::default();
        for path in &candidates {
            let outcome = match fs::File::open(path).and_then(read_limited) {
                Ok(bytes) => merged.add(path, &Zeroizing::new(bytes)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => Err(Arc::new(error).into()),
            };
            outcome.map_err(|source| KubeconfigError::Unreadable { path: path.clone(), source })?;
        }
        if merged.paths.is_empty() {
            return Err(KubeconfigError::NotFound(candidates));
        }
        Ok(merged)
    }

    fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<(), FileProblem> {
        let path = std::path::absolute(path).map_err(Arc::new)?;
        let mut file = parse(bytes)?;
        if !(file.is_object() || file.is_null()) {
            return Err(FileProblem::Malformed("it is not a YAML mapping".to_owned()));
        }
        drop_unset(&mut file);
        let folder = path.parent().unwrap_or(&path);
        for (kind, merged) in [
            ("context", &mut self.contexts),
            ("cluster", &mut self.clusters),
            ("user", &mut self.users),
        ] {
            for (name, entry) in entries(&file, kind)? {
                merged.entry(name).or_insert((entry, folder.to_owned()));
            }
        }
        self.paths.push(path);
        Ok(())
    }

    /// The settings of `context`, with absolute paths, or `None` if there is no such context.
    pub(in crate::cluster) fn access(
        &self,
        context: &str,
    ) -> Option<Result<ContextConfig, ConnectError>> {
        let (entry, _) = self.contexts.get(context)?;
        Some(self.resolve(entry, context))
    }

    fn resolve(&self, entry: &Value, name: &str) -> Result<ContextConfig, ConnectError> {
        if entry.get("cluster").is_none() {
            return Err(ConnectError::Setting("it names no cluster"));
        }
        let (context, _): (Context, _) = typed(&self.contexts, "context", name)?;
        let (mut cluster, folder): (Cluster, _) =
            typed(&self.clusters, "cluster", &context.cluster)?;
        make_absolute(folder, &mut cluster.certificate_authority);

        let mut user = AuthInfo::default();
        if let Some(name) = &context.user {
            let folder;
            (user, folder) = typed(&self.users, "user", name)?;
            make_absolute(folder, &mut user.client_certificate);
            make_absolute(folder, &mut user.client_key);
            make_absolute(folder, &mut user.token_file);
            // A bare name is looked up on PATH.
            if let Some(exec) = &mut user.exec
                && exec.command.as_ref().is_some_and(|command| command.contains('/'))
            {
                make_absolute(folder, &mut exec.command);
            }
        }
        Ok(ContextConfig { cluster, user, namespace: context.namespace })
    }
}

fn candidates(explicit: Option<&Path>) -> Result<Vec<PathBuf>, KubeconfigError> {
    let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    match (explicit, listed) {
        (Some(path), _) => Ok(vec![path.to_owned()]),
        (None, Some(list)) if list.as_encoded_bytes().iter().any(|byte| b"\n{".contains(byte)) => {
            Err(KubeconfigError::NotAPath)
        }
        (None, Some(list)) => Ok(env::split_paths(&list).collect()),
        (None, None) => Ok(vec![env::home_dir().unwrap_or_default().join(".kube/config")]),
    }
}

impl fmt::Debug for Kubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kubeconfig").field(&self.paths).finish()
    }
}

/// Reads YAML as leniently as kubectl: the last of a repeated key wins.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, FileProblem> {
    let text = Zeroizing::new(text::decode(bytes)?);
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    match serde_saphyr::from_multiple_with_options(&text, options) {
        Ok(documents) => Ok(documents.into_iter().next().unwrap_or_default()),
        Err(error) => Err(FileProblem::Malformed(match error.location() {
            Some(at) => format!("the YAML is broken at line {}, column {}", at.line(), at.column()),
            None => "the YAML is broken".to_owned(),
        })),
    }
}

/// To kubectl, a null or empty field is one that is not set.
pub(super) fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null() && member != "");
            members.values_mut().for_each(drop_unset);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

fn entries(file: &Value, kind: &'static str) -> Result<BTreeMap<String, Value>, FileProblem> {
    let items = match &file[format!("{kind}s")] {
        Value::Null => &Vec::new(),
        Value::Array(items) => items,
        _ => return Err(FileProblem::Malformed(format!("{kind}s is not a list"))),
    };
    let mut entries = BTreeMap::new();
    for item in items {
        let name = match &item["name"] {
            Value::Null => continue,
            Value::String(name) => name,
            _ => return Err(FileProblem::NameNotString(kind)),
        };
        let mut entry = item.get(kind).cloned().unwrap_or_else(|| serde_json::json!({}));
        // kube's types require both fields of an extension, and kubectl neither.
        if let Some(Value::Array(extensions)) = entry.get_mut("extensions") {
            extensions.retain(|named| named["name"].is_string() && !named["extension"].is_null());
        }
        if entries.insert(name.clone(), entry).is_some() {
            return Err(FileProblem::Repeated { kind, name: name.clone() });
        }
    }
    Ok(entries)
}

fn typed<'a, T: DeserializeOwned>(
    entries: &'a Entries,
    kind: &'static str,
    name: &str,
) -> Result<(T, &'a Path), ConnectError> {
    let (entry, folder) =
        entries.get(name).ok_or_else(|| ConnectError::Undefined { kind, name: name.to_owned() })?;
    let entry = T::deserialize(entry).map_err(|_| ConnectError::Malformed(kind))?;
    Ok((entry, folder))
}

fn make_absolute(folder: &Path, path: &mut Option<String>) {
    if let Some(path) = path {
        *path = folder.join(&path).to_string_lossy().into_owned();
    }
}

impl ContextConfig {
    /// The service account of the Pod that this runs in.
    pub fn in_cluster() -> Result<Self, ConnectError> {
        let config = kube::Config::incluster().map_err(|error| {
            ConnectError::System(format!("this is not a Pod with a service account ({error})"))
        })?;
        Ok(Self {
            cluster: Cluster {
                server: Some(config.cluster_url.to_string()),
                certificate_authority: config.root_cert_file.map(|path| path.display().to_string()),
                ..Cluster::default()
            },
            user: config.auth_info,
            namespace: Some(config.default_namespace),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(files: &[&str]) -> Result<Kubeconfig, KubeconfigError> {
        let folder = tempfile::tempdir().unwrap();
        let mut paths = vec![PathBuf::new(), folder.path().join("absent")];
        for (index, text) in files.iter().enumerate() {
            paths.push(folder.path().join(index.to_string()));
            fs::write(paths.last().unwrap(), text).unwrap();
        }
        Kubeconfig::merge(paths)
    }

    #[test]
    fn the_first_file_to_define_a_name_wins() {
        let config = merge(&[
            "",
            "current-context: ''\nusers: null\nclusters: [{name: c, cluster: {server: first}}]",
            "clusters: [{name: c, cluster: {server: second}}]\ncontexts: [{name: x, context: {cluster: c}}]",
        ]);
        let access = config.unwrap().access("x").unwrap().unwrap();
        assert_eq!(access.cluster.server.unwrap(), "first");
    }

    #[test]
    fn no_file_at_all_is_an_error() {
        assert!(matches!(merge(&[]), Err(KubeconfigError::NotFound(_))));
    }

    #[test]
    fn a_syntax_error_gives_a_position_and_no_text() {
        let error = crate::full_message(
            &merge(&["users:\n- user:\n    token: hunter2\n   x: [\n"]).unwrap_err(),
        );
        assert!(error.contains("line 4") && !error.contains("hunter2"), "{error}");
    }
}
