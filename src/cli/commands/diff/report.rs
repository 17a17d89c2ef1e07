//! One environment against its cluster.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::adopt::{Basis, DataSource, DesiredData, Difference, Drift, Selector, counted};
use crate::cli::{
    BAD, Cell, Compared, FAINT, GOOD, Invocation, LiveSource, Markdown, NOTABLE, Report, Result,
    Table, Target, Ui, compare_all, printable,
};
use crate::model::{
    Base64Value, Entries, Entry, EnvName, Secret, SecretKeyName, Secrets, StoredEnvironment,
};
use crate::repo::Repository;
use crate::threads::concurrently;

#[derive(Serialize)]
pub struct DiffReport {
    #[serde(flatten)]
    pub target: Target,
    pub differing: usize,
    pub secrets: Vec<DiffRow>,
}

#[derive(Serialize)]
pub struct DiffRow {
    #[serde(flatten)]
    pub compared: Compared,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<SecretKeyName, ShownValues>,
}

/// What `--show-values` adds.
#[derive(Serialize)]
struct ShownValues {
    stored: Option<String>,
    live: Option<String>,
}

/// The values of the keys in `differences`.
fn values_to_show(
    stored: &StoredEnvironment,
    entry: &Entry,
    live: Option<&Secret>,
    differences: &[Difference],
) -> BTreeMap<SecretKeyName, ShownValues> {
    let desired =
        DesiredData::of(entry, DataSource::of(entry, stored.values_of(entry), &stored.module));
    let shown = differences.iter().filter_map(Difference::key).map(|key| {
        let stored = desired.keys.get(key).and_then(|value| value.as_ref().map(in_clear));
        let live = live.and_then(|live| live.data.get(key)).map(in_clear);
        (key.clone(), ShownValues { stored, live })
    });
    shown.collect()
}

impl DiffReport {
    pub fn find(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        source: LiveSource,
        selector: &Selector,
        show_values: bool,
    ) -> Result<Self> {
        let wanted = Vec::from_iter(
            entries
                .iter()
                .map(|entry| entry.secret.clone())
                .filter(|secret| selector.matches(secret)),
        );
        let target = source.target(env);
        let (live, stored) =
            concurrently(|| source.get(cx.ui, &wanted), || repository.stored(env, &cx.keyring));
        Self::between(cx, repository, target, &live?, &stored?, selector, show_values)
    }

    pub fn between(
        cx: &Invocation<'_>,
        repository: &Repository,
        target: Target,
        live: &Secrets,
        stored: &StoredEnvironment,
        selector: &Selector,
        show_values: bool,
    ) -> Result<Self> {
        let mut entries =
            Vec::from_iter(stored.entries.iter().filter(|entry| selector.matches(&entry.secret)));
        entries.retain(|entry| {
            selector.matches_labels(
                live.get(&entry.secret).map_or(&entry.labels, |live| &live.metadata.labels),
            )
        });
        let compared = compare_all(cx, repository, &target.environment, stored, &entries, live)?;
        let rows = compared.into_iter().zip(entries).map(|(compared, entry)| {
            let mut values = BTreeMap::new();
            if show_values {
                values = values_to_show(
                    stored,
                    entry,
                    live.get(&entry.secret),
                    &compared.comparison.differences,
                );
            }
            DiffRow { compared, values }
        });
        let secrets = Vec::from_iter(rows);
        let differing = secrets.iter().filter(|row| !row.compared.differences.is_empty()).count();
        Ok(Self { target, differing, secrets })
    }

    pub fn verdict(&self) -> String {
        let partly = self
            .secrets
            .iter()
            .filter(|secret| secret.compared.comparison.basis != Basis::Stored)
            .count();
        let verdict = tally(self.differing, self.secrets.len(), "Secret");
        match partly {
            0 => verdict,
            _ => format!("{verdict} ({partly} with computed or ignored data, compared in part)"),
        }
    }

    fn table(&self, with_equal: bool) -> Table {
        let mut rows = Vec::new();
        for DiffRow { compared: Compared { comparison, differences, .. }, values } in &self.secrets
        {
            let name = || Cell::name(&comparison.secret);
            if with_equal && differences.is_empty() {
                rows.push([name(), Cell::styled("none", FAINT), Cell::default()]);
            }
            for drift @ Drift { difference, .. } in differences {
                let mut text = difference.to_string();
                if let Some(ShownValues { stored, live }) =
                    difference.key().and_then(|key| values.get(key))
                {
                    for (side, value) in [("stored", stored), ("live", live)] {
                        value.iter().for_each(|value| _ = write!(text, ", {side} \"{value}\""));
                    }
                }
                let style = if difference.key().is_some() { NOTABLE } else { BAD };
                rows.push([name(), Cell::styled(text, style), Cell::prose(drift.origin())]);
            }
        }
        Table::new(["Secret", "Difference", "Changed in"], rows)
    }
}

/// How many of `total` things differ, as the start of a sentence.
pub fn tally(differing: usize, total: usize, noun: &str) -> String {
    let all = counted(total, noun);
    match differing {
        0 => format!("No differences in {all}"),
        _ => format!("Differences in {differing} of {all}"),
    }
}

/// A value as text, with escapes for what would not show.
fn in_clear(value: &Base64Value) -> String {
    let bytes = value.decode().unwrap_or_else(|_| value.text().clone());
    let chunks = bytes.expose().utf8_chunks();
    chunks
        .map(|chunk| format!("{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii()))
        .collect()
}

impl Report for DiffReport {
    fn text(&self, ui: &Ui) -> String {
        let style = if self.differing == 0 { GOOD } else { NOTABLE };
        let (target, table) =
            (self.target.to_string(), self.table(ui.is_verbose()).to_text(ui.width()));
        format!("{}\n{table}{style}{}.{style:#}\n", printable(&target), self.verdict())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.verdict()).paragraph(&self.target.to_string()).table(&self.table(false))
    }
}
