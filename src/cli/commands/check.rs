//! `sadopt check`

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use crate::adopt::counted;
use crate::check::{CheckResult, Finding, Resources, Severity, check};
use crate::cli::{
    BAD, Cell, Exit, FAINT, GOOD, Invocation, Markdown, NOTABLE, OutputArgs, Report, Result,
    STRONG, Table, Ui, lock_root, printable,
};
use crate::repo::{self, Access, Root};

/// Find mistakes in the YAML before Terraform does
///
/// Checks the inventory's shape and references, the values file, the import blocks, and that git
/// tracks no values in clear. It needs no cluster and no key, and says what it left out. Exits
/// with 1 if it finds an error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt check
  sadopt check manifests/*.yaml -o json")]
pub struct CheckArgs {
    /// Manifests in the format of the tf-gapi module, beside those that sadopt.yaml lists
    #[arg(value_name = "FILE")]
    manifests: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &CheckArgs) -> Result<Exit> {
    let folder = match Root::find(&cx.folder) {
        Err(repo::Error::NoRoot(_) | repo::Error::SeveralRoots(_))
            if !args.manifests.is_empty() =>
        {
            cx.folder.clone()
        }
        found => found?,
    };
    let root = lock_root(cx, folder, Access::Read)?;
    let manifests: Vec<_> = args.manifests.iter().map(|path| cx.folder.join(path)).collect();
    let (CheckResult { mut findings, left_out }, resources) =
        check(&root, &manifests, &cx.keyring)?;
    for finding in &mut findings {
        finding.file = cx.shown(&root, &finding.file);
    }
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let report =
        Checked { errors, warnings: findings.len() - errors, findings, left_out, resources };
    cx.ui.report(&report, args.output.output)?;
    Ok(Exit::findings_if(errors > 0))
}

#[derive(Serialize)]
struct Checked {
    errors: usize,
    warnings: usize,
    findings: Vec<Finding>,
    left_out: Vec<String>,
    resources: Resources,
}

impl Checked {
    fn verdict(&self) -> String {
        match (self.errors, self.warnings) {
            (0, 0) => "No findings".to_owned(),
            (errors, 0) => counted(errors, "error"),
            (errors, warnings) => {
                format!("{} and {}", counted(errors, "error"), counted(warnings, "warning"))
            }
        }
    }

    fn gaps(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|part| format!("Not checked: {part}."))
    }
}

fn place(finding: &Finding) -> String {
    format!("{}:{}:{}", finding.file.display(), finding.line, finding.column)
}

fn label(severity: Severity) -> (&'static str, anstyle::Style) {
    match severity {
        Severity::Error => ("error", BAD.bold()),
        Severity::Warning => ("warning", NOTABLE.bold()),
    }
}

/// A finding as a compiler shows it.
fn write_finding(out: &mut String, finding: &Finding) -> std::fmt::Result {
    let (label, style) = label(finding.severity);
    let (place, message) = (place(finding), printable(&finding.message));
    writeln!(
        out,
        "{STRONG}{}:{STRONG:#} {style}{label}:{style:#} {message} {FAINT}[{}]{FAINT:#}",
        printable(&place),
        finding.rule
    )?;
    if let Some(source) = &finding.source {
        let before: String = source.chars().take(finding.column - 1).collect();
        let indent = dialoguer::console::measure_text_width(&printable(&before));
        writeln!(out, "{FAINT}{:>6} |{FAINT:#} {}", finding.line, printable(source))?;
        writeln!(out, "{FAINT}{:>6} |{FAINT:#} {:indent$}{style}^{style:#}", "", "")?;
    }
    writeln!(out, "{STRONG}{:>7}{STRONG:#} {}\n", "fix:", printable(&finding.fix))
}

impl Report for Checked {
    fn text(&self, _: &Ui) -> String {
        let mut out = String::new();
        let _ = self.findings.iter().try_for_each(|finding| write_finding(&mut out, finding));
        out.extend(self.gaps().map(|gap| format!("{}\n", printable(&gap))));
        let style = if self.errors == 0 { GOOD } else { BAD };
        format!("{out}{style}{}.{style:#}\n", self.verdict())
    }

    fn markdown(&self) -> Markdown {
        let rows = self.findings.iter().map(|finding| {
            [
                Cell::name(place(finding)),
                Cell::prose(label(finding.severity).0),
                Cell::prose(&finding.message),
                Cell::prose(&finding.fix),
            ]
        });
        let report = Markdown::new(&self.verdict()).paragraphs(self.gaps());
        report.table(&Table::new(["Place", "Severity", "Finding", "Fix"], rows))
    }
}
