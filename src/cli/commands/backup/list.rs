//! `sadopt backup --list`

use serde::Serialize;

use crate::adopt::counted;
use crate::cli::{
    Cell, Exit, Format, Invocation, Markdown, Report, Result, Table, Ui, open_repository,
};
use crate::repo::{Access, BackupFile, backup_files};

pub fn run(cx: &Invocation<'_>, format: Format) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let mut backups = backup_files(&repository.root)?;
    if let Some(env) = cx.global.env()? {
        backups.retain(|backup| backup.environment == env.as_str());
    }
    for backup in &mut backups {
        backup.path = cx.shown(&repository.root, &backup.path);
    }
    cx.ui.report(&BackupList { backups }, format)?;
    Ok(Exit::DONE)
}

#[derive(Serialize)]
struct BackupList {
    backups: Vec<BackupFile>,
}

impl BackupList {
    fn table(&self) -> Table {
        let rows = self.backups.iter().map(|backup| {
            let created = backup.created.strftime("%Y-%m-%d %H:%M:%S UTC");
            [
                Cell::prose(created),
                Cell::name(&backup.environment),
                Cell::name(&backup.command),
                Cell::name(backup.path.display()),
            ]
        });
        Table::new(["Created", "Environment", "Command", "File"], rows)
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
