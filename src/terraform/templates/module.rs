//! The files of sadopt's module, and what a copy of it needs in order to be current.

use std::collections::BTreeMap;

use miette::Diagnostic;
use sha2::{Digest, Sha256};

use crate::model::ModuleForm;

/// The file that says whose module it is, and which version.
pub const MODULE_MAIN_FILE: &str = "main.tf";
const VERSION_LINE: &str = "# This is version 2 of it.";

/// The files that both forms share.
const SHARED: [(&str, &str); 6] = [
    (MODULE_MAIN_FILE, include_str!("k8s-secret/main.tf")),
    ("variables.tf", include_str!("k8s-secret/variables.tf")),
    ("inventory.tf", include_str!("k8s-secret/inventory.tf")),
    ("sources.tf", include_str!("k8s-secret/sources.tf")),
    ("data.tf", include_str!("k8s-secret/data.tf")),
    ("problems.tf", include_str!("k8s-secret/problems.tf")),
];

/// The one file in which the forms differ.
const FORM_FILE: &str = "write_only.tf";
const DATA_FORM: &str = include_str!("k8s-secret/write_only.tf");
const WRITE_ONLY_FORM: &str = include_str!("write_only.tf");

/// The SHA-256 of each file of version 1.
const VERSION_1: [(&str, &str); 6] = [
    ("main.tf", "4096a3a4788682b2b8b06f9a6df160a2b6c093ed990c466d6b74870b20de13be"),
    ("variables.tf", "8fb8e93f08da93158ec30a447cc2cd077ab033ba9721f2cf5036af1a6bf90561"),
    ("inventory.tf", "fe2f279fa4ed9908bbafddfd504c2cb0fdb8d62bae93d4829133a16a83d758e9"),
    ("sources.tf", "b93273cba156fce04dae0a9548ca7ab6f5cdcd74b34c04107c370fd9d7cd2350"),
    ("data.tf", "3560c382749bb298b599c4c979d044df92396e22c3ab341f3c01d97a8c0ba83b"),
    ("problems.tf", "82c25146110aaf8a9c3d23882807ce87c873814eddb396de7dd6b393704b0360"),
];

/// Files that would have to be replaced, and that people have edited.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error("the upgrade would undo your edits of {}", .0.join(", "))]
#[diagnostic(help(
    "put those files back as sadopt wrote them, run this again, and then redo the edits; a file of your own beside them is never touched"
))]
pub struct EditedModule(Vec<&'static str>);

/// The text of each file of one copy of the module. It has none that the copy lacks.
pub struct ModuleCopy(pub BTreeMap<&'static str, String>);

impl ModuleCopy {
    pub fn file_names() -> impl Iterator<Item = &'static str> {
        SHARED.into_iter().map(|(name, _)| name).chain([FORM_FILE])
    }

    /// Whether it is of an earlier version.
    pub fn is_outdated(&self) -> bool {
        self.0.get(MODULE_MAIN_FILE).is_some_and(|main| !main.contains(VERSION_LINE))
    }

    /// The files to write. The write-only form serves every environment, so it is never taken back.
    pub fn writes_for(
        &self,
        form: ModuleForm,
    ) -> Result<Vec<(&'static str, &'static str)>, EditedModule> {
        let (mut writes, mut edited) = (Vec::new(), Vec::new());
        let text_of = |name| self.0.get(name).map(|text| text.replace("\r\n", "\n"));
        for (name, current) in SHARED {
            match text_of(name) {
                None => writes.push((name, current)),
                Some(text) if text == current || !self.is_outdated() => {}
                Some(text) if VERSION_1.contains(&(name, &hash(&text))) => {
                    writes.push((name, current))
                }
                Some(_) => edited.push(name),
            }
        }
        match (text_of(FORM_FILE), form) {
            (None, ModuleForm::Sadopt) => writes.push((FORM_FILE, DATA_FORM)),
            (Some(_), ModuleForm::Sadopt) => {}
            (Some(text), ModuleForm::WriteOnly) if text.contains("binary_data_wo") => {}
            (Some(text), ModuleForm::WriteOnly) if text != DATA_FORM => edited.push(FORM_FILE),
            (_, ModuleForm::WriteOnly) => writes.push((FORM_FILE, WRITE_ONLY_FORM)),
        }
        if edited.is_empty() { Ok(writes) } else { Err(EditedModule(edited)) }
    }
}

fn hash(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version_1(edit: impl Fn(&str, String) -> String) -> ModuleCopy {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/module");
        let read = |name| edit(name, std::fs::read_to_string(format!("{folder}/{name}")).unwrap());
        ModuleCopy(VERSION_1.into_iter().map(|(name, _)| (name, read(name))).collect())
    }

    #[test]
    fn an_old_copy_is_replaced_unless_it_was_edited() {
        let with_crlf = version_1(|_, text| text.replace('\n', "\r\n"));
        assert_eq!(with_crlf.writes_for(ModuleForm::Sadopt).unwrap().len(), 7);
        let edited =
            version_1(|name, text| if name == "data.tf" { text + "# ours\n" } else { text });
        assert_eq!(edited.writes_for(ModuleForm::Sadopt), Err(EditedModule(vec!["data.tf"])));
    }

    #[test]
    fn a_current_copy_keeps_its_edits_and_changes_form_in_one_file() {
        let files = SHARED.into_iter().map(|(name, text)| (name, format!("{text}# ours\n")));
        let copy = ModuleCopy(files.chain([(FORM_FILE, DATA_FORM.to_owned())]).collect());
        assert_eq!(copy.writes_for(ModuleForm::Sadopt), Ok(Vec::new()));
        assert_eq!(copy.writes_for(ModuleForm::WriteOnly), Ok(vec![(FORM_FILE, WRITE_ONLY_FORM)]));
    }
}
