//! Gathers what the gate needs, and has it judge a plan. Every command that judges one comes here.

use std::collections::BTreeSet;
use std::path::PathBuf;

use miette::miette;

use crate::adopt::{
    Gate, Hazard, LiveVersions, Operation, Reach, Scope, Selector, Verdict, check_plan,
    check_state, emptied_keys, listed, mark_allowed, needed_namespaces, reveal_write_only,
    still_in_state,
};
use crate::cli::{
    AllowArgs, ChildEnvironment, Hint, Invocation, Result, Ui, Verification, get_secrets,
    select_secrets,
};
use crate::cluster::VerifiedCluster;
use crate::model::{EnvName, Histories, Secrets, StoredEnvironment};
use crate::repo::{Access, Repository, read_all_committed, read_histories};
use crate::terraform::{Plan, SecretChange, Unit, UnitError};

/// A plan to judge, and what to judge it against.
pub struct Review<'a> {
    pub repository: &'a Repository,
    pub env: &'a EnvName,
    pub stored: &'a StoredEnvironment,
    /// `None` if the user has no access to any cluster.
    pub cluster: Option<&'a VerifiedCluster>,
    /// `None` if the plan is the user's, and must itself show what it is of.
    pub scope: Option<&'a Scope>,
    pub allow: &'a AllowArgs,
}

/// A plan that has been judged.
pub struct Reviewed {
    pub report: Verification,
    /// The Secrets that the apply would write or delete, as they were when it was judged.
    pub versions: LiveVersions,
    needless_allows: Vec<String>,
}

impl Review<'_> {
    pub fn of(&self, cx: &Invocation<'_>, plan: &mut Plan) -> Result<Reviewed> {
        let unit = match self.repository.unit(self.env) {
            Err(UnitError::Missing(_)) => None,
            unit => Some(unit?),
        };
        let has_inventory = self.repository.has_inventory();
        let resources =
            unit.as_ref().filter(|_| has_inventory).map(Unit::entry_resources).unwrap_or_default();
        let scope = self.scope.cloned().unwrap_or_else(|| Scope::of(plan, &resources));
        let mut reach = Reach::of(plan, &self.stored.entries);
        let applied = || plan.secrets.iter().filter_map(SecretChange::applied);
        if !has_inventory && self.cluster.is_some() {
            reach.secrets.extend(applied().filter_map(|applied| applied.secret.clone()));
        }
        let live = self.cluster.map(|cluster| read_live(cx.ui, cluster, &reach)).transpose()?;
        if let Some((cluster, live)) = self.cluster.zip(live.as_ref()).filter(|_| !has_inventory) {
            check_state(cluster.identity(), applied(), live)?;
        }
        let no_secrets = Secrets::new();
        reveal_write_only(plan, self.stored, live.as_ref().unwrap_or(&no_secrets));
        // A pipeline may verify this plan before it applies the unit that makes the namespaces.
        let cluster = self.cluster.filter(|_| self.scope.is_some());
        let missing_namespaces = cluster
            .map(|cluster| cluster.missing_namespaces(&needed_namespaces(plan)))
            .transpose()?;
        let gate = Gate {
            missing_namespaces: &missing_namespaces.unwrap_or_default(),
            stored: self.stored,
            resources: &resources,
            mocks: unit.as_ref().map_or(&[], |unit| &unit.mocks),
            scope: &scope,
            live: live.as_ref(),
            histories: &Histories::new(),
        };
        let mut verdicts = gate.judge(plan);

        // git and the backups are read only where they could change the verdict.
        let entries_where = |test: &dyn Fn(&Verdict<'_>) -> bool| {
            let found = verdicts.iter().filter(|verdict| verdict.is_entry && test(verdict));
            BTreeSet::from_iter(found.filter_map(|verdict| verdict.secret.cloned()))
        };
        let edited = entries_where(&|verdict| gate.overwrites_edited_key(verdict));
        let in_doubt =
            entries_where(&|verdict| verdict.hazards.iter().any(Hazard::overwrites_live_change));
        let mut histories =
            read_histories(self.repository, self.env, &(&edited | &in_doubt), &cx.keyring)?;
        read_all_committed(self.repository, self.env, &edited, &cx.keyring, &mut histories)?;
        if !histories.is_empty() {
            verdicts = Gate { histories: &histories, ..gate }.judge(plan);
        }
        let mut needless_allows = Vec::new();
        for name in &self.allow.names {
            needless_allows.extend((!mark_allowed(&mut verdicts, name)?).then(|| name.clone()));
        }
        for planned in &plan.secrets {
            if let (Some(secret), keys @ [_, ..]) =
                (planned.secret(), &emptied_keys(planned, self.stored)[..])
            {
                cx.ui.warn(format!("Terraform does not see that {} of {secret} is now empty; `sadopt apply` writes that", listed(keys)));
            }
        }

        let affected = verdicts.iter().flat_map(Verdict::affected_secrets);
        let versions = LiveVersions::of(affected, live.as_ref().unwrap_or(&no_secrets));
        let mut report = Verification::new(cx.ui, self.env.clone(), verdicts, &plan.others);
        if live.is_none() && !reach.is_empty() {
            report.could_not_check(
                "the live Secrets, because no kubeconfig context is set for the environment",
            );
        }
        if let secrets @ [_, ..] =
            &still_in_state(self.stored, live.as_ref().unwrap_or(&no_secrets))[..]
        {
            report.note(format!("The state still holds the values of {}.", listed(secrets)));
        }
        match scope {
            Scope::WholeUnit => {}
            Scope::Selected(_) => report.note("Secrets that were not selected were not looked at."),
            Scope::Part => report.note("The plan is not of the whole secrets unit, and what it leaves out was not looked at."),
        }
        Ok(Reviewed { report, versions, needless_allows })
    }
}

