//! One environment against its cluster.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::adopt::{Basis, Comparison, Difference, Expected, Selector, compare};
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::live::source::Live;
use crate::cli::output::markdown::Markdown;
use crate::cli::output::table::{Cell, Table};
use crate::cli::output::target::Target;
use crate::cli::output::text::{BAD, FAINT, GOOD, NOTABLE, counted, printable};
use crate::cli::output::ui::{Report, Ui};
use crate::model::{Base64Value, Entries, Entry, EnvName, Secret, SecretData, SecretKeyName};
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
        entry: &Entry,
        values: Option<&SecretData>,
        live: Option<&Secret>,
        show_values: bool,
    ) -> Self {
        let comparison = compare(entry, values, live);
        let keys =
            comparison.differences.iter().filter_map(Difference::key).filter(|_| show_values);
        let expected = LazyCell::new(|| Expected::of(entry, values));
        let shown = keys.map(|key| {
            let values = ShownValues {
                stored: expected.keys.get(key).and_then(|value| value.as_ref().map(in_clear)),
                live: live.and_then(|live| live.data.get(key)).map(in_clear),
            };
            (key.clone(), values)
        });
        Self { values: shown.collect(), comparison }
    }
}

impl Drift {
    pub fn find(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        live: Live,
        selector: &Selector,
        show_values: bool,
    ) -> Result<Self> {
        let entries: Vec<_> =
            entries.iter().filter(|entry| selector.matches(&entry.secret)).collect();
        let wanted: Vec<_> = entries.iter().map(|entry| entry.secret.clone()).collect();
        let (found, stored) =
            concurrently(|| live.get(cx, env, &wanted), || repository.stored(env, &cx.keyring));
        let ((target, live), stored) = (found?, stored?);

        let compared = map_all(entries, |entry| {
            let (values, live) = (stored.get(&entry.key()), live.get(&entry.secret));
            let labels = live.map_or(&entry.labels, |live| &live.metadata.labels);
            selector.matches_labels(labels).then(|| Compared::new(entry, values, live, show_values))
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
