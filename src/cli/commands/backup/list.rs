//! `sadopt backup --list`

use std::collections::BTreeSet;

use serde::Serialize;

use crate::adopt::{Selector, counted, listed, selected_in_backup};
use crate::cli::{
    Cell, Exit, Format, Invocation, Markdown, Report, Result, SelectorArgs, Table, Ui, describe,
    open_repository_or_folder,
};
use crate::model::SecretRef;
use crate::repo::{Access, Backup, BackupFile, Root, backup_files};
use crate::sops::EncryptedFile;

pub fn run(cx: &Invocation<'_>, selection: &SelectorArgs, format: Format) -> Result<Exit> {
    let (selector, repository) =
        (selection.selector()?, open_repository_or_folder(cx, Access::Read)?);
    let (root, env) = (&repository.root, cx.global.env()?);
    let mut backups = Vec::new();
    for mut file in backup_files(root)? {
        if env.as_ref().is_some_and(|env| file.environment != env.as_str()) {
            continue;
        }
        let secrets = selected_secrets(cx, root, &file, &selector).unwrap_or_else(|error| {
            cx.ui.warn(format!(
                "cannot tell which Secrets {} has: {}",
                file.path.display(),
                describe(error)
            ));
            BTreeSet::new()
        });
        if !selection.narrows() || !secrets.is_empty() {
            file.path = cx.shown(root, &file.path);
            backups.push(ListedBackup { file, secrets });
        }
    }
    cx.ui.report(&BackupList { backups }, format)?;
    Ok(Exit::DONE)
}

/// Only labels need a key.
fn selected_secrets(
    cx: &Invocation<'_>,
    root: &Root,
    file: &BackupFile,
    selector: &Selector,
) -> Result<BTreeSet<SecretRef>> {
    let encrypted = EncryptedFile::parse(root.read(&file.path)?.1.unwrap_or_default())?;
    let mut secrets = Backup::names(&encrypted);
    secrets.retain(|secret| selector.matches(secret));
    if selector.has_labels() && !secrets.is_empty() {
        let backup =
            Backup::read(&encrypted.decrypt(&cx.keyring)?, |secret| secrets.contains(secret))?;
        secrets = selected_in_backup(&backup.secrets, &backup.edits, selector);
    }
    Ok(secrets)
}

#[derive(Serialize)]
struct ListedBackup {
    #[serde(flatten)]
    file: BackupFile,
    secrets: BTreeSet<SecretRef>,
}

#[derive(Serialize)]
struct BackupList {
    backups: Vec<ListedBackup>,
}

impl BackupList {
    fn table(&self) -> Table {
        let rows = self.backups.iter().map(|ListedBackup { file, secrets }| {
            [
                Cell::prose(file.created.strftime("%Y-%m-%d %H:%M:%S UTC")),
                Cell::name(&file.environment),
                Cell::name(&file.command),
                Cell::name(file.path.display()),
                Cell::prose(listed(secrets)),
            ]
        });
        Table::new(["Created", "Environment", "Command", "File", "Secrets"], rows)
    }

    fn total(&self) -> String {
        format!("{} kept", counted(self.backups.len(), "backup"))
    }
}

impl Report for BackupList {
    fn text(&self, ui: &Ui) -> String {
        format!("{}{}.\n", self.table().to_text(ui.width()), self.total())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.total()).table(&self.table())
    }
}
