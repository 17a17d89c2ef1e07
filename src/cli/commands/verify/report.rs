//! What `verify` found, for people and for programs.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::adopt::{Hazard, Verdict, Writes, counted, joined};
use crate::cli::{BAD, Cell, GOOD, Markdown, PLAIN, Report, Table, Ui, shell_command};
use crate::model::{EnvName, SecretRef};
use crate::terraform::{Action, ResourceChange};

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    hazard: Hazard,
    message: String,
    fix: String,
    allowed: bool,
}

#[derive(Serialize)]
struct SecretRow {
    secret: Option<SecretRef>,
    address: String,
    action: &'static str,
    writes: Writes,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct OtherRow {
    address: String,
    action: &'static str,
}

#[derive(Serialize)]
pub struct Verification {
    environment: EnvName,
    pub safe: bool,
    secrets: Vec<SecretRow>,
    unchanged_secrets: usize,
    other_counts: BTreeMap<&'static str, usize>,
    others: Vec<OtherRow>,
}

impl SecretRow {
    fn new(Verdict { change, secret, writes, hazards }: Verdict<'_>, allowed: &[&str]) -> Self {
        let address = change.address.clone();
        let name = secret.map_or_else(|| shell_command([&*address]), ToString::to_string);
        let findings = hazards.into_iter().map(|hazard| Finding {
            message: hazard.to_string(),
            fix: hazard.fix(&name),
            allowed: hazard.can_be_allowed() && allowed.contains(&&*address),
            hazard,
        });
        Self {
            secret: secret.cloned(),
            findings: findings.collect(),
            action: change.verb(),
            address,
            writes,
        }
    }

    fn is_safe(&self) -> bool {
        self.findings.iter().all(|finding| finding.allowed)
    }

    fn cells(&self) -> Vec<[Cell; 4]> {
        let name = || {
            Cell::name(
                self.secret.as_ref().map_or_else(|| self.address.clone(), ToString::to_string),
            )
        };
        let row = |verdict, style, detail| {
            [Cell::styled(verdict, style), name(), Cell::prose(self.action), Cell::prose(detail)]
        };
        let findings =
            self.findings.iter().map(|Finding { message, fix, allowed, .. }| match allowed {
                true => row("allowed", PLAIN, message.clone()),
                false => row("STOP", BAD, format!("{message}. Fix: {fix}")),
            });
        let writes = Some(self.writes.describe()).filter(|writes| !writes.is_empty());
        let passes = self
            .findings
            .is_empty()
            .then(|| row("ok", GOOD, writes.unwrap_or("writes nothing to it".to_owned())));
        findings.chain(passes).collect()
    }
}

impl Verification {
    pub fn new(
        environment: EnvName,
        mut verdicts: Vec<Verdict<'_>>,
        allowed: &[&str],
        others: &[ResourceChange],
    ) -> Self {
        let total = verdicts.len();
        verdicts.retain(|verdict| {
            let ResourceChange { action, importing, previous_address, .. } = verdict.change;
            *action != Action::None
                || *importing
                || previous_address.is_some()
                || !verdict.hazards.is_empty()
        });
        let mut secrets: Vec<_> =
            verdicts.into_iter().map(|verdict| SecretRow::new(verdict, allowed)).collect();
        // What matters most comes first, where a size limit cannot cut it.
        secrets.sort_by_key(|row| {
            (row.is_safe(), row.findings.is_empty(), row.writes == Writes::default())
        });
        Self {
            environment,
            safe: secrets.iter().all(SecretRow::is_safe),
            unchanged_secrets: total - secrets.len(),
            secrets,
            other_counts: ResourceChange::tally(others),
            others: (others.iter())
                .map(|other| OtherRow { address: other.address.clone(), action: other.verb() })
                .collect(),
        }
    }

    fn verdict(&self) -> String {
        let env = &self.environment;
        match self.secrets.iter().filter(|row| !row.is_safe()).count() {
            0 => format!("Safe to apply to `{env}`"),
            harmed => format!(
                "Do not apply to `{env}`: the plan would harm {}",
                counted(harmed, "Secret")
            ),
        }
    }

    fn summary(&self) -> String {
        let written = self.secrets.iter().filter(|row| row.writes != Writes::default()).count();
        let others =
            joined(self.other_counts.iter().map(|(verb, count)| format!("{count} to {verb}")));
        format!(
            "Secrets: {} in the plan, {written} written to, {} untouched. Other resources: {}.",
            self.secrets.len(),
            self.unchanged_secrets,
            if others.is_empty() { "no changes" } else { &others }
        )
    }

    fn table(&self) -> Table {
        Table::new(
            ["Verdict", "Secret", "Action", "Detail"],
            self.secrets.iter().flat_map(SecretRow::cells),
        )
    }

    fn others(&self) -> Table {
        Table::new(
            ["Action", "Address"],
            self.others.iter().map(|other| [Cell::prose(other.action), Cell::name(&other.address)]),
        )
    }
}

impl Report for Verification {
    fn text(&self, ui: &Ui) -> String {
        let style = if self.safe { GOOD } else { BAD }.bold();
        let others =
            if ui.is_verbose() { self.others().to_text(ui.width()) } else { String::new() };
        format!(
            "{}{others}{}\n{style}{}.{style:#}\n",
            self.table().to_text(ui.width()),
            self.summary(),
            self.verdict()
        )
    }

    fn markdown(&self) -> Markdown {
        let folded = counted(self.others.len(), "other resource");
        Markdown::new(&self.verdict())
            .table(&self.table())
            .paragraph(&self.summary())
            .folded(&folded, &self.others())
    }
}
