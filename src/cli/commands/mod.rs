//! One file for each command: its arguments, and a function that runs it.

mod backup;
mod capture;
mod diff;
mod imports;
mod mv;
mod release;
mod rollback;
mod scan;
mod verify;

use clap::Subcommand;

use super::{Exit, Invocation, Result};

#[derive(Subcommand)]
pub enum Command {
    Capture(capture::CaptureArgs),
    Diff(diff::DiffArgs),
    Rollback(rollback::RollbackArgs),
    Backup(backup::BackupArgs),
    Scan(scan::ScanArgs),
    Verify(verify::VerifyArgs),
    Release(release::ReleaseArgs),
    Mv(mv::MvArgs),
    Imports(imports::ImportsArgs),
}

impl Command {
    pub fn run(&self, cx: &Invocation<'_>) -> Result<Exit> {
        match self {
            Self::Capture(args) => capture::run(cx, args),
            Self::Diff(args) => diff::run(cx, args),
            Self::Rollback(args) => rollback::run(cx, args),
            Self::Backup(args) => backup::run(cx, args),
            Self::Scan(args) => scan::run(cx, args),
            Self::Verify(args) => verify::run(cx, args),
            Self::Release(args) => release::run(cx, args),
            Self::Mv(args) => mv::run(cx, args),
            Self::Imports(args) => imports::run(cx, args),
        }
    }
}
