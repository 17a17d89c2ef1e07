//! `sadopt merge-driver --install`

use std::env;
use std::path::Path;

use miette::{Context, IntoDiagnostic};

use crate::cli::{
    Exit, Impact, Invocation, Result, Summary, SummaryLine, WriteArgs, is_on_path, open_repository,
    shell_command,
};
use crate::repo::{ATTRIBUTES_FILE, Access, Git, MERGE_DRIVER, Transaction, with_merge_attributes};

pub fn run(cx: &Invocation<'_>, args: &WriteArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Write)?;
    let (root, setting) = (&repository.root, format!("merge.{MERGE_DRIVER}.driver"));
    let command = format!("{} merge-driver -- %O %A %B %P", program()?);
    let is_configured = Git::at(root.path()).config(&setting)?.as_ref() == Some(&command);
    let (source, text) = root.read(Path::new(ATTRIBUTES_FILE))?;
    let mut transaction = Transaction::default();
    if let Some(text) = with_merge_attributes(repository.layout(), &text.unwrap_or_default()) {
        transaction.write(&source, text);
    }
    let step = |is_done, subject: &str, detail| match is_done {
        true => SummaryLine::new(Impact::Idle, "unchanged", subject, detail),
        false => SummaryLine::new(Impact::Adds, "install", subject, detail),
    };
    let steps = [
        step(transaction.is_empty(), ATTRIBUTES_FILE, "names the files that sadopt merges"),
        step(is_configured, &setting, "tells git in this clone how to call sadopt"),
    ];
    if !is_configured && !args.dry_run {
        Git::at(root.path()).set_config(&setting, &command)?;
    }
    if Summary::new(None, steps).finish(cx, args, None, root, transaction)? {
        cx.ui.next(
            "commit .gitattributes, and run `sadopt merge-driver --install` in every other clone",
        );
    }
    Ok(Exit::DONE)
}

/// The bare name outlives an upgrade that moves the program, so it is used if `PATH` has it.
fn program() -> Result<String> {
    if is_on_path("sadopt") {
        return Ok("sadopt".to_owned());
    }
    let program = env::current_exe().into_diagnostic().context("cannot find sadopt's own path")?;
    Ok(shell_command([&*program.to_string_lossy()]).replace('%', "%%"))
}
