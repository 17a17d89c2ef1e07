//! `sadopt scan`

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::adopt::{
    Capture, Coverage, Difference, Drift, ScanStatus, counted, joined, listed, scan,
};
use crate::cli::{
    ADVICE_WITHOUT_INVENTORY, AppliedUnit, BAD, Cell, ChildEnvironment, Dump, Error, Exit, FAINT,
    GOOD, Invocation, LiveSource, Markdown, NOTABLE, OutputArgs, PLAIN, Report, Result,
    SelectorArgs, Table, Target, Ui, advise_on_drift, choose_environment, compare_all, describe,
    histories_for_capture, open_repository_or_folder, printable,
};
use crate::cluster::{Purpose, User};
use crate::model::{Module, SecretRef, StoredEnvironment};
use crate::repo;
use crate::repo::{Access, UnitBlocks, VisibleValues, has_terraform_files};
use crate::terraform::{Blocks, UnitError};
use crate::threads::concurrently;

/// Show the live Secrets: who owns and uses each, and what can be adopted
///
/// A Secret is adopted, drifted, declared (Terraform makes it), adoptable, owned by something
/// else, or blocked. With fewer rights, or without the sops key, scan shows less and says so.
/// It needs no set-up. In a Terraform folder without an inventory, it goes by the state.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt scan
  sadopt scan -n proc -o json")]
