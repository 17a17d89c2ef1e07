//! Plans an environment's unit and judges the plan, for `plan` and `apply`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use miette::Context;
use serde::{Deserialize, Serialize};

use crate::adopt::{LiveVersions, Scope, predict_plan, secrets_to_forget, targets};
use crate::cli::{
    AllowArgs, ChildEnvironment, Invocation, Result, Reviewed, SelectorArgs, Terraform,
    choose_environment, get_secrets, open_repository, program_of, review_for_child,
};
use crate::model::{Module, SecretBytes};
use crate::repo::{Access, UnitBlocks};
use crate::terraform::{AppliedSecret, Instance, Plan, PrivateFile, State};

pub struct Planner<'a> {
    cx: &'a Invocation<'a>,
    pub child: ChildEnvironment,
    pub scope: Scope,
    allow: &'a AllowArgs,
    unit_blocks: UnitBlocks,
    folder: PathBuf,
}

pub struct Planned {
    pub plan: Plan,
    pub reviewed: Reviewed,
    pub next: NextAction,
}

pub enum NextAction {
    /// Terraform made the plan, and it is in this file.
    Apply(PrivateFile),
    /// Terraform cannot plan until these addresses have left the state, so the plan is sadopt's.
    Forget { addresses: Vec<Instance>, state: Option<SecretBytes> },
}

/// What `plan --out` saves beside Terraform's plan.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRecord {
    pub environment: String,
    pub cluster: Option<String>,
    pub fingerprint: String,
    pub scope: Scope,
    pub versions: LiveVersions,
    pub changes: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    pub fn open(
        cx: &'a Invocation<'a>,
        selection: &SelectorArgs,
        allow: &'a AllowArgs,
    ) -> Result<Self> {
        let selector = selection.selector()?;
        let repository = open_repository(cx, Access::Apply)?;
        let env = choose_environment(cx, &repository)?;
        let unit_blocks = repository.unit_blocks(&env)?;
        let child = ChildEnvironment::open(cx, &repository, env)?;
        let mut scope = Scope::WholeUnit;
        if selection.narrows() {
            let released = unit_blocks.blocks().guards().map(|(secret, _)| secret);
            let declared = child.stored.entries.iter().map(|entry| entry.secret.clone());
            let mut selected = BTreeSet::from_iter(declared.chain(released));
            selector.require_clear_exclusions(selected.iter())?;
            selected.retain(|secret| selector.matches(secret));
            if selector.has_labels() {
                let live =
                    get_secrets(cx.ui, &child.cluster, &Vec::from_iter(selected.iter().cloned()))?;
                selected
                    .retain(|secret| live.get(secret).is_some_and(|live| selector.selects(live)));
            }
            selector.require_matches(&selected.iter().collect(), "declared Secret")?;
            if selected.is_empty() {
                return Err(miette::miette!("no declared Secret is selected"));
            }
            scope = Scope::Selected(selected);
        }
        let folder = repository.root.path().join(&unit_blocks.unit.folder);
        Ok(Self { cx, child, scope, allow, unit_blocks, folder })
    }

    pub fn terraform(&self) -> Terraform<'_> {
        let program = program_of(self.cx, &self.unit_blocks.unit);
        Terraform::in_folder(self.cx.ui, &self.child, program, self.folder.clone())
    }

    /// Changes neither the state nor the cluster.
    pub fn plan(&self) -> Result<Planned> {
        self.try_plan().context("nothing was applied")
    }

    fn try_plan(&self) -> Result<Planned> {
        let (blocks, entries) = (self.unit_blocks.blocks(), &self.child.stored.entries);
        let is_narrowed = self.scope != Scope::WholeUnit;
        let has_guards = blocks.guards().next().is_some();
        let needs_state = has_guards
            || (is_narrowed
                && (!blocks.moves().is_empty() || self.child.stored.module != Module::Sadopt));
        let state = if needs_state { self.terraform().state()? } else { State::default() };
        let released =
            secrets_to_forget(&state, blocks, self.unit_blocks.guard_form(), entries, &self.scope);
        if !released.is_empty() {
            return self.predict(&state, &released);
        }
        let mut options = Vec::new();
        if is_narrowed {
            let selected =
                Vec::from_iter(entries.iter().filter(|entry| self.scope.includes(&entry.secret)));
            let mut targets = targets(&selected, &self.unit_blocks.unit, &state, blocks)?;
            // With no target at all, Terraform would plan everything.
            if targets.is_empty() {
                targets.extend(blocks.guards().map(|(_, address)| address.clone()).take(1));
            }
            options
                .extend(targets.iter().map(|address| OsString::from(format!("-target={address}"))));
        }
        self.review_file(self.terraform().plan(&options)?)
    }

    pub fn review_file(&self, file: PrivateFile) -> Result<Planned> {
        let plan = self.terraform().show(file.path())?;
        Ok(Planned { reviewed: self.review(&plan)?, plan, next: NextAction::Apply(file) })
    }

    fn predict(&self, state: &State, released: &[&AppliedSecret]) -> Result<Planned> {
        let stored = &self.child.stored;
        let selected = stored
            .entries
            .iter()
            .map(|entry| entry.secret.clone())
            .filter(|secret| self.scope.includes(secret));
        let live = get_secrets(self.cx.ui, &self.child.cluster, &Vec::from_iter(selected))?;
        let plan = predict_plan(stored, state, &live, released, &self.scope);
        let mut reviewed = self.review(&plan)?;
        reviewed.report.note("Terraform can plan only after `sadopt apply` has made the state forget the released Secrets.");
        reviewed.report.could_not_check("computed data and other resources yet");
        let addresses = released.iter().map(|applied| applied.address.clone()).collect();
        Ok(Planned {
            plan,
            reviewed,
            next: NextAction::Forget { addresses, state: state.json.clone() },
        })
    }

    fn review(&self, plan: &Plan) -> Result<Reviewed> {
        review_for_child(self.cx, &self.child, plan, Some(&self.scope), self.allow)
    }

    pub fn record(&self, reviewed: &Reviewed) -> PlanRecord {
        PlanRecord {
            environment: self.child.env.to_string(),
            cluster: self.child.cluster.identity().observed.id.as_ref().map(ToString::to_string),
            fingerprint: self.child.fingerprint.clone(),
            scope: self.scope.clone(),
            versions: reviewed.versions.clone(),
            changes: reviewed.report.changes(),
        }
    }
}
