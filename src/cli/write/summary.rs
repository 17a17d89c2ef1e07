//! The summary that a writing command shows before it asks. A dry run shows the same one.

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use crate::cli::{
    BAD, Cell, FAINT, Format, GOOD, Invocation, Markdown, NOTABLE, Report, Result, RollbackSource,
    Table, Target, Ui, WriteArgs, printable,
};
use crate::model::SecretRef;
use crate::repo::{BACKUPS, Root, Transaction};

/// How a line is shown. It decides nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    /// Nothing happens. Shown only on request, unless there is nothing else to show.
    Idle,
    /// Something that the user may have expected does not happen.
    Skips,
    Adds,
    /// Something is overwritten or taken away.
    Replaces,
}

#[derive(Debug, Serialize)]
pub struct SummaryLine {
    action: &'static str,
    subject: String,
    detail: String,
    #[serde(skip)]
    impact: Impact,
}

impl SummaryLine {
    /// `detail` is a sentence, with any names in backticks.
    pub fn new(
        impact: Impact,
        action: &'static str,
        subject: impl ToString,
        detail: impl ToString,
    ) -> Self {
        Self { action, subject: subject.to_string(), detail: detail.to_string(), impact }
    }
}

/// What became of one write to the cluster.
#[derive(Debug, Serialize)]
pub struct RestoreResult {
    pub secret: SecretRef,
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    target: Option<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<RollbackSource>,
    steps: Vec<SummaryLine>,
    files: Vec<PathBuf>,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Vec<RestoreResult>>,
}

impl Summary {
    pub fn new(target: Option<Target>, steps: impl IntoIterator<Item = SummaryLine>) -> Self {
        Self { target, steps: steps.into_iter().collect(), ..Self::default() }
    }

    /// [`Self::commit`], and then says what was written. This is for files that hold no entries or
    /// values: those change only through a `ChangeSet`.
    pub fn finish(
        mut self,
        cx: &Invocation<'_>,
        args: &WriteArgs,
        question: Option<&str>,
        root: &Root,
        transaction: Transaction<'_>,
    ) -> Result<bool> {
        let wrote = self.commit(cx, args, question, root, transaction)?;
        cx.ui.report(&self, args.output)?;
        Ok(wrote)
    }

    /// Shows the summary, asks `question` if there is one, and commits the transaction. `false` if
    /// nothing was written, because this is a dry run or there is nothing to write.
    pub(super) fn commit(
        &mut self,
        cx: &Invocation<'_>,
        args: &WriteArgs,
        question: Option<&str>,
        root: &Root,
        transaction: Transaction<'_>,
    ) -> Result<bool> {
        self.files = transaction.paths().iter().map(|path| cx.shown(root, path)).collect();
        self.dry_run = args.dry_run;
        let writes = !args.dry_run && !transaction.is_empty();
        let question = if writes && !args.yes { question } else { None };
        match args.output {
            Format::Text => cx.ui.styled(&self.steps_text(cx.ui))?,
            _ if question.is_some() => cx.ui.aside(&self.steps_text(cx.ui)),
            _ => {}
        }
        question.map_or(Ok(()), |question| cx.ui.confirm(question))?;
        if writes {
            transaction.commit(root)?;
        }
        Ok(writes)
    }

    fn table(&self, with_idle: bool) -> Table {
        let with_idle = with_idle || self.steps.iter().all(|step| step.impact == Impact::Idle);
        let shown = self.steps.iter().filter(|step| with_idle || step.impact != Impact::Idle);
        let rows = shown.map(|step| {
            let style = match step.impact {
                Impact::Idle | Impact::Skips => FAINT,
                Impact::Adds => GOOD,
                Impact::Replaces => NOTABLE,
            };
            [Cell::styled(step.action, style), Cell::name(&step.subject), Cell::prose(&step.detail)]
        });
        Table::new(["Action", "Subject", "Detail"], rows)
    }

    fn steps_text(&self, ui: &Ui) -> String {
        let lines = self
            .target
            .iter()
            .map(ToString::to_string)
            .chain(self.source.iter().map(ToString::to_string));
        let target = lines.map(|line| format!("{}\n", printable(&line)));
        target.chain([self.table(ui.is_verbose()).to_text(ui.width())]).collect()
    }

    fn cluster_table(&self) -> Table {
        let rows =
            self.cluster.iter().flatten().map(|RestoreResult { secret, error }| match error {
                None => [Cell::name(secret), Cell::styled("restored", GOOD)],
                Some(error) => [Cell::name(secret), Cell::styled(format!("failed: {error}"), BAD)],
            });
        Table::new(["Secret", "In the cluster"], rows)
    }

    fn outcome(&self) -> &'static str {
        match (self.files.is_empty(), self.dry_run) {
            (true, _) => "Nothing to write",
            (false, true) => "Would write",
            (false, false) => "Wrote",
        }
    }
}

impl Report for Summary {
    /// The steps have been shown by now.
    fn text(&self, ui: &Ui) -> String {
        let mut out =
            format!("{}{}\n", self.outcome(), if self.files.is_empty() { "." } else { ":" });
        // A change of keys writes every backup anew.
        let is_backup =
            |file: &&PathBuf| file.parent().is_some_and(|folder| folder.ends_with(BACKUPS));
        let backups = self.files.iter().filter(is_backup).count();
        let counts_backups = backups > 3 && !ui.is_verbose();
        for file in self.files.iter().filter(|file| !(counts_backups && is_backup(file))) {
            let _ = writeln!(out, "  {}", printable(&file.to_string_lossy()));
        }
        if counts_backups {
            let _ = writeln!(out, "  {backups} backups in {BACKUPS}");
        }
        out + &self.cluster_table().to_text(ui.width())
    }

    fn markdown(&self) -> Markdown {
        let files =
            Table::new(["File"], self.files.iter().map(|file| [Cell::name(file.display())]));
        Markdown::new(self.outcome())
            .table(&files)
            .paragraphs(&self.target)
            .paragraphs(&self.source)
            .table(&self.table(false))
            .table(&self.cluster_table())
    }
}