pub struct ScanArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Read what kubectl saved, as YAML or JSON, instead of a cluster; - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(cx: &Invocation<'_>, args: &ScanArgs) -> Result<Exit> {
    let selector = args.selection.selector()?;
    let dump = args.from.as_deref().map(|path| Dump::read(path, &selector)).transpose()?;
    let repository = open_repository_or_folder(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let (source, applied) = if dump.is_none()
        && !repository.has_inventory()
        && has_terraform_files(repository.root.path())
    {
        let child = ChildEnvironment::open(cx, &repository, env.clone(), Purpose::Use)?;
        let applied = AppliedUnit::read(cx, &repository, &child);
        (LiveSource::Cluster(child.cluster.into()), Some(applied))
    } else {
        (LiveSource::open(cx, &repository, &env, dump, Purpose::Use)?, None)
    };
    let read_live = || {
        let users = || {
            source.cluster().map(|cluster| cluster.secret_users(selector.namespaces().as_deref()))
        };
        let (found, usage) = concurrently(|| source.select(cx.ui, &selector), users);
        Ok::<_, Error>((found?, usage.transpose()?.unwrap_or_default()))
    };
    let (live, visible) =
        concurrently(read_live, || repository.values_file(&env)?.visible(&env, &cx.keyring));
    let ((found, usage), VisibleValues { rule, values }) = (live?, visible?);
    selector.require_clear_exclusions(found.secrets.keys())?;
    // With part of the cluster out of sight, absence proves nothing.
    let saw_all = found.unseen.is_empty() && !selector.has_labels();
    let (mut users, mut unseen) = (usage.users, [found.unseen, usage.unseen].concat());
    let sees_values = values.is_some();
    if !sees_values {
        unseen.push("drift: no key decrypts the values file".to_owned());
    }
    for source in repository.inventory.password_sources(&env) {
        let user = User { kind: "passwordSource", name: source.user };
        users.entry(source.secret).or_default().push(user);
    }

    let applied = applied.and_then(|applied| {
        applied.map_err(|error| unseen.push(format!("the state: {}", describe(error)))).ok()
    });
    let (stored, addresses) = match applied {
        Some(AppliedUnit { stored, addresses, .. }) => (stored, addresses),
        None if repository.has_inventory() => {
            (repository.stored_with(&env, values.unwrap_or_default())?, HashMap::new())
        }
        None => (
            StoredEnvironment { module: Module::Sadopt, ..StoredEnvironment::default() },
            HashMap::new(),
        ),
    };
    let unit_blocks = match repository.unit_blocks(&env) {
        _ if !repository.has_inventory() => None,
        Err(repo::Error::Unit(UnitError::Missing(_))) => None,
        unit_blocks => Some(unit_blocks?),
    };
    let mut declared = Vec::from_iter(stored.entries.iter());
    declared.retain(|entry| match found.secrets.contains_key(&entry.secret) {
        true => sees_values,
        false => saw_all && selector.matches(&entry.secret),
    });
    let compared = compare_all(cx, &repository, &env, &stored, &declared, &found.secrets)?;
    let drifts = HashMap::from_iter(
        compared.iter().map(|one| (&one.comparison.secret, &one.differences[..])),
    );
    let histories = histories_for_capture(
        cx,
        &repository,
        &env,
        &stored,
        unit_blocks.as_ref(),
        found.secrets.values().filter(|secret| stored.entries.of(&secret.reference).is_none()),
    )?;
    let no_blocks = Blocks::default();
    let capture = Capture {
        selector: &selector,
        key: None,
        include_owned: false,
        is_chosen: false,
        copies_annotations: false,
        only_keys: &[],
        histories: &histories,
        stored: &stored,
        rule: &rule,
        values_keys: &repository.layout().values_keys(&env),
        blocks: unit_blocks.as_ref().map_or(&no_blocks, UnitBlocks::blocks),
        unit: unit_blocks.as_ref().map(|found| &found.unit),
    };
    let mut statuses = scan(&capture, &found.secrets, &drifts);
    let record = (ScanStatus::Owned, Some("Helm release record".to_owned()));
    statuses.extend(found.release_records.into_iter().map(|name| (name, record.clone())));
    for entry in declared.iter().filter(|entry| !found.secrets.contains_key(&entry.secret)) {
        let missing =
            drifts[&entry.secret].iter().filter(|drift| drift.difference == Difference::Missing);
        statuses
            .entry(entry.secret.clone())
            .or_insert((ScanStatus::Missing, Some(joined(missing))));
    }
    let rows = statuses.into_iter().map(|(secret, (state, reason))| Row {
        differences: drifts.get(&secret).map(|drifts| drifts.to_vec()).unwrap_or_default(),
        used_by: users.remove(&secret).unwrap_or_default(),
        reason: reason.or_else(|| addresses.get(&secret).map(|address| format!("at `{address}`"))),
        secret,
        state,
    });
    let secrets: Vec<_> = rows.collect();
    let scan = Scan {
        coverage: secrets.iter().map(|row| row.state).collect(),
        target: source.target(&env),
        secrets,
        unseen,
    };
    cx.ui.report(&scan, args.output.output)?;
    if !repository.has_inventory() {
        if scan.secrets.iter().any(|row| !row.differences.is_empty()) {
            cx.ui.next(ADVICE_WITHOUT_INVENTORY);
        }
        let unit = if has_terraform_files(repository.root.path()) { " --unit ." } else { "" };
        cx.ui.next(format!(
            "`sadopt init{unit} --env NAME` adds the inventory that adopting a Secret needs"
        ));
        return Ok(Exit::DONE);
    }
    advise_on_drift(cx.ui, &compared);
    if scan.secrets.iter().any(|row| row.state == ScanStatus::Adoptable) {
        cx.ui.next(
            "`sadopt capture NAMESPACE/NAME` adopts one Secret, and `sadopt capture -A` all that \
             are adoptable",
        );
    }
    Ok(Exit::DONE)
}

#[derive(Serialize)]
struct Row {
    secret: SecretRef,
    state: ScanStatus,
    reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    differences: Vec<Drift>,
    used_by: Vec<User>,
}

#[derive(Serialize)]
struct Scan {
    #[serde(flatten)]
    target: Target,
    coverage: Coverage,
    secrets: Vec<Row>,
    unseen: Vec<String>,
}

impl Scan {
    fn verdict(&self) -> String {
        let Coverage { managed, total } = self.coverage;
        let percent = (managed * 100).checked_div(total).unwrap_or(100);
        let count = |state| self.secrets.iter().filter(|row| row.state == state).count();
        let rest =
            [ScanStatus::Drifted, ScanStatus::Adoptable, ScanStatus::Blocked, ScanStatus::Owned];
        let rest = rest.map(|state| format!("{} {}", count(state), state.name())).join(", ");
        format!(
            "Terraform has {managed} of {} that it could manage ({percent}%): {rest}",
            counted(total, "Secret")
        )
    }

    fn table(&self) -> Table {
        let rows = self.secrets.iter().map(|row| {
            let style = match row.state {
                ScanStatus::Adopted | ScanStatus::Declared => GOOD,
                ScanStatus::Drifted | ScanStatus::Missing => NOTABLE,
                ScanStatus::Adoptable => PLAIN,
                ScanStatus::Owned => FAINT,
                ScanStatus::Blocked => BAD,
            };
            let users =
                (!row.used_by.is_empty()).then(|| format!("used by {}", listed(&row.used_by)));
            let detail = joined(row.reason.iter().chain(&users));
            [Cell::name(&row.secret), Cell::styled(row.state.name(), style), Cell::prose(detail)]
        });
        Table::new(["Secret", "State", "Detail"], rows)
    }

    fn gaps(&self) -> impl Iterator<Item = String> {
        self.unseen.iter().map(|part| format!("Could not see {part}."))
    }
}

impl Report for Scan {
    fn text(&self, ui: &Ui) -> String {
        let gaps: String =
            self.gaps().map(|gap| format!("{NOTABLE}{}{NOTABLE:#}\n", printable(&gap))).collect();
        let (target, table) = (self.target.to_string(), self.table().to_text(ui.width()));
        format!("{}\n{table}{gaps}{}.\n", printable(&target), self.verdict())
    }

    fn markdown(&self) -> Markdown {
        let report = Markdown::new(&self.verdict()).paragraph(&self.target.to_string());
        report.paragraphs(self.gaps()).table(&self.table())
    }
}
