//! What a rollback did.

use serde::Serialize;

use crate::cli::output::markdown::Markdown;
use crate::cli::output::table::{Cell, Table};
use crate::cli::output::text::{BAD, GOOD};
use crate::cli::output::ui::{Report, Ui};
use crate::cli::write::summary::Summary;
use crate::model::SecretRef;

#[derive(Serialize)]
pub struct RestoreResult {
    pub secret: SecretRef,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Rollback {
    #[serde(flatten)]
    pub plan: Summary,
    pub cluster: Vec<RestoreResult>,
}

impl Rollback {
    fn table(&self) -> Table {
        let rows = self.cluster.iter().map(|RestoreResult { secret, error }| match error {
            None => [Cell::name(secret), Cell::styled("restored", GOOD)],
            Some(error) => [Cell::name(secret), Cell::styled(format!("failed: {error}"), BAD)],
        });
        Table::new(["Secret", "In the cluster"], rows)
    }
}

impl Report for Rollback {
    fn text(&self, ui: &Ui) -> String {
        self.plan.text(ui) + &self.table().to_text(ui.width())
    }

    fn markdown(&self) -> Markdown {
        self.plan.markdown().table(&self.table())
    }
}
