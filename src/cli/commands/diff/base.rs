//! `sadopt diff --base`: the repository against its own past, for a reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::adopt::{EntryChange, RepoVersion, Review, ReviewedSecret, counted, joined, listed};
use crate::cli::{
    Cell, Exit, Format, GOOD, Invocation, Markdown, NOTABLE, Report, Result, SelectorArgs, Table,
    Ui, choose_environment, open_repository, printable,
};
use crate::model::{Entries, EnvName};
use crate::repo::{Access, Git, Inventory, Repository, Root, SopsRules, ValuesFile, read_from_git};
use crate::sops::{Delta, MaybeDecrypted, SopsConfig};
use crate::threads::concurrently;

pub fn run(
    cx: &Invocation<'_>,
    revision: &str,
    selection: &SelectorArgs,
    format: Format,
) -> Result<Exit> {
    let (selector, repository) = (selection.selector()?, open_repository(cx, Access::Read)?);
    let (root, layout) = (&repository.root, repository.layout());
    let commit = Git::at(root.path()).commit(revision)?;
    let entries = repository.inventory.all_entries()?;
    let past_entries = Inventory::at_commit(root, layout, &commit)?.all_entries()?;
    let declared = entries.values().chain(past_entries.values()).flat_map(Entries::iter);
    selector.require_matches(
        &BTreeSet::from_iter(declared.map(|entry| &entry.secret)),
        "declared Secret",
    )?;

    let environments = BTreeSet::from_iter(entries.keys().chain(past_entries.keys()));
    let files = read_values_files(cx, &repository, &commit, environments)?;
    let (mut review, mut names) =
        (Review { decrypted: true, ..Review::default() }, BTreeMap::new());
    for FileVersions { path, environments, values, past_values } in &files {
        let old = RepoVersion { entries: &past_entries, values: past_values.as_ref() };
        let of_file =
            Review::new(old, RepoVersion { entries: &entries, values: values.as_ref() }, layout);
        let label = if files.len() > 1 { format!(" in {}", path.display()) } else { String::new() };
        for recipient in of_file.recipients.keys() {
            names.extend(
                name_of(root, path, &commit, recipient)
                    .map(|name| (format!("{recipient}{label}"), name)),
            );
        }
        review.add(of_file, environments, &label);
    }
    if let Some(env) = cx.global.env()? {
        let env = if past_entries.contains_key(&env) {
            env
        } else {
            choose_environment(cx, &repository)?
        };
        review.secrets.retain(|other, _| **other == env);
    }
    for changes in review.secrets.values_mut() {
        changes.retain(|_, change| {
            change.declared.map_or(selection.is_empty(), |entry| {
                selector.matches(&entry.secret) && selector.matches_labels(&entry.labels)
            })
        });
    }
    let changes = Changes { base: revision, commit: &commit, review, names };
    cx.ui.report(&changes, format)?;
    Ok(Exit::findings_if(!changes.review.is_empty()))
}

/// A values file, and the one that held the same environments at the base.
struct FileVersions<'a> {
    path: PathBuf,
    environments: Vec<&'a EnvName>,
    values: Option<MaybeDecrypted>,
    past_values: Option<MaybeDecrypted>,
}

fn read_values_files<'a>(
    cx: &Invocation<'_>,
    repository: &Repository,
    commit: &str,
    environments: BTreeSet<&'a EnvName>,
) -> Result<Vec<FileVersions<'a>>> {
    let (root, layout) = (&repository.root, repository.layout());
    let past_layout = repository.layout_at(commit);
    let mut pairs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for env in environments {
        pairs.entry((layout.values(env), past_layout.values(env))).or_default().push(env);
    }
    if let Some(shared) = layout.shared_values().filter(|_| pairs.is_empty()) {
        pairs.insert((shared.to_owned(), shared.to_owned()), Vec::new());
    }
    let mut files = Vec::new();
    for ((path, past_path), environments) in pairs {
        // Today's data key comes first: for a new recipient, it may be the only way into the past.
        let (values, past_file) = concurrently(
            || repository.values_file_at(&path)?.decrypt_if_possible(&cx.keyring),
            || ValuesFile::at_commit(root, layout, &past_path, commit),
        );
        let (values, past_values) = (values?, past_file?.decrypt_if_possible(&cx.keyring)?);
        files.push(FileVersions { path, environments, values, past_values });
    }
    Ok(files)
}

/// What `.sops.yaml` calls `recipient`, now or else at `commit`.
fn name_of(root: &Root, values: &Path, commit: &str, recipient: &str) -> Option<String> {
    let (rules, recipient) = (SopsRules::read(root, values).ok()?, recipient.parse().ok()?);
    let in_the_past = || {
        let (_, text) = read_from_git(root, commit, rules.path()).ok()?;
        SopsConfig::parse(text?, rules.path()).ok()?.name_of(&recipient).map(str::to_owned)
    };
    rules.config.name_of(&recipient).map(str::to_owned).or_else(in_the_past)
}

