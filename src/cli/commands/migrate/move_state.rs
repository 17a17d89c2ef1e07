//! Moves a state to the addresses of one form of sadopt's module, and proves that nothing changes.
//!
//! The repository changes first, and then the state. The state is marked until the end, so that a
//! second run finishes the work of one that was killed.

use miette::{Context, miette};

use crate::adopt::{
    Difference, Operation, Scope, UnitVersions, blocks_after_migration, compare, listed,
    still_in_state, store_random_keys,
};
use crate::cli::{
    AllowArgs, ChangeSet, Hint, Impact, Invocation, NextAction, Planned, Planner, Protection,
    Report, Result, Summary, SummaryLine, WriteArgs, draw_password, get_secrets, open_repository,
    open_with_state,
};
use crate::cluster::Purpose;
use crate::model::{
    Entry, EnvName, ModuleForm, Secrets, StoredEnvironment, TERRAFORM_KEYS, TerraformKeys,
};
use crate::repo::{Access, CONFIG_FILE, EarlierFiles, Editor, RepoFile, Transaction, UnitChange};
use crate::terraform::{MigrationMark, State, StateEdit};

pub struct StateMove {
    pub env: EnvName,
    pub form: ModuleForm,
    /// What the module's folder needs.
    pub files: Vec<(RepoFile, String)>,
}

impl StateMove {
    /// `false` if this is a dry run, or there is nothing to do.
    pub fn run(self, cx: &Invocation<'_>, args: &WriteArgs) -> Result<bool> {
        let env = self.env.clone();
        let Some((earlier_state, earlier_files)) = self.change_repository(cx, args)? else {
            return Ok(false);
        };
        let allow = AllowArgs { names: Vec::new() };
        let mut planner = Planner::open(cx, &allow, Some(env), Purpose::Use).context(UNFINISHED)?;
        planner.is_proving = true;
        let (terraform, live) = (planner.terraform(), planner.read_live().context(UNFINISHED)?);
        let edits = planner.versions(&earlier_state, &live).edits_for_migration()?;
        planner.edit_state(&earlier_state, &edits, MigrationMark::Set).context(UNFINISHED)?;
        // Each later push follows on this version, and so fails if anyone else has written since.
        let moved = terraform.state().context(UNFINISHED)?;
        if let Err(error) = prove(cx, &planner) {
            if earlier_state.is_migrating {
                let error =
                    error.context("an interrupted run has moved the state, and it stays moved");
                return Err(error.hint("`sadopt backup --list` shows the first `migrate` backup, which has the state from before"));
            }
            terraform
                .push_state(&moved.reverted_to(&earlier_state)?)
                .context(format!("{error:#}; {UNFINISHED}"))?;
            earlier_files.restore(&planner.child.reopen(cx, Access::Write)?.root)?;
            return Err(error.context("the state and the repository are as they were"));
        }
        // This second push also replaces a local state's backup, which the first one filled.
        planner.edit_state(&moved, &[], MigrationMark::Remove).context(UNFINISHED)?;
        cx.ui.note("The state is moved, and a plan shows no change to any Secret.");
        if let secrets @ [_, ..] = &still_in_state(&planner.child.stored, &live)[..] {
            cx.ui.warn(format!("the state still holds the values of {}, which are computed or repeated in an annotation", listed(secrets)));
        }
        cx.ui.next("commit and push the repository now: the state no longer fits earlier commits");
        Ok(true)
    }

