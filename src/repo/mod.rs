//! The user's repository: configuration, inventory, values, backups, and the transaction that
//! changes them.

mod backup;
mod config;
mod config_edits;
mod editor;
mod error;
#[cfg(test)]
pub(crate) mod examples;
mod files;
mod git;
mod module_files;
mod past;
mod without_inventory;

mod inventory;
mod layout;
mod repository;
mod saved_plan;
mod scaffold;
mod unit_blocks;
mod values;

pub(crate) use self::backup::format::{Backup, BackupError, BackupOrigin, MARKER};
pub(crate) use self::backup::record::EditRecord;
pub(crate) use self::backup::store::{
    BACKUPS, BackupFile, NEWEST_BACKUP, backup_copy, backup_files, find_cleaned_backup,
    stage_backup,
};
pub(crate) use self::config::Config;
pub(crate) use self::config_edits::{binding_edits, module_edit, own_values_edit};
pub(crate) use self::editor::{Editor, RepoChange, UnitChange};
pub(crate) use self::error::Error;
pub(crate) use self::files::earlier_files::EarlierFiles;
pub(crate) use self::files::journal::{JOURNAL_FILE, Journal, Recovery, Replacement, recover};
pub(crate) use self::files::repo_file::{FileStamp, RepoFile, if_present};
pub(crate) use self::files::root::{Access, Root, has_terraform_files};
pub(crate) use self::files::transaction::Transaction;
pub(crate) use self::files::yaml_file::{YamlFile, map_at};
pub(crate) use self::git::branches::Branches;
pub(crate) use self::git::command::{Git, GitError};
pub(crate) use self::git::history::{MergeInput, read_from_git};
pub(crate) use self::git::merge::{
    ATTRIBUTES_FILE, MERGE_DRIVER, is_encrypted, merge, stage_merge_attributes,
    with_merge_attributes,
};
pub(crate) use self::git::objects::FileReader;
pub(crate) use self::git::patterns::{IGNORE_FILE, pattern, with_lines};
pub(crate) use self::git::work_tree::{is_in_gitignore, stage_exclude, unmerged_own_files};
pub(crate) use self::inventory::entry_yaml::EntryError;
pub(crate) use self::inventory::file::Inventory;
pub(crate) use self::layout::{
    CONFIG_FILE, DEFAULT_INVENTORY, DEFAULT_VALUES, DEFAULT_VALUES_PATH, Layout, LayoutError,
};
pub(crate) use self::module_files::ModuleFiles;
pub(crate) use self::past::evidence::{read_all_committed, read_backups, read_histories};
pub(crate) use self::past::excerpts::Excerpts;
pub(crate) use self::past::log::{CommitLog, LogQuery, read_log};
pub(crate) use self::repository::Repository;
pub(crate) use self::saved_plan::{SavedPlan, is_free_for_plan};
pub(crate) use self::scaffold::files::Scaffold;
pub(crate) use self::unit_blocks::UnitBlocks;
pub(crate) use self::values::decrypted::{DecryptedValues, OldValues, terraform_keys_edit};
pub(crate) use self::values::file::{ValuesFile, VisibleValues};
pub(crate) use self::values::migrate::ValuesMigration;
pub(crate) use self::values::named_in_hcl::require_unit_reads_own_values;
pub(crate) use self::values::rekey::stage_backups_rekey;
pub(crate) use self::values::removed_readers::{Exposure, RemovedReader, read_exposures};
pub(crate) use self::values::sops_rules::SopsRules;
pub(crate) use self::without_inventory::DEFAULT_ENVIRONMENT;
