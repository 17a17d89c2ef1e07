//! `sadopt diff`

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use crate::adopt::{Basis, Comparison, Difference, Expected, Selector, compare, joined, listed};
use crate::cli::args::{OutputArgs, SelectorArgs};
use crate::cli::live::{Live, Place};
use crate::cli::markdown::Markdown;
use crate::cli::table::{Cell, Table};
use crate::cli::text::{BAD, FAINT, GOOD, NOTABLE, counted, printable};
use crate::cli::ui::Report;
use crate::cli::{Error, Exit, Invocation, Result, Ui, review};
use crate::cluster::{DataKey, Encoded, SecretRef};
use crate::repo::{Access, Entries, EnvName, Repository};
use crate::threads::concurrently;

/// Compare the repository with the cluster, key by key
///
/// Prints no values. A computed Secret is compared by its key names and `custom_keys`. Exits with
/// 0 if all agree, 1 if any differs, and 2 if the comparison could not be made.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt diff
  sadopt diff 'proc/*' -o json
  sadopt diff --all-envs -o markdown
  sadopt diff --base origin/main")]
pub struct DiffArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Read what kubectl saved, as YAML or JSON, instead of a cluster; - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Compare every environment with its own cluster, side by side
    #[arg(long, conflicts_with_all = ["from", "in_cluster", "show_values"])]
    all_envs: bool,
    /// List what changed since this git revision instead; needs no cluster and no private key
    #[arg(long, value_name = "REV", conflicts_with_all = ["from", "all_envs", "show_values"])]
    base: Option<String>,
    /// Print the values that differ, in clear
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &DiffArgs) -> Result<Exit> {
    if let Some(revision) = &args.base {
        return review::run(cx, revision, &args.selection, args.output.output);
    }
    let selector = args.selection.selector()?;
    let dump = cx.dump(args.from.as_deref())?;
    let repository = cx.repository(Access::Read)?;
    if args.all_envs {
        return all_environments(cx, &repository, &selector, args);
    }
    let env = cx.environment(&repository)?;
    let entries = repository.inventory.entries(&env)?;
    selector.require_matches(
        &entries.iter().map(|entry| &entry.secret).collect(),
        "declared Secret",
    )?;
    let live = cx.live(dump, &env, repository.binding(&env))?;
    let drift = Drift::find(
        cx,
        &repository,
        &env,
        &entries,
        live,
        &selector,
        args.show_values,
    )?;
    if drift.secrets.is_empty() && selector.has_labels() {
        return Err(Error::new("no declared Secret has those labels"));
    }
    cx.ui.report(&drift, args.output.output)?;
    let is_missing =
        |secret: &&Compared| secret.comparison.differences.contains(&Difference::Missing);
    let missing = drift.secrets.iter().filter(is_missing).count();
    if drift.differing > missing {
        cx.ui.next("`sadopt capture NAMESPACE/NAME` keeps the live values; an apply puts back the stored ones");
    } else if missing > 0 {
        cx.ui.next("an apply creates a missing Secret; `sadopt rollback --cluster-only` restores it from a backup");
    }
    Ok(Exit::findings_if(drift.differing > 0))
}

fn all_environments(
    cx: &Invocation<'_>,
    repository: &Repository,
    selector: &Selector,
    args: &DiffArgs,
) -> Result<Exit> {
    let names = repository.environments()?;
    let declared = names
        .iter()
        .map(|env| repository.inventory.entries(env))
        .collect::<Result<Vec<_>, _>>()?;
    let secrets = declared
        .iter()
        .flat_map(|entries| entries.iter())
        .map(|entry| &entry.secret);
    selector.require_matches(&secrets.collect(), "declared Secret")?;

    let mut report = Environments::default();
    for (env, entries) in names
        .iter()
        .zip(&declared)
        .filter(|(_, entries)| entries.iter().next().is_some())
    {
        let find = || {
            let binding = repository.binding(env);
            let context = binding.context.clone().ok_or_else(|| {
                Error::new("it has no context")
                    .hint(format!("set `environments.{env}.context` in sadopt.yaml"))
            })?;
            let live = Live::Cluster(cx.connect_through(Some(context), env, binding)?.into());
            Drift::find(cx, repository, env, entries, live, selector, false)
        };
        match find() {
            Ok(drift) => report.environments.push(drift),
            Err(error) => {
                cx.ui.error(&error.context(format!("cannot compare {env}")));
                report.failed.push(env.clone());
            }
        }
    }
    cx.ui.report(&report, args.output.output)?;
    let differs = report.environments.iter().any(|drift| drift.differing > 0);
    Ok(if report.failed.is_empty() {
        Exit::findings_if(differs)
    } else {
        Exit::FAILED
    })
}

/// One environment against its cluster.
#[derive(Serialize)]
struct Drift {
    #[serde(flatten)]
    place: Place,
    differing: usize,
    secrets: Vec<Compared>,
}

#[derive(Serialize)]
struct Compared {
    #[serde(flatten)]
    comparison: Comparison,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<DataKey, ShownValues>,
}

/// What `--show-values` adds.
#[derive(Serialize)]
struct ShownValues {
    stored: Option<String>,
    live: Option<String>,
}

