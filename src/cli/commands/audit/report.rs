//! How an audit is shown.

use std::fmt::Write;

use anstyle::Style;
use serde::Serialize;

use crate::adopt::{Accepted, Finding, Severity, counted, listed};
use crate::cli::{
    BAD, Cell, FAINT, GOOD, Markdown, NOTABLE, Report, STRONG, Table, Target, Ui, printable,
};

/// More places of one finding are shown only with `-v`, and in JSON.
const PLACES_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct AuditReport {
    #[serde(flatten)]
    pub target: Target,
    pub findings: Vec<Finding>,
    pub accepted: Vec<Accepted>,
    pub left_out: Vec<String>,
}

impl AuditReport {
    pub fn needs_attention(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity != Severity::Info)
    }

    fn verdict(&self) -> String {
        let notes =
            self.findings.iter().filter(|finding| finding.severity == Severity::Info).count();
        let mut verdict = match self.findings.len() - notes {
            0 => "No findings".to_owned(),
            count => counted(count, "finding"),
        };
        for (count, label) in [(notes, "for information"), (self.accepted.len(), "accepted")] {
            if count > 0 {
                let _ = write!(verdict, ", {count} {label}");
            }
        }
        verdict
    }

    fn gaps(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|part| format!("Not checked: {part}."))
    }
}

fn label(severity: Severity) -> (&'static str, Style) {
    match severity {
        Severity::Error => ("error", BAD.bold()),
        Severity::Warning => ("warning", NOTABLE.bold()),
        Severity::Info => ("info", STRONG),
    }
}

/// The finding's name in JSON and under `audit.accept`.
fn kind_of(finding: &Finding) -> String {
    let name = serde_json::to_value(finding.kind).unwrap_or_default();
    name.as_str().unwrap_or_default().to_owned()
}

/// The finding under its `label`, its places, and then one line of `advice`.
fn finding_text(ui: &Ui, finding: &Finding, (label, style): (&str, Style), advice: &str) -> String {
    let (message, kind) = (printable(&finding.message), kind_of(finding));
    let shown = if ui.is_verbose() { usize::MAX } else { PLACES_SHOWN };
    let mut places =
        String::from_iter(finding.places.iter().take(shown).map(|place| format!("  {place}\n")));
    if finding.places.len() > shown {
        let _ = writeln!(places, "  and {} more; -v shows them", finding.places.len() - shown);
    }
    format!(
        "{style}{label}:{style:#} {message} {FAINT}[{kind}]{FAINT:#}\n{places}  {}\n\n",
        printable(advice)
    )
}

impl Report for AuditReport {
    fn text(&self, ui: &Ui) -> String {
        let mut out = format!("{}\n\n", printable(&self.target.to_string()));
        for finding in &self.findings {
            out += &finding_text(
                ui,
                finding,
                label(finding.severity),
                &format!("fix: {}", finding.fix),
            );
        }
        for Accepted { finding, reason } in self.accepted.iter().filter(|_| ui.is_verbose()) {
            out += &finding_text(ui, finding, ("accepted", FAINT), &format!("reason: {reason}"));
        }
        out.extend(self.gaps().map(|gap| format!("{}\n", printable(&gap))));
        let style = if self.needs_attention() { BAD } else { GOOD };
        format!("{out}{style}{}.{style:#}\n", self.verdict())
    }

    fn markdown(&self) -> Markdown {
        let findings = self.findings.iter().map(|finding| {
            let Finding { severity, message, places, fix, .. } = finding;
            [label(*severity).0, message, &listed(places), fix].map(Cell::prose)
        });
        let accepted = self.accepted.iter().map(|Accepted { finding, reason }| {
            [&finding.message, &listed(&finding.places), reason].map(Cell::prose)
        });
        Markdown::new(&self.verdict())
            .paragraph(&self.target.to_string())
            .paragraphs(self.gaps())
            .table(&Table::new(["Severity", "Finding", "Where", "Fix"], findings))
            .folded("Accepted", &Table::new(["Finding", "Where", "Reason"], accepted))
    }
}
