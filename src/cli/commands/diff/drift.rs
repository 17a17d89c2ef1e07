//! One environment against its cluster.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::adopt::{
    Basis, Comparison, DataSource, DesiredData, Difference, Selector, compare, counted,
};
use crate::cli::{
    BAD, Cell, FAINT, GOOD, Invocation, LiveSource, Markdown, NOTABLE, Report, Result, Table,
    Target, Ui, printable,
};
use crate::model::{
    Base64Value, Entries, Entry, EnvName, Secret, SecretKeyName, StoredEnvironment,
};
use crate::repo::Repository;
use crate::threads::{concurrently, map_all};

#[derive(Serialize)]
pub struct Drift {
    #[serde(flatten)]
    pub target: Target,
    pub differing: usize,
    pub secrets: Vec<Compared>,
}

#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub comparison: Comparison,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<SecretKeyName, ShownValues>,
}

/// What `--show-values` adds.
#[derive(Serialize)]
struct ShownValues {
    stored: Option<String>,
    live: Option<String>,
}

impl Compared {
    fn new(
        stored: &StoredEnvironment,
        entry: &Entry,
        live: Option<&Secret>,
        show_values: bool,
    ) -> Self {
        let comparison = compare(entry, stored.values_of(entry), &stored.module, live);
        let mut values = BTreeMap::new();
        if show_values {
            let source = DataSource::of(entry, stored.values_of(entry), &stored.module);
            let desired = DesiredData::of(entry, source);
            for key in comparison.differences.iter().filter_map(Difference::key) {
                let stored = desired.keys.get(key).and_then(|value| value.as_ref().map(in_clear));
                let live = live.and_then(|live| live.data.get(key)).map(in_clear);
                values.insert(key.clone(), ShownValues { stored, live });
            }
        }
        Self { comparison, values }
    }
}

impl Drift {
    pub fn find(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        source: LiveSource,
        selector: &Selector,
        show_values: bool,
    ) -> Result<Self> {
        let entries: Vec<_> =
            entries.iter().filter(|entry| selector.matches(&entry.secret)).collect();
        let wanted: Vec<_> = entries.iter().map(|entry| entry.secret.clone()).collect();
        let target = source.target(env);
        let (live, stored) =
            concurrently(|| source.get(cx.ui, &wanted), || repository.stored(env, &cx.keyring));
        let (live, stored) = (live?, stored?);

        let compared = map_all(entries, |entry| {
            let live = live.get(&entry.secret);
            let labels = live.map_or(&entry.labels, |live| &live.metadata.labels);
            selector
                .matches_labels(labels)
                .then(|| Compared::new(&stored, entry, live, show_values))
        });
        let secrets: Vec<_> = compared.into_iter().flatten().collect();
        let differing =
            secrets.iter().filter(|secret| !secret.comparison.differences.is_empty()).count();
        Ok(Self { target, differing, secrets })
    }

    pub fn verdict(&self) -> String {
        let partly =
            self.secrets.iter().filter(|secret| secret.comparison.basis != Basis::Stored).count();
        let verdict = tally(self.differing, self.secrets.len(), "Secret");
        match partly {
            0 => verdict,
            _ => format!("{verdict} ({partly} with computed or ignored data, compared in part)"),
        }
    }

    fn table(&self, with_equal: bool) -> Table {
        let mut rows = Vec::new();
        for Compared { comparison, values } in &self.secrets {
            let row = |text: Cell| [Cell::name(&comparison.secret), text];
            if with_equal && comparison.differences.is_empty() {
                rows.push(row(Cell::styled("none", FAINT)));
            }
            for difference in &comparison.differences {
                let mut text = difference.to_string();
                if let Some(ShownValues { stored, live }) =
                    difference.key().and_then(|key| values.get(key))
                {
                    for (side, value) in [("stored", stored), ("live", live)] {
                        value.iter().for_each(|value| _ = write!(text, ", {side} \"{value}\""));
                    }
                }
                rows.push(row(Cell::styled(
                    text,
                    if difference.key().is_some() { NOTABLE } else { BAD },
                )));
            }
        }
        Table::new(["Secret", "Difference"], rows)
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

impl Report for Drift {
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