impl Drift {
    fn find(
        cx: &Invocation<'_>,
        repository: &Repository,
        env: &EnvName,
        entries: &Entries,
        live: Live,
        selector: &Selector,
        show_values: bool,
    ) -> Result<Self> {
        let entries: Vec<_> = entries
            .iter()
            .filter(|entry| selector.matches(&entry.secret))
            .collect();
        let wanted: Vec<_> = entries.iter().map(|entry| entry.secret.clone()).collect();
        let (found, stored) = concurrently(
            || live.get(cx, env, &wanted),
            || repository.stored(env, &cx.keyring),
        );
        let ((place, live), stored) = (found?, stored?);

        let mut secrets = Vec::new();
        for entry in entries {
            let (values, live) = (stored.get(&entry.key()), live.get(&entry.secret));
            if !selector.matches_labels(live.map_or(&entry.labels, |live| &live.metadata.labels)) {
                continue;
            }
            let comparison = compare(entry, values, live);
            let keys = comparison
                .differences
                .iter()
                .filter_map(Difference::key)
                .filter(|_| show_values);
            let shown = keys.map(|key| {
                let values = ShownValues {
                    stored: Expected::of(entry, values)
                        .keys
                        .get(key)
                        .and_then(|value| value.as_ref().map(in_clear)),
                    live: live.and_then(|live| live.data.get(key)).map(in_clear),
                };
                (key.clone(), values)
            });
            secrets.push(Compared {
                values: shown.collect(),
                comparison,
            });
        }
        let differing = secrets
            .iter()
            .filter(|secret| !secret.comparison.differences.is_empty())
            .count();
        Ok(Self {
            place,
            differing,
            secrets,
        })
    }

    fn verdict(&self) -> String {
        let all = counted(self.secrets.len(), "Secret");
        let partly = self
            .secrets
            .iter()
            .filter(|secret| secret.comparison.basis != Basis::Stored)
            .count();
        let verdict = match self.differing {
            0 => format!("No differences in {all}"),
            differing => format!("Differences in {differing} of {all}"),
        };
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
                        value
                            .iter()
                            .for_each(|value| _ = write!(text, ", {side} \"{value}\""));
                    }
                }
                rows.push(row(Cell::styled(
                    text,
                    if difference.key().is_some() {
                        NOTABLE
                    } else {
                        BAD
                    },
                )));
            }
        }
        Table::new(["Secret", "Difference"], rows)
    }
}

/// A value as text, with escapes for what would not show.
fn in_clear(value: &Encoded) -> String {
    let bytes = value.decode().unwrap_or_else(|_| value.text().clone());
    let chunks = bytes.expose().utf8_chunks();
    chunks
        .map(|chunk| {
            format!(
                "{}{}",
                chunk.valid().escape_debug(),
                chunk.invalid().escape_ascii()
            )
        })
        .collect()
}

impl Report for Drift {
    fn text(&self, ui: &Ui) -> String {
        let style = if self.differing == 0 { GOOD } else { NOTABLE };
        let (place, table) = (
            self.place.to_string(),
            self.table(ui.is_verbose()).to_text(ui.width()),
        );
        format!(
            "{}\n{table}{style}{}.{style:#}\n",
            printable(&place),
            self.verdict()
        )
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.verdict())
            .paragraph(&self.place.to_string())
            .table(&self.table(false))
    }
}

/// Every environment, each against its own cluster.
#[derive(Default, Serialize)]
struct Environments {
    environments: Vec<Drift>,
    failed: Vec<EnvName>,
}

impl Environments {
    fn verdict(&self) -> String {
        let differing = self
            .environments
            .iter()
            .filter(|drift| drift.differing > 0)
            .count();
        let all = counted(self.environments.len(), "environment");
        let verdict = if differing == 0 {
            format!("No differences in {all}")
        } else {
            format!("Differences in {differing} of {all}")
        };
        match self.failed.as_slice() {
            [] => verdict,
            failed => format!("Could not compare {}. {verdict}", listed(failed)),
        }
    }

    /// A column for each environment, and a row for each Secret that differs in any.
    fn table(&self, with_equal: bool) -> Table {
        let mut states: BTreeMap<&SecretRef, Vec<Option<&[Difference]>>> = BTreeMap::new();
        for (column, drift) in self.environments.iter().enumerate() {
            for Compared { comparison, .. } in &drift.secrets {
                let row = states
                    .entry(&comparison.secret)
                    .or_insert_with(|| vec![None; self.environments.len()]);
                row[column] = Some(&comparison.differences);
            }
        }
        states.retain(|_, row| {
            with_equal
                || row
                    .iter()
                    .flatten()
                    .any(|differences| !differences.is_empty())
        });
        let cell = |state: &Option<&[Difference]>| match state {
            None => Cell::styled("not declared", FAINT),
            Some([]) => Cell::styled("same", GOOD),
            Some(all) => Cell::styled(joined(*all), NOTABLE),
        };
        let names = self
            .environments
            .iter()
            .map(|drift| drift.place.environment.to_string());
        Table {
            headings: ["Secret".to_owned()].into_iter().chain(names).collect(),
            rows: (states.iter())
                .map(|(secret, row)| {
                    [Cell::name(secret)]
                        .into_iter()
                        .chain(row.iter().map(cell))
                        .collect()
                })
                .collect(),
        }
    }

    fn summaries(&self) -> impl Iterator<Item = String> {
        self.environments
            .iter()
            .map(|drift| format!("{}: {}.", drift.place, drift.verdict()))
    }
}

impl Report for Environments {
    fn text(&self, ui: &Ui) -> String {
        let summaries: String = self
            .summaries()
            .map(|line| format!("{}\n", printable(&line)))
            .collect();
        format!(
            "{summaries}{}{}.\n",
            self.table(ui.is_verbose()).to_text(ui.width()),
            self.verdict()
        )
    }

    fn markdown(&self) -> Markdown {
        let report = self
            .summaries()
            .fold(Markdown::new(&self.verdict()), |report, line| {
                report.paragraph(&line)
            });
        report.table(&self.table(false))
    }
}