/// Judges a plan that Terraform made, or was given, under `child`.
pub fn review_for_child(
    cx: &Invocation<'_>,
    child: &ChildEnvironment,
    plan: &mut Plan,
    scope: Option<&Scope>,
    allow: &AllowArgs,
) -> Result<Reviewed> {
    let (repository, env) = (&child.reopen(cx, Access::Apply)?, &child.env);
    check_plan(env, &repository.bindings, plan)?;
    Review { repository, env, stored: &child.stored, cluster: Some(&child.cluster), scope, allow }
        .of(cx, plan)
}

impl Reviewed {
    pub fn warn_of_needless_allows(&self, ui: &Ui) {
        for name in &self.needless_allows {
            ui.warn(format!(
                "--allow {name} is not needed: the plan has no finding that it accepts"
            ));
        }
    }

    /// Backs up the Secrets that the apply will change, unless one has changed since the plan.
    pub fn back_up(
        &self,
        cx: &Invocation<'_>,
        child: &ChildEnvironment,
    ) -> Result<Option<PathBuf>> {
        let live = require_unchanged(cx.ui, &child.cluster, &self.versions)?;
        if live.is_empty() {
            return child.reopen(cx, Access::Apply).map(|_| None);
        }
        child.back_up(cx, Operation::Apply, &live, None)
    }
}

/// The live Secrets of `versions`, if they are still at those versions.
pub fn require_unchanged(
    ui: &Ui,
    cluster: &VerifiedCluster,
    versions: &LiveVersions,
) -> Result<Secrets> {
    let live = get_secrets(ui, cluster, &versions.secrets())?;
    match &versions.changed_in(&live)[..] {
        [] => Ok(live),
        changed => Err(miette!(
            "{} changed in the cluster since the plan, so nothing was applied",
            listed(changed)
        )
        .hint("plan again")),
    }
}

fn read_live(ui: &Ui, cluster: &VerifiedCluster, reach: &Reach) -> Result<Secrets> {
    let mut live = get_secrets(ui, cluster, &Vec::from_iter(reach.secrets.iter().cloned()))?;
    if !reach.namespaces.is_empty() {
        let selector = Selector::new(Vec::new(), reach.namespaces.clone(), None, Vec::new())?;
        live.append(&mut select_secrets(ui, cluster, &selector)?.secrets);
    }
    Ok(live)
}