    /// Backs the state up, and records the new form. Gives what a failure has to put back.
    fn change_repository(
        self,
        cx: &Invocation<'_>,
        args: &WriteArgs,
    ) -> Result<Option<(State, EarlierFiles)>> {
        let Self { env, form, files } = self;
        let (child, state) = open_with_state(cx, open_repository(cx, Access::Apply)?, &env, None)?;
        let declared =
            Vec::from_iter(child.stored.entries.iter().map(|entry| entry.secret.clone()));
        let live = get_secrets(cx.ui, &child.cluster, &declared)?;
        let repository = child.reopen(cx, Access::Write)?;
        let (root, layout, editor) =
            (&repository.root, repository.layout(), Editor::open(&repository, &env, &cx.keyring)?);

        let mut keys = TerraformKeys::of(&editor.stored.values);
        match form {
            ModuleForm::Sadopt => keys.set_revision_key(None),
            ModuleForm::WriteOnly if keys.revision_key().is_none() => {
                Protection::WriteOnly.add_key(&mut keys)?
            }
            ModuleForm::WriteOnly => {}
        }
        let mut stored = StoredEnvironment {
            module: form.into(),
            ..repository.stored_with(&env, editor.stored.values.clone())?
        };
        stored.values.extend(TERRAFORM_KEYS.parse().map(|name| (name, keys.0.clone())));
        let (unit, current) =
            (repository.config.read_unit_for(root, &env, form.into())?, editor.unit_blocks()?);
        let blocks = blocks_after_migration(current.blocks(), &unit, &stored.entries)?;
        let versions = UnitVersions {
            stored: &stored,
            state: &state,
            live: &live,
            scope: &Scope::WholeUnit,
            unit: &unit,
            blocks: &blocks,
            guard_form: None,
        };
        let state_edits = versions.edits_for_migration()?;
        if state_edits.is_empty()
            && files.is_empty()
            && editor.stored.module == stored.module
            && !state.is_migrating
        {
            let line = SummaryLine::new(
                Impact::Idle,
                "unchanged",
                unit.folder.display(),
                "its module and its state are in that form",
            );
            Summary::new(Some(child.target()), [line]).finish(
                cx,
                args,
                None,
                root,
                Transaction::default(),
            )?;
            return Ok(None);
        }

        if !state.is_migrating {
            require_in_step(&editor.stored, &live)?;
        }
        let edits = store_random_keys(&stored, &live, draw_password)?;
        let stores = edits.iter().map(|edit| {
            SummaryLine::new(
                Impact::Adds,
                "store",
                &edit.secret,
                "its random keys go into the values file",
            )
        });
        let lines = Vec::from_iter(stores.chain(state_edits.iter().filter_map(summary_line)));
        let own_files = [
            CONFIG_FILE.into(),
            layout.inventory().into(),
            layout.values(&env),
            current.file.path.clone(),
        ];
        let earlier_files = EarlierFiles::read(
            root,
            own_files.into_iter().chain(files.iter().map(|(file, _)| file.path.clone())),
        )?;
        let wrote = ChangeSet::new(&editor, Operation::Migrate, &edits, lines)
            .saving(child.target(), &Secrets::new())
            .saving_state(state.json.clone())
            .with_blocks(blocks)
            .changing_unit(UnitChange { keys: Some(keys), module: Some(form), files })
            .finish(cx, args)?;
        Ok(wrote.then_some((state, earlier_files)))
    }
}

const UNFINISHED: &str = "the migration is not finished, and running it again finishes it";

/// The moved state takes the live data for applied, so a difference would lose its side.
fn require_in_step(stored: &StoredEnvironment, live: &Secrets) -> Result<()> {
    let differs = |entry: &&Entry| {
        let comparison =
            compare(entry, stored.values_of(entry), &stored.module, live.get(&entry.secret));
        comparison
            .differences
            .iter()
            .any(|difference| difference.key().is_some() || *difference == Difference::Missing)
    };
    match &Vec::from_iter(stored.entries.iter().filter(differs).map(|entry| &entry.secret))[..] {
        [] => Ok(()),
        secrets => Err(miette!(
            "the repository and the cluster differ in {}, so nothing was changed",
            listed(secrets)
        )
        .hint("settle that first, with the unit as it was; `sadopt diff` says how")),
    }
}

fn prove(cx: &Invocation<'_>, planner: &Planner<'_>) -> Result<()> {
    let Planned { reviewed, next, .. } = planner.plan()?;
    if matches!(next, NextAction::Apply(_)) && reviewed.report.changes().is_empty() {
        return Ok(());
    }
    cx.ui.aside(&reviewed.report.text(cx.ui));
    Err(miette!("the plan above would change something").hint(
        "give the module the inputs from which it computes the same data, and run this again",
    ))
}

fn summary_line(edit: &StateEdit) -> Option<SummaryLine> {
    Some(match edit {
        StateEdit::Move { from, to } => {
            SummaryLine::new(Impact::Adds, "move", from, format!("to `{to}`"))
        }
        StateEdit::Forget(address) => {
            SummaryLine::new(Impact::Replaces, "forget", address, "it was released")
        }
        StateEdit::Add { address, secret, .. } => {
            SummaryLine::new(Impact::Adds, "adopt", secret, format!("at `{address}`"))
        }
        StateEdit::AddRandom { address, .. } => {
            SummaryLine::new(Impact::Adds, "keep", address, "its random value stays the same")
        }
        StateEdit::SetData(..) | StateEdit::ForgetRandom(_) => return None,
    })
}
