//! A copy of sadopt's module in the repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::files::root::has_terraform_files;
use crate::model::{Module, ModuleForm};
use crate::repo::{DEFAULT_VALUES_PATH, Error, Layout, RepoFile, Root};
use crate::terraform::{MODULE_MAIN_FILE, ModuleCopy, Unit};

/// Where a new copy goes: the second, if a module of the user's is in the first.
const FOLDERS: [&str; 2] = ["modules/k8s-secret", "modules/sadopt-k8s-secret"];

pub struct ModuleFiles {
    /// From the root.
    pub folder: PathBuf,
    files: BTreeMap<&'static str, RepoFile>,
    pub copy: ModuleCopy,
}

impl ModuleFiles {
    /// The copy that `units` run. If they run none, it is the one that they miss, or else a new one.
    pub fn find(root: &Root, layout: &Layout, units: &[&Unit]) -> Result<Self, Error> {
        if layout.values_path() != DEFAULT_VALUES_PATH {
            return Err(Error::Config(
                "sadopt's module reads values from the default `values_path` only".to_owned(),
            ));
        }
        let used = units.iter().filter_map(|unit| unit.module_folder.as_deref());
        let missing = units.iter().flat_map(|unit| &unit.missing_modules).map(PathBuf::as_path);
        let missing = missing.filter(|folder| {
            FOLDERS.iter().any(|usual| Path::new(usual).file_name() == folder.file_name())
        });
        for folder in used.chain(missing).chain(FOLDERS.map(Path::new)) {
            let main = fs::read_to_string(root.path().join(folder).join(MODULE_MAIN_FILE));
            if !has_terraform_files(&root.path().join(folder))
                || main.is_ok_and(|main| Module::is_sadopt_source(&main))
            {
                return Self::read(root, folder);
            }
        }
        Err(Error::Occupied(FOLDERS[1].into()))
    }

    fn read(root: &Root, folder: &Path) -> Result<Self, Error> {
        let (mut files, mut texts) = (BTreeMap::new(), BTreeMap::new());
        for name in ModuleCopy::file_names() {
            let (file, text) = root.read_utf8(&folder.join(name))?;
            files.insert(name, file);
            texts.extend(text.map(|text| (name, text)));
        }
        Ok(Self { folder: folder.to_owned(), files, copy: ModuleCopy(texts) })
    }

    /// The writes that make it whole and current, and able to serve `form`.
    pub fn writes_for(&self, form: ModuleForm) -> Result<Vec<(RepoFile, String)>, Error> {
        let writes = self
            .copy
            .writes_for(form)
            .map_err(|edited| Error::Module(self.folder.clone(), edited))?;
        Ok(writes
            .into_iter()
            .map(|(name, text)| (self.files[name].clone(), text.to_owned()))
            .collect())
    }
}
