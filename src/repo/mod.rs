//! The user's repository: configuration, inventory, values, backups, and the transaction that
//! changes them.

mod backup;
mod config;
mod editor;
mod error;
#[cfg(test)]
pub(crate) mod examples;
mod files;
mod git;
mod inventory;
mod layout;
mod repository;
mod scaffold;
mod unit_blocks;
mod values;

pub(crate) use self::backup::format::{Backup, BackupOrigin};
pub(crate) use self::backup::store::{BackupFile, backup_copy, backup_files};
pub(crate) use self::config::Config;
pub(crate) use self::editor::{Editor, RepoChange};
pub(crate) use self::error::Error;
pub(crate) use self::files::journal::Recovery;
pub(crate) use self::files::repo_file::RepoFile;
pub(crate) use self::files::root::{Access, Root};
pub(crate) use self::files::transaction::Transaction;
pub(crate) use self::files::yaml_file::YamlFile;
pub(crate) use self::git::branches::Branches;
pub(crate) use self::git::command::Git;
pub(crate) use self::git::history::MergeInput;
pub(crate) use self::git::merge::{MERGE_DRIVER, is_encrypted, merge, with_merge_attributes};
pub(crate) use self::git::work_tree::unmerged_own_files;
pub(crate) use self::inventory::file::Inventory;
pub(crate) use self::layout::{CONFIG_FILE, Layout};
pub(crate) use self::repository::Repository;
pub(crate) use self::scaffold::files::Scaffold;
pub(crate) use self::unit_blocks::UnitBlocks;
pub(crate) use self::values::decrypted::DecryptedValues;
pub(crate) use self::values::file::{ValuesFile, VisibleValues};
pub(crate) use self::values::rekey::stage_rekey;
pub(crate) use self::values::sops_rules::SopsRules;
