//! `sadopt log`

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::adopt::{LogRecord, changes_by_secret, counted, joined, listed};
use crate::cli::{
    Cell, Exit, Invocation, Markdown, OutputArgs, Report, Result, SelectorArgs, Table, Ui,
    choose_environment, open_repository,
};
use crate::model::{EnvName, SecretRef};
use crate::repo::{Access, Git, LogQuery, read_log};

/// Show the commits that changed each Secret's keys
///
/// Prints authors, dates and the names of keys, and no values. A new resource key, a new data key
/// or another values file does not interrupt a Secret's history. It needs no cluster.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt log proc/db
  sadopt log -n proc -o json")]
pub struct LogArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &LogArgs) -> Result<Exit> {
    let (selector, repository) = (args.selection.selector()?, open_repository(cx, Access::Read)?);
    let env = choose_environment(cx, &repository)?;
    let (names, progress) = (selector.exact_names(), cx.ui.progress("Reading commits"));
    let query = LogQuery {
        env: &env,
        is_wanted: &|entry| {
            selector.matches(&entry.secret) && selector.matches_labels(&entry.labels)
        },
        names: names.as_ref(),
        progress: &|| progress.inc(1),
    };
    let log = read_log(&repository, query, &cx.keyring)?;
    drop(progress);

    let is_shallow = Git::at(repository.root.path()).is_shallow()?;
    if is_shallow {
        cx.ui.warn("this is a shallow clone, which lacks the older commits; `git fetch --unshallow` gets them");
    }
    let broken = Vec::from_iter(
        log.iter()
            .filter(|(_, version)| version.is_none())
            .map(|(commit, _)| format!("{:.12}", commit.id)),
    );
    if !broken.is_empty() {
        cx.ui.warn(format!("the inventory or the values file is broken in {}, so those changes count for the next commit", listed(&broken)));
    }
    let (secrets, entries) =
        (changes_by_secret(&log, is_shallow), repository.inventory.entries(&env)?);
    let known = secrets.keys().copied().chain(entries.iter().map(|entry| &entry.secret));
    selector.require_matches(&known.collect(), "Secret that is or was declared")?;
    cx.ui.report(
        &History { environment: &env, complete: !is_shallow && broken.is_empty(), secrets },
        args.output.output,
    )?;
    Ok(Exit::DONE)
}

#[derive(Serialize)]
struct History<'a> {
    environment: &'a EnvName,
    /// Whether every commit was read.
    complete: bool,
    secrets: BTreeMap<&'a SecretRef, Vec<LogRecord<'a>>>,
}

impl History<'_> {
    fn table(&self) -> Table {
        let rows = self.secrets.iter().flat_map(|(secret, records)| {
            records.iter().map(move |LogRecord { commit, changes }| {
                [
                    Cell::name(secret),
                    Cell::name(format!("{:.12}", commit.id)),
                    Cell::prose(commit.date.strftime("%Y-%m-%d %H:%M UTC")),
                    Cell::name(&commit.author),
                    Cell::prose(joined(changes)),
                ]
            })
        });
        Table::new(["Secret", "Commit", "Date", "Author", "Change"], rows)
    }

    fn total(&self) -> String {
        let commits =
            BTreeSet::from_iter(self.secrets.values().flatten().map(|record| &record.commit.id));
        format!("{} in `{}`", counted(commits.len(), "commit"), self.environment)
    }
}

impl Report for History<'_> {
    fn text(&self, ui: &Ui) -> String {
        format!("{}{}.\n", self.table().to_text(ui.width()), self.total())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.total()).table(&self.table())
    }
}
