//! `sadopt diff --all-envs`

use std::collections::BTreeMap;

use miette::miette;
use serde::Serialize;

use super::report::{DiffReport, DiffRow, tally};
use crate::adopt::{Drift, Selector, joined, listed};
use crate::cli::{
    Cell, Compared, Exit, FAINT, Format, GOOD, Hint, Invocation, LiveSource, Markdown, NOTABLE,
    Report, Result, Table, Ui, connect_through, printable,
};
use crate::cluster::Purpose;
use crate::model::{EnvName, SecretRef};
use crate::repo::Repository;

pub fn all_environments(
    cx: &Invocation<'_>,
    repository: &Repository,
    selector: &Selector,
    format: Format,
) -> Result<Exit> {
    let names = Vec::from_iter(repository.bindings.keys().cloned());
    let declared =
        names.iter().map(|env| repository.inventory.entries(env)).collect::<Result<Vec<_>, _>>()?;
    let secrets = declared.iter().flat_map(|entries| entries.iter()).map(|entry| &entry.secret);
    selector.require_matches(&secrets.collect(), "declared Secret")?;

    let mut report = Environments::default();
    for (env, entries) in names.iter().zip(&declared) {
        if entries.iter().next().is_none() {
            cx.ui.note(format!("{env} declares no Secret, and is left out."));
            continue;
        }
        if repository.values_files().len() > 1
            && repository.values_file(env)?.lacks_key(&cx.keyring)?
        {
            cx.ui.warn(format!("{env} is left out, since you hold no key for its values"));
            report.left_out.push(env.clone());
            continue;
        }
        let find = || {
            let binding = repository.binding(env);
            let context = binding.context.ok_or_else(|| {
                miette!("it has no context")
                    .hint(format!("set `environments.{env}.context` in sadopt.yaml"))
            })?;
            let cluster = connect_through(cx, repository, env, Purpose::Use, Some(context))?;
            let live = LiveSource::Cluster(cluster.into());
            DiffReport::find(cx, repository, env, entries, live, selector, false)
        };
        match find() {
            Ok(compared) => report.environments.push(compared),
            Err(error) => {
                cx.ui.for_environment(env).error(&error.context(format!("cannot compare {env}")));
                report.failed.push(env.clone());
            }
        }
    }
    if report.environments.is_empty() {
        report.failed.append(&mut report.left_out);
    }
    cx.ui.report(&report, format)?;
    let differs = report.environments.iter().any(|report| report.differing > 0);
    Ok(if report.failed.is_empty() { Exit::findings_if(differs) } else { Exit::FAILED })
}

/// Every environment, each against its own cluster.
#[derive(Default, Serialize)]
struct Environments {
    environments: Vec<DiffReport>,
    failed: Vec<EnvName>,
    /// Those for whose own values file the user holds no key.
    left_out: Vec<EnvName>,
}

impl Environments {
    fn verdict(&self) -> String {
        let differing = self.environments.iter().filter(|report| report.differing > 0).count();
        let mut verdict = tally(differing, self.environments.len(), "environment");
        if !self.left_out.is_empty() {
            verdict += &format!(", leaving out {}", listed(&self.left_out));
        }
        match self.failed.as_slice() {
            [] => verdict,
            failed => format!("Could not compare {}. {verdict}", listed(failed)),
        }
    }

    /// A column for each environment, and a row for each Secret that differs in any.
    fn table(&self, with_equal: bool) -> Table {
        let mut states: BTreeMap<&SecretRef, Vec<Option<&[Drift]>>> = BTreeMap::new();
        for (column, report) in self.environments.iter().enumerate() {
            for DiffRow { compared: Compared { comparison, differences, .. }, .. } in
                &report.secrets
            {
                let row = states
                    .entry(&comparison.secret)
                    .or_insert_with(|| vec![None; self.environments.len()]);
                row[column] = Some(differences);
            }
        }
        states.retain(|_, row| {
            with_equal || row.iter().flatten().any(|differences| !differences.is_empty())
        });
        let cell = |state: &Option<&[Drift]>| match state {
            None => Cell::styled("not declared", FAINT),
            Some([]) => Cell::styled("same", GOOD),
            Some(all) => Cell::styled(joined(*all), NOTABLE),
        };
        let names = self.environments.iter().map(|report| report.target.environment.to_string());
        Table {
            headings: ["Secret".to_owned()].into_iter().chain(names).collect(),
            rows: (states.iter())
                .map(|(secret, row)| {
                    [Cell::name(secret)].into_iter().chain(row.iter().map(cell)).collect()
                })
                .collect(),
        }
    }

    fn summaries(&self) -> impl Iterator<Item = String> {
        self.environments.iter().map(|report| format!("{}: {}.", report.target, report.verdict()))
    }
}

impl Report for Environments {
    fn text(&self, ui: &Ui) -> String {
        let summaries: String =
            self.summaries().map(|line| format!("{}\n", printable(&line))).collect();
        format!(
            "{summaries}{}{}.\n",
            self.table(ui.is_verbose()).to_text(ui.width()),
            self.verdict()
        )
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.verdict()).paragraphs(self.summaries()).table(&self.table(false))
    }
}
