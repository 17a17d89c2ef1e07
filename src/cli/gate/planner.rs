//! Plans an environment's unit and judges the plan, for `plan` and `apply`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use miette::Context;
use serde::{Deserialize, Serialize};

use crate::adopt::{
    EmptiedKeys, LiveVersions, PrepareError, Scope, UnitVersions, has_import_block, is_refreshed,
    may_need_state_edits, plan_emptied_keys, plan_without_changes, predict_plan, targets,
    undrawn_keys,
};
use crate::cli::{
    AllowArgs, ChildEnvironment, Invocation, Result, Reviewed, SelectorArgs, Terraform,
    choose_environment, engine_of, get_secrets, open_repository_or_unit, program_of,
    review_for_child,
};
use crate::cluster::{Evidence, Purpose};
use crate::model::{Entry, EnvName, Module, Secrets};
use crate::repo::{Access, UnitBlocks};
use crate::terraform::{MigrationMark, Plan, PrivateFile, State, StateEdit};

/// From this many Secrets on, a refresh takes longer than reading the state.
const MANY_SECRETS: usize = 100;

pub struct Planner<'a> {
    cx: &'a Invocation<'a>,
    pub child: ChildEnvironment,
    pub scope: Scope,
    allow: &'a AllowArgs,
    unit_blocks: UnitBlocks,
    folder: PathBuf,
    has_inventory: bool,
    /// Whether its plan is the proof of the migration that has marked the state.
    pub is_proving: bool,
}

pub struct Planned {
    pub plan: Plan,
    pub reviewed: Reviewed,
    pub next: NextAction,
    /// The values that become empty, which Terraform does not write.
    pub emptied: Vec<EmptiedKeys>,
}

pub enum NextAction {
    /// Terraform made the plan, and it is in this file.
    Apply(PrivateFile),
    /// Terraform cannot plan until the state has been edited, so the plan is sadopt's forecast.
    EditState { state: State, edits: Vec<StateEdit> },
    /// Likewise, until random keys have been drawn into the values file.
    DrawRandomKeys,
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
    /// For the whole unit.
    pub fn open(
        cx: &'a Invocation<'a>,
        allow: &'a AllowArgs,
        env: Option<EnvName>,
        purpose: Purpose,
    ) -> Result<Self> {
        let repository = open_repository_or_unit(cx, Access::Apply)?;
        let env = env.map_or_else(|| choose_environment(cx, &repository), Ok)?;
        let unit_blocks = repository.unit_blocks(&env)?;
        if unit_blocks.unit.module_folder.is_some() && !repository.module(&env).is_sadopt() {
            return Err(PrepareError::OtherModule.into());
        }
        let child = ChildEnvironment::open(cx, &repository, env, purpose)?;
        let folder = repository.root.path().join(&unit_blocks.unit.folder);
        Ok(Self {
            cx,
            child,
            scope: Scope::WholeUnit,
            allow,
            unit_blocks,
            folder,
            has_inventory: repository.has_inventory(),
            is_proving: false,
        })
    }

    /// The same planner, after a change of the repository.
    pub fn reopen(self) -> Result<Self> {
        let Self { cx, child, scope, allow, .. } = self;
        let env = child.env.clone();
        drop(child);
        Ok(Self { scope, ..Self::open(cx, allow, Some(env), Purpose::Use)? })
    }

