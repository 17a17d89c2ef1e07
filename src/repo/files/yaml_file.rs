//! A YAML file of the repository, whose errors name the file.

use std::path::Path;

use crate::repo::{Error, RepoFile, Root};
use crate::yaml::{Document, Edit, Node};

pub struct YamlFile {
    pub file: RepoFile,
    pub document: Document,
}

impl YamlFile {
    /// Reads the file at `path`, or takes `fresh` for its text if it does not exist.
    pub fn read(root: &Root, path: &Path, fresh: &str) -> Result<Self, Error> {
        let (file, text) = root.read(path)?;
        Self::parse(file, text.unwrap_or_else(|| fresh.to_owned()))
    }

    pub fn parse(file: RepoFile, text: String) -> Result<Self, Error> {
        let document = Document::parse(text).map_err(Error::yaml(&file.path))?;
        Ok(Self { file, document })
    }

    /// The file's text after `edits`, or `None` if there are none.
    pub fn edited(&self, edits: &[Edit]) -> Result<Option<String>, Error> {
        if edits.is_empty() {
            return Ok(None);
        }
        self.document.apply(edits).map(Some).map_err(Error::yaml(&self.file.path))
    }
}

/// The map below `keys` in the file at `path`, or `None` if it is absent or null.
pub fn map_at<'a>(
    path: &Path,
    document: &'a Document,
    keys: &[impl AsRef<str>],
) -> Result<Option<Node<'a>>, Error> {
    let as_map = |node: Option<Node<'a>>, name: &str| match node.filter(|node| !node.is_null()) {
        Some(node) if !node.is_map() => Err(Error::at(path, node, format!("{name} must be a map"))),
        map => Ok(map),
    };
    let mut map = as_map(document.root(), "the file")?;
    for key in keys.iter().map(AsRef::as_ref) {
        map = as_map(map.and_then(|map| map.get(key)), &format!("`{key}`"))?;
    }
    Ok(map)
}
