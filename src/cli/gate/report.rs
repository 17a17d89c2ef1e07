//! What the gate found, for people and for programs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::adopt::{Hazard, Verdict, Writes, counted, joined};
use crate::cli::{BAD, Cell, GOOD, Markdown, NOTABLE, PLAIN, Report, Table, Ui, shell_command};
use crate::model::{EnvName, SecretRef};
use crate::terraform::ResourceChange;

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
    /// `None` if the plan lacks the Secret.
    address: Option<String>,
    action: &'static str,
    writes: Writes,
    /// Whether it gets data that sadopt cannot check.
    computed: bool,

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
    /// Whether nothing was found, and nothing is unchecked.
    safe: bool,
    /// Whether a finding stops the apply.
    pub stopped: bool,
    /// Each a phrase that can follow "could not check".
    unchecked: Vec<String>,
    notes: Vec<String>,
    secrets: Vec<SecretRow>,
    unchanged_secrets: usize,
    other_counts: BTreeMap<&'static str, usize>,
    others: Vec<OtherRow>,
}

impl SecretRow {
    fn new(ui: &Ui, verdict: Verdict<'_>) -> Self {
        let Verdict {
            change,
            secret,
            writes,
            hazards,
            is_computed,
            is_entry,
            is_restore,
            is_allowed,
            ..
        } = verdict;
        let address = change.map(|change| change.address.clone());
        let name = secret.map_or_else(|| shell_command(address.as_deref()), ToString::to_string);
        let findings = hazards.into_iter().map(|hazard| Finding {
            message: hazard.to_string(),
            fix: ui.suggestion(&if is_entry {
                hazard.fix(&name)
            } else {
                hazard.fix_without_entry(&name)
            }),
            allowed: hazard.can_be_allowed() && is_allowed,
            hazard,
        });
        Self {
            secret: secret.cloned(),
            findings: findings.collect(),
            action: if is_restore {
                "restore"
            } else {
                change.map_or("none", ResourceChange::verb)
            },
            computed: is_computed,
            address,
            writes,
        }
    }

    fn name(&self) -> String {
        self.secret.as_ref().map(ToString::to_string).or(self.address.clone()).unwrap_or_default()
    }

    fn is_affected(&self) -> bool {
        self.writes != Writes::default() || !self.findings.is_empty()
    }

    fn passes(&self) -> bool {
        self.findings.iter().all(|finding| finding.allowed)
    }

    fn cells(&self) -> Vec<[Cell; 4]> {
        let row = |verdict, style, detail| {
            [
                Cell::styled(verdict, style),
                Cell::name(self.name()),
                Cell::prose(self.action),
                Cell::prose(detail),
            ]
        };
        let findings =
            self.findings.iter().map(|Finding { message, fix, allowed, .. }| match allowed {
                true => row("allowed", PLAIN, message.clone()),
                false => row("STOP", BAD, format!("{message}. Fix: {fix}")),
            });
        let writes = Some(self.writes.describe()).filter(|writes| !writes.is_empty());
        let passes = self.findings.is_empty().then(|| match writes {
            Some(writes) if self.computed => row("computed", NOTABLE, writes),
            Some(writes) => row("ok", GOOD, writes),
            None => row("ok", GOOD, "writes nothing to it".to_owned()),
        });
        findings.chain(passes).collect()
    }
}

impl Verification {
    pub fn new(
        ui: &Ui,
        environment: EnvName,
        mut verdicts: Vec<Verdict<'_>>,
        others: &[ResourceChange],
    ) -> Self {
        let total = verdicts.len();
        verdicts.retain(|verdict| {
            !verdict.change.is_some_and(ResourceChange::is_idle) || !verdict.hazards.is_empty()
        });
        let mut secrets =
            Vec::from_iter(verdicts.into_iter().map(|verdict| SecretRow::new(ui, verdict)));
        // What matters most comes first, where a size limit cannot cut it.
        secrets.sort_by_key(|row| {
            (row.passes(), row.findings.is_empty(), !row.computed, row.writes == Writes::default())
        });
        let stopped = !secrets.iter().all(SecretRow::passes);
        let computed = secrets.iter().filter(|row| row.computed).count();
        let mut report = Self {
            environment,
            safe: !stopped,
            stopped,
            unchecked: Vec::new(),
            notes: Vec::new(),
            unchanged_secrets: total - secrets.len(),
            secrets,
            other_counts: ResourceChange::tally(others),
            others: (others.iter())
                .map(|other| OtherRow { address: other.address.clone(), action: other.verb() })
                .collect(),
        };
        if computed > 0 {
            report.could_not_check(format!("the computed data of {}", counted(computed, "Secret")));
        }
        report
    }

    pub fn could_not_check(&mut self, what: impl Into<String>) {
        self.safe = false;
        self.unchecked.push(what.into());
    }

    pub fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// One line for each thing that the apply does, apart from forgetting a Secret.
    pub fn changes(&self) -> BTreeSet<String> {
        let secrets = self.secrets.iter().filter(|row| row.is_affected());
        let secrets = secrets.flat_map(|row| {
            let (action, name) = (row.action, row.name());
            match action {
                "create" | "restore" => vec![format!("create {name}")],
                _ => row
                    .writes
                    .items()
                    .map(|item| format!("{action} {name}: {item}"))
                    .chain([format!("{action} {name}")])
                    .collect(),
            }
        });
        let others = self.others.iter().map(|other| format!("{} {}", other.action, other.address));
        secrets.chain(others).collect()
    }

    pub fn secrets_written_to(&self) -> impl Iterator<Item = &SecretRef> {
        self.secrets
            .iter()
            .filter(|row| row.writes != Writes::default())
            .filter_map(|row| row.secret.as_ref())
    }

    /// The Secrets whose data the apply changes.
    pub fn secrets_with_new_data(&self) -> impl Iterator<Item = &SecretRef> {
        self.secrets
            .iter()
            .filter(|row| row.writes.touches_data())
            .filter_map(|row| row.secret.as_ref())
    }

    fn verdict(&self) -> String {
        let env = &self.environment;
        match self.secrets.iter().filter(|row| !row.passes()).count() {
            0 if self.safe => format!("Safe to apply to `{env}`"),
            0 => format!(
                "Nothing stops the apply to `{env}`, but sadopt could not check {}",
                self.unchecked.join(", or ")
            ),
            harmed => format!(
                "Do not apply to `{env}`: the plan would harm {}",
                counted(harmed, "Secret")
            ),
        }
    }

    fn summary(&self) -> String {
        let all = counted(self.secrets.len() + self.unchanged_secrets, "Secret");
        let mut summary = match self.secrets.iter().filter(|row| row.is_affected()).count() {
            0 if self.secrets.is_empty() && self.unchanged_secrets == 0 => {
                "The plan has no Secrets.".to_owned()
            }
            0 => format!("No changes to {all}."),
            affected => format!("The plan affects {affected} of {all}."),
        };
        if !self.other_counts.is_empty() {
            let others = self.other_counts.iter().map(|(verb, count)| format!("{count} to {verb}"));
            summary += &format!(" Other resources: {}.", joined(others));
        }
        summary.extend(self.notes.iter().map(|note| format!("\n{note}")));
        summary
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
        let style = match (self.stopped, self.safe) {
            (true, _) => BAD,
            (false, false) => NOTABLE,
            (false, true) => GOOD,
        }
        .bold();
        let others = self.others().to_text(ui.width());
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
            .paragraphs(self.summary().lines())
            .folded(&folded, &self.others())
    }
}
