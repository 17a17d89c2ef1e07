//! The commands that change Secrets, and what each one needs before it writes.

use crate::adopt::{CaptureEffect, SetEffect, counted};
use crate::model::{EnvName, Module, SecretEdit};

/// What a command is about to do. Each rule below must say something about a new variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `is_bulk` means that the user did not name every Secret. `shares_cluster` means that the
    /// capture would bind the environment to another one's cluster.
    Capture {
        is_bulk: bool,
        shares_cluster: bool,
    },
    Create,
    Set(SetEffect),
    Unset,
    Rename,
    Release,
    /// `skips_later_work` means that the user goes back past other commands, and may not know of them.
    Rollback {
        writes_to_cluster: bool,
        skips_later_work: bool,
    },
    Backup,
    /// It saves the live Secrets, or the state, that Terraform is about to change.
    Apply,
    /// It saves the live Secrets that a command of the user's might overwrite.
    Exec,
    /// It changes settings or keys as the last part of another operation, and no Secret.
    Settings,
    /// It saves the state, which is about to be moved or encrypted.
    Migrate,
    /// It follows up on a merge that dropped one side's entries.
    Merge,
}

impl Operation {
    /// The command's name, which its backup records.
    pub fn command(self) -> &'static str {
        match self {
            Self::Capture { .. } => "capture",
            Self::Create => "create",
            Self::Set(_) => "set",
            Self::Unset => "unset",
            Self::Rename => "mv",
            Self::Release => "release",
            Self::Rollback { .. } => "rollback",
            Self::Backup => "backup",
            Self::Apply => "apply",
            Self::Settings => "settings",
            Self::Migrate => "migrate",
            Self::Merge => "merge",
            Self::Exec => "exec",
        }
    }

    /// Whether it saves live Secrets even when it changes nothing in the repository.
    pub fn always_backs_up(self) -> bool {
        matches!(
            self,
            Self::Backup
                | Self::Apply
                | Self::Exec
                | Self::Migrate
                | Self::Rollback { writes_to_cluster: true, .. }
        )
    }

    /// Whether its backup is copied to `backup.yaml`.
    pub fn copies_backup(self) -> bool {
        matches!(self, Self::Capture { .. } | Self::Backup)
    }

    /// Whether the unit's blocks must be worked out anew. A capture that changes no entry still
    /// puts back a missing import block.
    pub fn needs_blocks(self, edits: &[SecretEdit]) -> bool {
        matches!(self, Self::Capture { .. })
            || edits.iter().any(|edit| edit.before.entry != edit.after.entry)
    }

    /// Whether a pruned import block comes back. The state may have been lost since it was applied,
    /// and Terraform ignores the block if it was not.
    pub fn imports_again(self) -> bool {
        matches!(self, Self::Capture { is_bulk: false, .. })
    }

    /// What to ask before writing. `None` where the user has named all that changes, and no value
    /// gives way to another.
    pub fn question(self, env: &EnvName, edits: &[SecretEdit], module: &Module) -> Option<String> {
        match self {
            Self::Capture { is_bulk, shares_cluster } => {
                let replaces =
                    edits.iter().any(|edit| CaptureEffect::of(edit, module).replaces_data());
                let changed =
                    counted(edits.iter().filter(|edit| edit.is_change()).count(), "Secret");
                (is_bulk || shares_cluster || replaces)
                    .then(|| format!("Capture {changed} into {env}?"))
            }
            Self::Set(_) if edits.len() > 1 => {
                Some(format!("Replace the value in {}?", counted(edits.len(), "Secret")))
            }
            Self::Set(SetEffect::Overwrites | SetEffect::OverridesComputed) | Self::Unset => {
                Some("Replace what the Secret has now?".to_owned())
            }
            Self::Rollback { writes_to_cluster, skips_later_work } => {
                let reverts =
                    |edit: &SecretEdit| edit.before.entry.is_some() && edit.after.entry.is_some();
                (writes_to_cluster || skips_later_work || edits.iter().any(reverts))
                    .then(|| format!("Roll {env} back?"))
            }
            Self::Migrate => Some(format!("Migrate the state of {env}?")),
            Self::Set(SetEffect::Adds | SetEffect::Unchanged)
            | Self::Settings
            | Self::Merge
            | Self::Create
            | Self::Rename
            | Self::Release
            | Self::Backup
            | Self::Apply
            | Self::Exec => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    #[test]
    fn a_named_capture_asks_only_if_it_replaces_data() {
        let asks = |is_bulk, before| {
            let edits = [edit(before, stored(entry("adopt: true"), "k=live"))];
            let capture = Operation::Capture { is_bulk, shares_cluster: false };
            capture.question(&"stage".parse().unwrap(), &edits, &Module::Sadopt).is_some()
        };
        assert!(!asks(false, undeclared()) && asks(true, undeclared()));
        assert!(asks(false, stored(entry("adopt: true"), "k=stored")));
        assert!(asks(false, stored(entry("type: s3"), "")));
    }
}
