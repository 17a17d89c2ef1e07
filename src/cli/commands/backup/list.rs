//! `sadopt backup --list`

use serde::Serialize;

use crate::cli::Exit;
use crate::cli::args::Format;
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::output::markdown::Markdown;
use crate::cli::output::table::{Cell, Table};
use crate::cli::output::text::counted;
use crate::cli::output::ui::{Report, Ui};
use crate::repo::{Access, BackupFile};

pub fn run(cx: &Invocation<'_>, format: Format) -> Result<Exit> {
    let repository = cx.repository(Access::Read)?;
    let mut backups = repository.root.backup_files()?;
    if let Some(env) = cx.global.env()? {
        backups.retain(|backup| backup.environment == env.as_str());
    }
    for backup in &mut backups {
        backup.path = cx.shown(&repository.root, &backup.path);
    }
    cx.ui.report(&Kept { backups }, format)?;
    Ok(Exit::DONE)
}

#[derive(Serialize)]
struct Kept {
    backups: Vec<BackupFile>,
}

impl Kept {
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

impl Report for Kept {
    fn text(&self, ui: &Ui) -> String {
        format!("{}{}.\n", self.table().to_text(ui.width()), self.total())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.total()).table(&self.table())
    }
}
