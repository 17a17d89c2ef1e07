//! What an apply did, as the cluster shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use miette::miette;
use serde::Serialize;

use crate::adopt::{counted, is_as_planned, listed};
use crate::cli::{
    BAD, Cell, Error, GOOD, Hint, Invocation, Markdown, Planned, Report, Result, Table, Ui,
    Verification, describe, get_secrets, shell_command,
};
use crate::cluster::{LAST_APPLIED, Usage, User, VerifiedCluster};
use crate::model::{Namespace, SecretRef};
use crate::terraform::Action;

#[derive(Serialize)]
pub struct ApplyReport<'a> {
    #[serde(flatten)]
    pub plan: &'a Verification,
    pub dry_run: bool,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Default, Serialize)]
pub struct Outcome {
    pub applied: bool,
    pub backups: Vec<PathBuf>,
    /// The addresses that were taken out of the state.
    pub forgotten: Vec<String>,
    /// The Secrets that were read back as planned.
    written: BTreeSet<SecretRef>,
    not_as_planned: BTreeSet<SecretRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_back_error: Option<String>,
    workloads: Vec<Workload>,
}

/// Something that uses a Secret whose data has changed.
#[derive(Serialize)]
struct Workload {
    namespace: Namespace,
    #[serde(flatten)]
    user: User,
    secrets: Vec<SecretRef>,
    restarted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Outcome {
    pub fn read_back(&mut self, cx: &Invocation<'_>, cluster: &VerifiedCluster, planned: &Planned) {
        let changes =
            planned.plan.secrets.iter().filter(|change| change.change.action.reaches_cluster());
        let changes = Vec::from_iter(
            changes.filter_map(|change| Some((change.secret_after().or(change.secret())?, change))),
        );
        let names = Vec::from_iter(changes.iter().map(|(secret, _)| (*secret).clone()));
        let live = match get_secrets(cx.ui, cluster, &names) {
            Ok(live) => live,
            Err(error) => {
                self.read_back_error = Some(describe(error));
                return;
            }
        };
        // Terraform also calls it an update when it changes only its own record of a Secret.
        let written_to = BTreeSet::from_iter(planned.reviewed.report.secrets_written_to());
        for (secret, change) in changes {
            if !is_as_planned(change, live.get(secret)) {
                self.not_as_planned.insert(secret.clone());
            } else if change.change.action != Action::Update || written_to.contains(secret) {
                self.written.insert(secret.clone());
            }
        }
        let has_old_copy = |secret: &&SecretRef| {
            self.written.contains(secret)
                && live.get(secret).is_some_and(|live| {
                    live.metadata.withheld_annotations.contains_key(LAST_APPLIED)
                })
        };
        for secret in planned.reviewed.report.secrets_with_new_data().filter(has_old_copy) {
            cluster.remove_last_applied(secret).unwrap_or_else(|error| cx.ui.warn(describe(error)));
        }
    }

    pub fn find_workloads(
        &mut self,
        cx: &Invocation<'_>,
        cluster: &VerifiedCluster,
        planned: &Planned,
        restarts: bool,
    ) {
        let changed = planned.reviewed.report.secrets_with_new_data();
        let changed = Vec::from_iter(changed.filter(|secret| self.written.contains(secret)));
        let namespaces = BTreeSet::from_iter(changed.iter().map(|secret| secret.namespace.clone()));
        if namespaces.is_empty() {
            return;
        }
        let usage =
            cluster.secret_users(Some(&Vec::from_iter(namespaces))).unwrap_or_else(|error| Usage {
                unseen: vec![format!("the workloads: {}", describe(error))],
                ..Usage::default()
            });
        usage.unseen.iter().for_each(|part| cx.ui.warn(format!("could not see {part}")));
        let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for secret in changed {
            for user in usage.users.get(secret).into_iter().flatten() {
                users
                    .entry((secret.namespace.clone(), user.clone()))
                    .or_default()
                    .push(secret.clone());
            }
        }
        for ((namespace, user), secrets) in users {
            let restart =
                (restarts && user.can_restart()).then(|| cluster.restart(&namespace, &user));
            let restarted = matches!(restart, Some(Ok(())));
            let error = restart.and_then(Result::err).map(describe);
            self.workloads.push(Workload { namespace, user, secrets, restarted, error });
        }
    }

    /// Says what is left to do, and fails unless all went as planned.
    pub fn conclude(
        &self,
        cx: &Invocation<'_>,
        context: Option<&str>,
        failure: Option<Error>,
    ) -> Result<()> {
        let waiting = self
            .workloads
            .iter()
            .filter(|workload| workload.user.can_restart() && !workload.restarted);
        let commands = waiting.map(|Workload { namespace, user, .. }| {
            let kubeconfig =
                cx.global.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
            let options =
                Vec::from_iter(kubeconfig.chain(context.map(|name| format!("--context={name}"))));
            let workload = user.to_string().to_lowercase();
            let words = ["kubectl", "rollout", "restart", "-n", namespace.as_str(), &workload];
            shell_command(words.into_iter().chain(options.iter().map(String::as_str)))
        });
        let commands = Vec::from_iter(commands);
        if !commands.is_empty() {
            cx.ui.next(format!(
                "these keep the old values until they restart:\n{}",
                commands.join("\n")
            ));
        }
        let some = |secrets: &BTreeSet<SecretRef>| {
            if secrets.is_empty() { "none".to_owned() } else { listed(secrets) }
        };
        let unrestarted = self.workloads.iter().filter(|workload| workload.error.is_some()).count();
        if let Some(failure) = failure {
            let done = match &self.read_back_error {
                Some(error) => format!(
                    "the apply did not finish, and its Secrets cannot be read back ({error})"
                ),
                None => format!(
                    "the apply did not finish (Secrets written: {}; not written: {})",
                    some(&self.written),
                    some(&self.not_as_planned)
                ),
            };
            Err(failure.context(done).hint("run `sadopt apply` again: it does only what is left"))
        } else if let Some(error) = &self.read_back_error {
            Err(miette!("the apply finished, and its Secrets cannot be read back: {error}")
                .hint("`sadopt diff` compares them once the cluster answers"))
        } else if !self.not_as_planned.is_empty() {
            let error = miette!(
                "the apply finished, but {} is not what was planned",
                listed(&self.not_as_planned)
            );
            Err(error.hint(
                "a webhook or a controller may rewrite it; `sadopt diff` shows how it differs",
            ))
        } else if unrestarted > 0 {
            Err(miette!(
                "the apply finished, but {} could not be restarted",
                counted(unrestarted, "workload")
            ))
        } else {
            Ok(())
        }
    }

    fn sentence(&self) -> Option<String> {
        let is_done =
            self.applied && self.not_as_planned.is_empty() && self.read_back_error.is_none();
        is_done.then(|| match self.written.len() {
            0 => "Applied.".to_owned(),
            written => {
                format!("Applied, and read back as planned: {}.", counted(written, "Secret"))
            }
        })
    }

    fn table(&self) -> Table {
        let rows =
            self.workloads.iter().map(|Workload { namespace, user, secrets, restarted, error }| {
                let state = match error {
                    Some(error) => Cell::styled(format!("failed: {error}"), BAD),
                    None if *restarted => Cell::styled("yes", GOOD),
                    None => Cell::prose("no"),
                };
                [Cell::name(namespace), Cell::name(user), Cell::prose(listed(secrets)), state]
            });
        Table::new(["Namespace", "Workload", "Uses", "Restarted"], rows)
    }
}

impl Report for ApplyReport<'_> {
    /// The plan has been shown by now.
    fn text(&self, ui: &Ui) -> String {
        let sentence = self.outcome.sentence().map(|sentence| sentence + "\n");
        sentence.unwrap_or_default() + &self.outcome.table().to_text(ui.width())
    }

    fn markdown(&self) -> Markdown {
        self.plan.markdown().paragraphs(self.outcome.sentence()).table(&self.outcome.table())
    }
}
