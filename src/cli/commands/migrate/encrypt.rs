//! `sadopt migrate state --encrypted`
//!
//! While it runs, the unit can read the state in its old form and in its new one. So it may be killed
//! at any step, and a second run finishes its work.

use miette::{Context, miette};

use super::warn_of_older_states;
use crate::adopt::Operation;
use crate::cli::{
    ChangeSet, ChildEnvironment, Exit, Hint, Impact, Invocation, Protection, Result, SummaryLine,
    Terraform, WriteArgs, choose_environment, open_repository, open_with_state, program_of,
};
use crate::cluster::Purpose;
use crate::model::{Secrets, TerraformKeys};
use crate::repo::{Access, Editor, Repository, UnitChange};
use crate::terraform::{ENCRYPTION_FILE, Engine, MigrationMark, encryption_file};

pub fn run(cx: &Invocation<'_>, args: &WriteArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Apply)?;
    let env = choose_environment(cx, &repository)?;
    let unit = repository.unit(&env)?;
    Protection::Encryption.require(cx, &unit)?;
    let (path, folder) =
        (unit.folder.join(ENCRYPTION_FILE), repository.root.path().join(&unit.folder));
    let text = repository.root.read_utf8(&path)?.1.map(|text| text.replace("\r\n", "\n"));
    if unit.has_encryption() && text.is_none() {
        return Err(miette!(
            "{} has an `encryption` block of its own, which stays as it is",
            unit.folder.display()
        ));
    }
    let (child, state) = open_with_state(cx, repository, &env, None)?;

    let mut keys = TerraformKeys::of(&child.stored.values);
    let reads_clear = text.is_none_or(|text| text == encryption_file(&keys, true));
    let was_interrupted = keys.passphrases().len() > usize::from(!reads_clear);
    if state.is_migrating && !was_interrupted {
        return Err(miette!("another migration of this state has not finished")
            .hint("run that one again first"));
    } else if !was_interrupted {
        Protection::Encryption.add_key(&mut keys)?;
    }
    let change =
        |repository: &Repository, keys: &TerraformKeys, reads_clear| -> Result<UnitChange> {
            let file = (repository.root.observe(&path)?, encryption_file(keys, reads_clear));
            Ok(UnitChange { keys: Some(keys.clone()), module: None, files: vec![file] })
        };
    {
        let repository = child.reopen(cx, Access::Write)?;
        let editor = Editor::open(&repository, &env, &cx.keyring)?;
        let detail = if reads_clear {
            "its state and plans, under a passphrase in the values file"
        } else {
            "its state gets a new passphrase"
        };
        let line = SummaryLine::new(Impact::Replaces, "encrypt", unit.folder.display(), detail);
        let change_set = ChangeSet::new(&editor, Operation::Migrate, &[], [line])
            .changing_unit(change(&repository, &keys, reads_clear)?);
        if !change_set
            .saving(child.target(), &Secrets::new())
            .saving_state(state.json.clone())
            .finish(cx, args)?
        {
            return Ok(Exit::DONE);
        }
    }
    drop(child);

    let mut finish = || -> Result<()> {
        let child = ChildEnvironment::open(
            cx,
            &open_repository(cx, Access::Apply)?,
            env.clone(),
            Purpose::Use,
        )?;
        let terraform = Terraform::in_folder(cx.ui, &child, program_of(cx, &unit), folder.clone());
        if state.json.is_some() {
            // The second push replaces a local state's backup, which the first one filled.
            terraform.push_state(&state.edited(&[], Engine::OpenTofu, MigrationMark::Set)?)?;
            terraform.push_state(&terraform.state()?.edited(
                &[],
                Engine::OpenTofu,
                MigrationMark::Remove,
            )?)?;
        }
        keys.drop_old_passphrases();
        let repository = child.reopen(cx, Access::Write)?;
        let editor = Editor::open(&repository, &env, &cx.keyring)?;
        ChangeSet::new(&editor, Operation::Settings, &[], [])
            .changing_unit(change(&repository, &keys, false)?)
            .write_unasked(cx)
            .map(drop)
    };
    finish().context("the migration is not finished; keep the changed files, which have the passphrase, and run it again")?;
    cx.ui.note("The state is encrypted.");
    warn_of_older_states(cx, &folder);
    cx.ui.next(
        "commit and push the repository now: nobody can read the state without the new passphrase",
    );
    Ok(Exit::DONE)
}
