//! `sadopt scan`

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::adopt::{Coverage, ScanStatus, joined, listed};
use crate::cli::Exit;
use crate::cli::args::{OutputArgs, SelectorArgs};
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::live::source::Live;
use crate::cli::output::markdown::Markdown;
use crate::cli::output::table::{Cell, Table};
use crate::cli::output::target::Target;
use crate::cli::output::text::{BAD, FAINT, GOOD, NOTABLE, PLAIN, counted, printable};
use crate::cli::output::ui::{Report, Ui};
use crate::cluster::{Usage, User};
use crate::model::SecretRef;
use crate::repo::Access;
use crate::threads::{concurrently, map_all};

/// Show the live Secrets: who owns and uses each, and what can be adopted
///
/// A Secret is adopted, drifted, declared (Terraform makes it), adoptable, owned by something
/// else, or blocked. With fewer rights, or without the sops key, scan shows less and says so.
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
    let dump = cx.dump(args.from.as_deref())?;
    let repository = cx.repository(Access::Read)?;
    let env = cx.environment(&repository)?;
    let entries = repository.inventory.entries(&env)?;
    let read_live = || match cx.live(dump, &env, repository.binding(&env))? {
        Live::Cluster(connection) => {
            let users = || connection.cluster.secret_users(selector.namespaces().as_deref());
            let (found, more) = concurrently(|| connection.select(cx, &selector), users);
            Ok::<_, Error>((found?, more?))
        }
        dump => Ok((dump.select(cx, &env, &selector)?, Usage::default())),
    };
    let (found, stored) = concurrently(read_live, || repository.stored(&env, &cx.keyring));
    let ((target, found), Usage { mut users, unseen }) = found?;
    selector.require_clear_exclusions(found.secrets.keys())?;
    // With part of the cluster out of sight, absence proves nothing.
    let saw_all = found.unseen.is_empty() && !selector.has_labels();
    let (secrets, mut unseen) = (found.secrets, [found.unseen, unseen].concat());
    let stored = match stored {
        Err(error) if error.is_missing_key() => {
            unseen.push("drift: no key decrypts the values file".to_owned());
            None
        }
        stored => Some(stored?),
    };
    for (secret, name) in repository.inventory.password_sources(&env) {
        users.entry(secret).or_default().push(User { kind: "passwordSource", name });
    }

    let statuses = map_all(&secrets, |(name, secret)| {
        (name.clone(), ScanStatus::of(secret, &entries, stored.as_ref(), &repository.config))
    });
    let mut statuses = BTreeMap::from_iter(statuses);
    let record = (ScanStatus::Owned, Some("Helm release record".to_owned()));
    statuses.extend(found.release_records.into_iter().map(|name| (name, record.clone())));
    if saw_all {
        for entry in entries.iter().filter(|entry| selector.matches(&entry.secret)) {
            statuses.entry(entry.secret.clone()).or_insert((ScanStatus::Missing, None));
        }
    }
    let rows = statuses.into_iter().map(|(secret, (state, reason))| Row {
        used_by: users.remove(&secret).unwrap_or_default(),
        secret,
        state,
        reason,
    });
    let secrets: Vec<_> = rows.collect();
    let scan =
        Scan { coverage: secrets.iter().map(|row| row.state).collect(), target, secrets, unseen };
    cx.ui.report(&scan, args.output.output)?;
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
