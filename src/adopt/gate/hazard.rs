//! The ways in which a plan can harm a Secret, and the fix for each.

use std::fmt;

use serde::Serialize;

use crate::adopt::{Side, capture_only, listed};
use crate::model::{Namespace, SecretKeyName, SecretRef};

/// A reason not to apply. It names keys, never values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Hazard {
    Deletes,
    Replaces {
        attributes: Vec<String>,
    },
    DeletesNamespace {
        secrets: Vec<SecretRef>,
    },
    DeletesRelease {
        secrets: Vec<SecretRef>,
    },
    /// A resource of another type deletes the Secret, or the keys that it wrote.
    RemovedWithResource {
        address: String,
        is_whole: bool,
    },
    CreatesAdopted,

    CreatesExisting,
    /// The live Secret is not the object that the plan was made for.
    Stale,
    NotInPlan,
    NotSelected,
    /// A resource of another type writes to a declared Secret.
    WritesDeclared,
    LeavesWriteOnly,
    ImportsWriteOnly,
    /// A migration was interrupted before a plan had shown that it changes nothing.
    UnfinishedMigration,
    /// The plan shows a write-only update of an immutable Secret, which the API server will refuse.
    ChangesImmutable,
    /// The live data is not the stored data, and being write-only it is not compared.
    UnseenDifference {
        keys: Vec<SecretKeyName>,
    },
    NoNamespace {
        namespace: Namespace,
    },
    Empties {
        keys: Vec<SecretKeyName>,
    },
    WritesMock {
        keys: Vec<SecretKeyName>,
    },

    ChangesOnImport {
        keys: Vec<SecretKeyName>,
    },
    UnknownData,
    DiffersFromStored {
        keys: Vec<SecretKeyName>,
    },
    NoStoredValues,
    MismatchedKey,
    Undeclared,
    UndoesLiveChange {
        /// Keys of the data, then labels and annotations.
        keys: Vec<String>,
        changed_in: Side,
        /// The keys that `capture --only` can take without discarding a stored change.
        #[serde(skip)]
        capturable: Vec<SecretKeyName>,
    },
    DropsMetadata {
        keys: Vec<String>,
    },
    TwoAddresses {
        addresses: Vec<String>,
    },
    IgnoresFields {
        fields: Vec<&'static str>,
    },
}

impl Hazard {
    pub fn overwrites_live_change(&self) -> bool {
        matches!(self, Self::ChangesOnImport { .. } | Self::UndoesLiveChange { .. })
    }

    /// Whether `--allow` can accept it.
    pub fn can_be_allowed(&self) -> bool {
        matches!(
            self,
            Self::Deletes
                | Self::DeletesNamespace { .. }
                | Self::Replaces { .. }
                | Self::CreatesAdopted
                | Self::DeletesRelease { .. }
                | Self::NotInPlan
                | Self::UnfinishedMigration
                | Self::NoNamespace { .. }
                | Self::UnseenDifference { .. }
                | Self::RemovedWithResource { .. }
                | Self::DropsMetadata { .. }
                | Self::WritesDeclared
                | Self::Empties { .. }
                | Self::WritesMock { .. }
                | Self::ChangesOnImport { .. }
                | Self::UndoesLiveChange { .. }
        )
    }

