//! Each command, in a file that has its name.

mod apply;
mod audit;
mod backups;
mod capture;
mod check;
mod create;
mod diff;
mod diff_base;
mod exec;
mod get_set_unset;
mod init;
mod init_unit;
mod keys;
mod log;
mod merge_driver;
mod mv_release_imports;
mod recovery;
mod rollback;
mod scan;
mod set_everywhere;
mod verify;
mod without_set_up;
