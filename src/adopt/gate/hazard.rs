//! The ways in which a plan can harm a Secret, and the fix for each.

use std::fmt;

use serde::Serialize;

use crate::adopt::listed;
use crate::model::{SecretKeyName, SecretRef};

/// A reason not to apply. It names keys, never values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Hazard {
    Deletes,
    Replaces { attributes: Vec<String> },
    DeletesNamespace { secrets: Vec<SecretRef> },
    CreatesAdopted,
    ChangesOnImport { keys: Vec<SecretKeyName> },
    UnknownData,
    DiffersFromStored { keys: Vec<SecretKeyName> },
    NoStoredValues,
    Undeclared,
    UndoesLiveChange { keys: Vec<String> },
    DropsMetadata { keys: Vec<String> },
    TwoAddresses { addresses: Vec<String> },
    IgnoresFields { fields: Vec<&'static str> },
}

impl Hazard {
    /// Whether `--allow` can accept it.
    pub fn can_be_allowed(&self) -> bool {
        matches!(
            self,
            Self::Deletes
                | Self::DeletesNamespace { .. }
                | Self::Replaces { .. }
                | Self::CreatesAdopted
        )
    }

    /// What to do about it, for the Secret that commands know as `name`.
    pub fn fix(&self, name: &str) -> String {
        match self {
            Self::Deletes => format!(
                "put the entry back and run `sadopt release {name}`, or pass `--allow {name}`"
            ),
            Self::Replaces { .. } => {
                format!(
                    "make the entry match the live Secret with `sadopt capture {name}`, or pass \
                     `--allow {name}`"
                )
            }
            Self::CreatesAdopted => format!(
                "`sadopt capture {name}` writes a missing import block; if the Secret was \
                 deleted, `sadopt rollback` restores it, or pass `--allow {name}`"
            ),
            Self::ChangesOnImport { .. } => {
                format!(
                    "`sadopt capture {name}` stores the live values; change them after the import"
                )
            }
            Self::UnknownData | Self::DiffersFromStored { .. } => {
                "Terraform did not get the stored values: plan again under `sadopt exec`, or with \
                 the sops key"
                    .to_owned()
            }
            Self::DeletesNamespace { .. } => {
                format!("keep the namespace, or pass `--allow {name}`")
            }
            Self::Undeclared => {
                "the plan is of another environment or commit; check --env".to_owned()
            }
            Self::NoStoredValues => format!("`sadopt capture {name}` stores them"),
            Self::UndoesLiveChange { .. } => format!(
                "`sadopt capture {name}` keeps the change; to undo it, run `sadopt exec -- \
                 terraform apply -refresh-only` in the unit, and plan again"
            ),
            Self::DropsMetadata { .. } => {
                "make the module pass or ignore them; if they are to go, remove them with kubectl \
                 first"
                    .to_owned()
            }
            Self::IgnoresFields { .. } => {
                "make the module use them, or take them out of the entry".to_owned()
            }
            Self::TwoAddresses { .. } => {
                "keep one entry and import block, and `terraform state rm` the other".to_owned()
            }
        }
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deletes => f.write_str("deletes the Secret"),
            Self::Replaces { attributes } if attributes.is_empty() => {
                f.write_str("deletes and re-creates the Secret")
            }
            Self::Replaces { attributes } => {
                write!(f, "deletes and re-creates the Secret, for {}", listed(attributes))
            }
            Self::DeletesNamespace { secrets } => {
                write!(f, "deletes the namespace, and with it {}", listed(secrets))
            }
            Self::Undeclared => {
                f.write_str("overwrites a Secret that this environment does not declare")
            }
            Self::CreatesAdopted => f.write_str("creates a Secret that is marked `adopt`"),
            Self::ChangesOnImport { keys } => write!(f, "changes {} while importing", listed(keys)),
            Self::UnknownData => f.write_str("sets data that is unknown until the apply"),
            Self::DiffersFromStored { keys } => {
                write!(f, "departs from the stored values in {}", listed(keys))
            }
            Self::NoStoredValues => {
                f.write_str("writes data to an adopted Secret that has no stored values")
            }
            Self::UndoesLiveChange { keys } => {
                write!(f, "undoes a change made in the cluster to {}", listed(keys))
            }
            Self::DropsMetadata { keys } => {
                write!(f, "drops the live labels or annotations {}", listed(keys))
            }
            Self::IgnoresFields { fields } => write!(f, "ignores the entry's {}", listed(fields)),
            Self::TwoAddresses { addresses } => {
                write!(f, "manages the Secret at {}", listed(addresses))
            }
        }
    }
}