    /// Like [`Self::fix`], for a Secret that the unit's own resource manages without an entry.
    pub fn fix_without_entry(&self, name: &str) -> String {
        let first_choice = match self {
            Self::Deletes => {
                "keep its resource, or make the state forget it with a `removed` block or `state rm`"
            }
            Self::Replaces { .. } => "make its resource match the live Secret",
            Self::UndoesLiveChange { .. } | Self::ChangesOnImport { .. } => {
                "make the same change in the configuration"
            }
            Self::DropsMetadata { .. } => {
                "declare them in its resource, or put them under `ignore_changes`"
            }
            Self::CreatesExisting => return "import it with an `import` block".to_owned(),
            _ => return self.fix(name),
        };
        format!("{first_choice}, or pass `--allow {name}`")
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
                        Self::CreatesAdopted => format!("`sadopt apply` finds out whether it was deleted, or pass `--allow {name}`"),
Self::CreatesExisting => format!("`sadopt capture {name}` and `sadopt apply` adopt it instead"),
Self::UnfinishedMigration => format!("run the `sadopt migrate` command again or, if the change is meant, pass `--allow {name}`"),
Self::ImportsWriteOnly => "remove the import block; `sadopt apply` adopts it without one".to_owned(),
Self::ChangesImmutable => "delete the Secret, and `sadopt apply` creates it with the stored values".to_owned(),
Self::UnseenDifference { .. } => format!("`sadopt apply {name}` settles it, or pass `--allow {name}`"),
Self::NoNamespace { namespace } => format!("apply the unit that makes it, or run `kubectl create namespace {namespace}`; if this unit makes it, pass `--allow {name}`"),
Self::RemovedWithResource { address, .. } => format!("make the state forget `{address}`, with a `removed` block or `state rm`, or pass `--allow {name}`"),
            Self::Stale => "plan again".to_owned(),
            Self::NotInPlan => format!(
                "plan the whole unit, and mend any error in it; if the module leaves the entry out \
                 on purpose, pass `--allow {name}`"
            ),
            Self::NotSelected => "select it too, or give no selector".to_owned(),
            Self::WritesDeclared => format!(
                "take the other resource out of the configuration and the state, or pass `--allow {name}`"
            ),
            Self::LeavesWriteOnly => {
                "keep `data_wo`, or `terraform state rm` the Secret and import it again".to_owned()
            }
            Self::Empties { .. } => {
                format!("set the variable or output that it is computed from, or pass `--allow {name}`")
            }
            Self::WritesMock { .. } => {
                format!("apply the unit that it depends on first, or pass `--allow {name}`")
            }
            Self::DeletesRelease { .. } => format!(
                "annotate them with `helm.sh/resource-policy: keep` in the chart first, or pass `--allow {name}`"
            ),
            Self::UndoesLiveChange { capturable, .. } if !capturable.is_empty() => format!(
                "`{}` keeps the change, and `--allow {name}` undoes it",
                capture_only(name, capturable)
            ),
            Self::UndoesLiveChange { changed_in: Side::Cluster, .. } => {
                format!("make the same change in the inventory or its source, or undo it with `--allow {name}`")
            }
            Self::UndoesLiveChange { .. } | Self::ChangesOnImport { .. } => format!(
                "choose between the two: `--allow {name}` writes the stored value, and \
                 `sadopt capture {name}` takes the live one; a backup keeps the other"
            ),
Self::UnknownData | Self::DiffersFromStored { .. } => {
                "Terraform did not get the stored values: see that the module reads INFRA_SECRET_VALUES_FILE, and that sadopt runs the plan"
                    .to_owned()
            }
            Self::DeletesNamespace { .. } => {
                format!("keep the namespace, or pass `--allow {name}`")
            }
            Self::Undeclared => {
                "the plan is of another environment or commit; check --env".to_owned()
            }
            Self::MismatchedKey => format!("store the other of the two with `sadopt set {name} KEY`"),
            Self::NoStoredValues => format!("`sadopt capture {name}` stores them"),
            Self::DropsMetadata { .. } => {
                format!("declare them in the entry, or make the module ignore them, or pass `--allow {name}`")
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
            Self::DeletesRelease { secrets } => {
                write!(f, "uninstalls the Helm release, and with it {}", listed(secrets))
            }
            Self::RemovedWithResource { is_whole: true, .. } => f.write_str("deletes the Secret"),
            Self::RemovedWithResource { .. } => f.write_str("removes the keys that it wrote"),
            Self::ImportsWriteOnly => f.write_str(
                "imports into a write-only resource, which reads the values into the state",
            ),
            Self::UnfinishedMigration => {
                f.write_str("writes to it over a state whose migration did not finish")
            }
            Self::ChangesImmutable => f.write_str("changes the data of an immutable Secret"),
            Self::UnseenDifference { keys } => write!(
                f,
                "the live {} differs from the stored, and Terraform does not see it",
                listed(keys)
            ),
            Self::NoNamespace { namespace } => {
                write!(f, "its namespace `{namespace}` does not exist")
            }
            Self::MismatchedKey => {
                f.write_str("leaves a `tls.key` that is not the private key of `tls.crt`")
            }
            Self::CreatesExisting => f.write_str("creates a Secret that exists"),
            Self::Stale => {
                f.write_str("the Secret has been deleted or re-created since it was read")
            }
            Self::NotInPlan => f.write_str("the Secret is declared, and the plan lacks it"),
            Self::NotSelected => f.write_str("writes to a Secret that was not selected"),
            Self::WritesDeclared => f.write_str("a second resource writes to a declared Secret"),
            Self::LeavesWriteOnly => {
                f.write_str("goes from write-only data to `data`, which empties the Secret")
            }
            Self::Empties { keys } => write!(f, "empties a computed value in {}", listed(keys)),
            Self::WritesMock { keys } => write!(f, "writes a mock output to {}", listed(keys)),
            Self::UndoesLiveChange { keys, .. } => {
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
