//! `sadopt backup --list`

use serde::Serialize;

use crate::cli::args::Format;
use crate::cli::markdown::Markdown;
use crate::cli::table::{Cell, Table};
use crate::cli::text::counted;
use crate::cli::ui::Report;
use crate::cli::{Exit, Invocation, Result, Ui};
use crate::repo::{Access, KeptBackup};

pub fn run(cx: &Invocation<'_>, format: Format) -> Result<Exit> {
    let repository = cx.repository(Access::Read)?;
    let mut backups = repository.root.kept_backups()?;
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
    backups: Vec<KeptBackup>,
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