    pub fn narrowed_to(mut self, selection: &SelectorArgs) -> Result<Self> {
        let (selector, Self { cx, child, unit_blocks, .. }) = (selection.selector()?, &self);
        if selection.narrows() {
            let released = unit_blocks.blocks().guards().map(|(secret, _)| secret);
            let declared = child.stored.entries.iter().map(|entry| entry.secret.clone());
            let mut selected = BTreeSet::from_iter(declared.chain(released));
            if !self.has_inventory {
                selected.extend(
                    self.terraform().state()?.all_secrets().map(|(_, secret, _)| secret.clone()),
                );
            }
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
            self.scope = Scope::Selected(selected);
        }
        Ok(self)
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
        let (stored, unit, blocks) =
            (&self.child.stored, &self.unit_blocks.unit, self.unit_blocks.blocks());
        let selected = Vec::from_iter(
            stored.entries.iter().filter(|entry| self.scope.includes(&entry.secret)),
        );
        let live = self.read_live()?;
        let is_narrowed = self.scope != Scope::WholeUnit;
        let imports_missing = |entry: &&Entry| {
            !live.contains_key(&entry.secret) && has_import_block(entry, unit, blocks)
        };
        let may_skip_refresh = !is_narrowed && selected.len() >= MANY_SECRETS;
        let needs_state = may_skip_refresh
            || stored.module == Module::WriteOnly
            || blocks.guards().next().is_some()
            || selected.iter().any(imports_missing)
            || (is_narrowed && (!blocks.moves().is_empty() || !stored.module.is_sadopt()));

        let mut state = None;
        if needs_state {
            let pulled = self.terraform().state()?;
            let versions = self.versions(&pulled, &live);
            let edits = versions.edits_before_plan()?;
            if selected.iter().any(|entry| !undrawn_keys(stored, entry).is_empty()) {
                return self.forecast(predict_plan(&versions, &edits), NextAction::DrawRandomKeys);
            } else if !edits.is_empty() {
                return self.forecast(
                    predict_plan(&versions, &edits),
                    NextAction::EditState { state: pulled, edits },
                );
            }
            // A plan with changes is always made with a refresh, which also shows that the provider
            // reaches this cluster.
            if may_skip_refresh
                && is_refreshed(&pulled, &live)
                && !predict_plan(&versions, &[]).has_changes()
                && let Some(file) = self.terraform().plan_if_empty()?
            {
                return self.review(plan_without_changes(&pulled), NextAction::Apply(file));
            }
            state = Some(pulled);
        }

        let targets = targets(&self.versions(state.as_ref().unwrap_or(&State::default()), &live))?;
        let mut options = Vec::from_iter(
            targets.iter().map(|address| OsString::from(format!("-target={address}"))),
        );
        // Another provider's API may limit its rate.
        if state.as_ref().is_some_and(|state| !state.has_other_resources) {
            options.extend(Terraform::more_parallelism());
        }
        let file = self.terraform().plan(&options)?;
        let plan = self.terraform().show(file.path())?;
        if may_need_state_edits(&plan, &stored.entries, &live) {
            let state = state.map_or_else(|| self.terraform().state(), Ok)?;
            let versions = self.versions(&state, &live);
            let mut edits = versions.edits_before_plan()?;
            edits.extend(versions.recover_random_values(&plan, &edits));
            if !edits.is_empty() {
                return self.forecast(
                    predict_plan(&versions, &edits),
                    NextAction::EditState { state, edits },
                );
            }
        }
        self.review(plan, NextAction::Apply(file))
    }

    /// The declared Secrets in the scope that exist.
    pub fn read_live(&self) -> Result<Secrets> {
        let declared = self.child.stored.entries.iter().map(|entry| entry.secret.clone());
        get_secrets(
            self.cx.ui,
            &self.child.cluster,
            &Vec::from_iter(declared.filter(|secret| self.scope.includes(secret))),
        )
    }

    pub fn versions<'v>(&'v self, state: &'v State, live: &'v Secrets) -> UnitVersions<'v> {
        let (unit, blocks, guard_form) =
            (&self.unit_blocks.unit, self.unit_blocks.blocks(), self.unit_blocks.guard_form());
        UnitVersions {
            stored: &self.child.stored,
            state,
            live,
            scope: &self.scope,
            unit,
            blocks,
            guard_form,
        }
    }

    /// Pushes `state` with `edits` made.
    pub fn edit_state(
        &self,
        state: &State,
        edits: &[StateEdit],
        mark: MigrationMark,
    ) -> Result<()> {
        let engine = engine_of(self.cx, &self.unit_blocks.unit);
        self.terraform().push_state(&state.edited(edits, engine, mark)?)
    }

    pub fn review_file(&self, file: PrivateFile) -> Result<Planned> {
        self.review(self.terraform().show(file.path())?, NextAction::Apply(file))
    }

    fn forecast(&self, plan: Plan, next: NextAction) -> Result<Planned> {
        let step = match next {
            NextAction::DrawRandomKeys => "drawn the random keys into the values file",
            _ => "edited the state",
        };
        let mut planned = self.review(plan, next)?;
        planned.reviewed.report.note(format!(
            "Terraform can plan only after `sadopt apply` has {step}, so this is a forecast."
        ));
        planned.reviewed.report.could_not_check("computed data and other resources yet");
        Ok(planned)
    }

    fn review(&self, mut plan: Plan, next: NextAction) -> Result<Planned> {
        plan.is_migrating &= !self.is_proving;
        let emptied = plan_emptied_keys(&mut plan, &self.child.stored, &self.scope);
        let mut reviewed =
            review_for_child(self.cx, &self.child, &mut plan, Some(&self.scope), self.allow)?;
        let identity = self.child.cluster.identity();
        if let Evidence::Rebuilt(former) = &identity.evidence {
            reviewed.report.note(format!(
                "The apply binds `{}` anew, {}.",
                self.child.env,
                identity.change_from(former)
            ));
        }
        Ok(Planned { plan, reviewed, next, emptied })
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
