//! One file for each command: its arguments, and a function that runs it.

mod apply;
mod audit;
mod backup;
mod capture;
mod check;
mod completions;
mod create;
mod decrypt;
mod diff;
mod exec;
mod get;
mod imports;
mod init;
mod keys;
mod log;
mod man;
mod merge_driver;
mod migrate;
mod mv;
mod plan;
mod release;
mod rollback;
mod scan;
mod schema;
mod set;
mod unset;
mod verify;

use clap::Subcommand;

use crate::cli::{Exit, Invocation, Result};

#[derive(Subcommand)]
pub enum Command {
    Capture(capture::CaptureArgs),
    Diff(diff::DiffArgs),
    Rollback(rollback::RollbackArgs),
    Apply(apply::ApplyArgs),
    Plan(plan::PlanArgs),
    Backup(backup::BackupArgs),

    Scan(scan::ScanArgs),
    Verify(verify::VerifyArgs),
    Init(init::InitArgs),
    Exec(exec::ExecArgs),
    Decrypt(decrypt::DecryptArgs),
    Release(release::ReleaseArgs),
    Mv(mv::MvArgs),
    Log(log::LogArgs),
    Create(create::CreateArgs),
    Get(get::GetArgs),
    Set(set::SetArgs),
    Unset(unset::UnsetArgs),
    Keys(keys::KeysArgs),
    Migrate(migrate::MigrateArgs),
    MergeDriver(merge_driver::MergeDriverArgs),
    Imports(imports::ImportsArgs),
    Check(check::CheckArgs),
    Audit(audit::AuditArgs),
    Schema(schema::SchemaArgs),
    Completions(completions::CompletionsArgs),
    Man(man::ManArgs),
}

impl Command {
    pub fn run(&self, cx: &Invocation<'_>) -> Result<Exit> {
        match self {
            Self::Capture(args) => capture::run(cx, args),
            Self::Diff(args) => diff::run(cx, args),
            Self::Rollback(args) => rollback::run(cx, args),
            Self::Apply(args) => apply::run(cx, args),
            Self::Plan(args) => plan::run(cx, args),
            Self::Backup(args) => backup::run(cx, args),
            Self::Scan(args) => scan::run(cx, args),
            Self::Verify(args) => verify::run(cx, args),
            Self::Init(args) => init::run(cx, args),
            Self::Exec(args) => exec::run(cx, args),
            Self::Decrypt(args) => decrypt::run(cx, args),
            Self::Release(args) => release::run(cx, args),
            Self::Mv(args) => mv::run(cx, args),
            Self::Log(args) => log::run(cx, args),
            Self::Create(args) => create::run(cx, args),
            Self::Get(args) => get::run(cx, args),
            Self::Set(args) => set::run(cx, args),
            Self::Unset(args) => unset::run(cx, args),
            Self::Keys(args) => keys::run(cx, args),
            Self::Migrate(args) => migrate::run(cx, args),
            Self::MergeDriver(args) => merge_driver::run(cx, args),
            Self::Imports(args) => imports::run(cx, args),
            Self::Check(args) => check::run(cx, args),
            Self::Audit(args) => audit::run(cx, args),
            Self::Schema(args) => schema::run(cx, args),
            Self::Completions(args) => completions::run(cx, args),
            Self::Man(args) => man::run(cx, args),
        }
    }
}
