//! What a rollback did.

use serde::Serialize;

use crate::cli::Ui;
use crate::cli::markdown::Markdown;
use crate::cli::plan::Plan;
use crate::cli::table::{Cell, Table};
use crate::cli::text::{BAD, GOOD};
use crate::cli::ui::Report;
use crate::cluster::SecretRef;

#[derive(Serialize)]
pub struct Outcome {
    pub secret: SecretRef,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Rollback {
    #[serde(flatten)]
    pub plan: Plan,
    pub cluster: Vec<Outcome>,
}

impl Rollback {
    fn table(&self) -> Table {
        let rows = self.cluster.iter().map(|Outcome { secret, error }| match error {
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