#[derive(Serialize)]
struct Changes<'a> {
    base: &'a str,
    commit: &'a str,
    #[serde(flatten)]
    review: Review<'a>,
    /// Of the recipients that came or went.
    names: BTreeMap<String, String>,
}

/// The deltas that are sure, and their words.
const VERBS: [(Delta, &str); 3] =
    [(Delta::Added, "added"), (Delta::Changed, "changed"), (Delta::Removed, "removed")];

impl Changes<'_> {
    fn secret_rows(&self) -> Vec<[String; 3]> {
        let all = self
            .review
            .secrets
            .iter()
            .flat_map(|(env, changes)| changes.iter().map(move |change| (env, change)));
        let rows = all.map(|(env, (key, change))| {
            let subject = match change.secret {
                Some(secret) if [secret.to_string(), secret.name.to_string()].contains(key) => {
                    secret.to_string()
                }
                Some(secret) => format!("{secret} ({key})"),
                None => key.clone(),
            };
            [env.to_string(), subject, describe(change)]
        });
        rows.filter(|[.., description]| !description.is_empty()).collect()
    }

    fn table(&self) -> Table {
        let Review { other_values, recipients, regrouped, rule, rotated, .. } = &self.review;
        let of_file = |subject: &str, change: &str| {
            ["file".to_owned(), subject.to_owned(), change.to_owned()]
        };
        let named = |deltas: &BTreeMap<String, Delta>, noun: &str| {
            let rows = deltas.iter().filter_map(|(name, delta)| {
                let (_, verb) = VERBS.iter().find(|(sure, _)| sure == delta)?;
                let known_as = self
                    .names
                    .get(name)
                    .map(|known_as| format!(" `{known_as}`"))
                    .unwrap_or_default();
                Some(of_file(name, &format!("{noun}{known_as} {verb}")))
            });
            rows.collect::<Vec<_>>()
        };
        let mut rows =
            [self.secret_rows(), named(other_values, "value"), named(recipients, "recipient")]
                .concat();
        rows.extend(regrouped.then(|| of_file("key groups", "changed")));
        rows.extend(
            rule.iter()
                .map(|[old, new]| of_file("encryption rule", &format!("from `{old}` to `{new}`"))),
        );
        rows.extend(rotated.then(|| of_file("data key", "rotated")));
        let cells = rows.into_iter().map(|[place, subject, change]| {
            [Cell::prose(place), Cell::name(subject), Cell::styled(change, NOTABLE)]
        });
        Table::new(["Where", "Subject", "Change"], cells)
    }

    fn verdict(&self) -> String {
        match (self.review.is_empty(), self.secret_rows().len()) {
            (true, _) => format!("No changes since `{}`", self.base),
            (false, 0) => format!("The values file changed since `{}`", self.base),
            (false, count) => format!("{} changed since `{}`", counted(count, "Secret"), self.base),
        }
    }

    /// What the report cannot tell.
    fn caveats(&self) -> Vec<String> {
        let keys = self
            .review
            .secrets
            .values()
            .flat_map(BTreeMap::values)
            .flat_map(|change| change.keys.values());
        let unknown = keys
            .chain(self.review.other_values.values())
            .filter(|&&delta| delta == Delta::Unknown)
            .count();
        let mut caveats = Vec::new();
        if !self.review.decrypted {
            caveats.push(
                "Compared without a private key: the MAC is unchecked, and a value that was \
                 encrypted anew counts as changed."
                    .to_owned(),
            );
        }
        if unknown > 0 {
            caveats.push(format!(
                "The data key was rotated, so {} may have changed unseen.",
                counted(unknown, "value")
            ));
        }
        let has_lost_reader = self.review.recipients.values().any(|&delta| delta == Delta::Removed);
        if has_lost_reader && !self.review.rotated {
            caveats.push(
                "A recipient was removed without a new data key, and can still read new values; \
                 run `sadopt keys rotate`."
                    .to_owned(),
            );
        }
        caveats
    }
}

fn describe(change: &ReviewedSecret<'_>) -> String {
    let entry = change.entry.as_ref().map(|entry| match entry {
        EntryChange::Added => "entry added".to_owned(),
        EntryChange::Removed => "entry removed".to_owned(),
        EntryChange::Changed(fields) => format!("entry changed in {}", listed(fields)),
    });
    let keys = VERBS.iter().filter_map(|(sure, verb)| {
        let keys: Vec<_> =
            change.keys.iter().filter(|(_, delta)| *delta == sure).map(|(key, _)| key).collect();
        (!keys.is_empty()).then(|| format!("{} {verb}", listed(keys)))
    });
    joined(entry.into_iter().chain(keys))
}

impl Report for Changes<'_> {
    fn text(&self, ui: &Ui) -> String {
        let style = if self.review.is_empty() { GOOD } else { NOTABLE };
        let caveats: String = self.caveats().into_iter().map(|caveat| caveat + "\n").collect();
        format!(
            "{}{style}{}.{style:#}\n{caveats}",
            self.table().to_text(ui.width()),
            printable(&self.verdict())
        )
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.verdict()).paragraphs(self.caveats()).table(&self.table())
    }
}
