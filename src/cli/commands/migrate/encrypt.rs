//! `sadopt migrate state --encrypted`
//!
//! While it runs, the unit can read the state in its old form and in its new one. So it may be killed
//! at any step, and a second run finishes its work.

use miette::{Context, miette};

use super::warn_of_older_states;
use crate::adopt::Operation;
use crate::cli::{
    ChangeSet, ChildEnvironment, Exit, Impact, Invocation, Protection, Result, SummaryLine,
    Terraform, WriteArgs, choose_environment, open_repository, open_with_state, program_of,
};
use crate::cluster::Purpose;
use crate::model::{Secrets, TerraformKeys};
use crate::repo::{Access, Editor, Repository, UnitChange};
use crate::terraform::{ENCRYPTION_FILE, Engine, encryption_file};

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
    let is_renewal = text.as_ref().is_some_and(|text| !text.contains("unencrypted"));
    if keys.passphrases().is_empty() || (is_renewal && keys.passphrases().len() == 1) {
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
        let detail = if is_renewal {
            "its state gets a new passphrase"
        } else {
            "its state and plans, under a passphrase in the values file"
        };
        let line = SummaryLine::new(Impact::Replaces, "encrypt", unit.folder.display(), detail);
        let change_set = ChangeSet::new(&editor, Operation::Migrate, &[], [line])
            .changing_unit(change(&repository, &keys, !is_renewal)?);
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
            terraform.push_state(&state.edited(&[], Engine::OpenTofu, true)?)?;
            terraform.push_state(&terraform.state()?.edited(&[], Engine::OpenTofu, false)?)?;
        }
        keys.drop_old_passphrases();
        let repository = child.reopen(cx, Access::Write)?;
        let editor = Editor::open(&repository, &env, &cx.keyring)?;
        ChangeSet::new(&editor, Operation::Settings, &[], [])
            .changing_unit(change(&repository, &keys, false)?)
            .write_unasked(cx)
            .map(drop)
    };
    finish().context("the migration is not finished, and running it again finishes it")?;
    cx.ui.note("The state is encrypted.");
    warn_of_older_states(cx, &folder);
    cx.ui.next(
        "commit and push the repository now: nobody can read the state without the new passphrase",
    );
    Ok(Exit::DONE)
}
