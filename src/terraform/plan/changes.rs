//! What `terraform show -json` prints for a saved plan. It holds values in clear, so no error
//! quotes it.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use miette::Diagnostic;
use serde::Serialize;
use serde_json::Value as Json;

use crate::model::SecretRef;
use crate::terraform::{Instance, Object, PlannedSecret, RandomAddress};

#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum PlanError {
    #[error("it is {0}")]
    #[diagnostic(help("{}", PlanError::HOW_TO_MAKE_ONE))]
    NotAPlan(&'static str),
    #[error("the JSON is cut short")]
    #[diagnostic(help("{}", PlanError::HOW_TO_MAKE_ONE))]
    Truncated,
    #[error("the JSON is not a plan's at line {0}, column {1}")]
    #[diagnostic(help("{}", PlanError::HOW_TO_MAKE_ONE))]
    Malformed(usize, usize),
    #[error("it has format version {0:?}, and this sadopt reads version 1")]
    #[diagnostic(help("upgrade sadopt"))]
    Version(String),
    #[error("Terraform failed to finish this plan")]
    #[diagnostic(help("mend its error and plan again"))]
    Errored,
    #[error("it leaves out Secrets, as when Terraform stopped at an error or was given -target")]
    #[diagnostic(help("plan the whole unit"))]
    Unfinished,
}

impl PlanError {
    pub const HOW_TO_MAKE_ONE: &str = "save the plan with `terraform plan -out=plan.tfplan`, then \
                                       pass the output of `terraform show -json plan.tfplan`";
}

impl From<serde_json::Error> for PlanError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Truncated } else { Self::Malformed(error.line(), error.column()) }
    }
}

/// What an apply does to a resource instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Nothing, apart from an import or a move.
    None,
    Create,
    Update,
    /// Deletes it and creates it, in either order.
    Replace,
    Delete,
    /// Takes it out of the state, and leaves it alive.
    Forget,
}

impl Action {
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Replace)
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }

    pub fn reaches_cluster(self) -> bool {
        !matches!(self, Self::None | Self::Forget)
    }

    pub(super) fn of(actions: &[&str]) -> Self {
        let has = |action| actions.contains(&action);
        match (has("create"), has("delete")) {
            (true, true) => Self::Replace,
            (false, true) => Self::Delete,
            (true, false) => Self::Create,
            _ if has("forget") => Self::Forget,
            _ if has("no-op") || has("read") => Self::None,
            // An action that a later Terraform adds gets the checks of an update.
            _ => Self::Update,
        }
    }
}

/// The plan for one resource instance.
#[derive(Clone, Debug)]
pub struct ResourceChange {
    /// Its address, as Terraform prints it.
    pub address: String,
    /// Where the state has it, if a `moved` block applies.
    pub previous_address: Option<String>,
    pub action: Action,
    pub importing: bool,
}

/// The plan for a `kubernetes_secret` or `kubernetes_secret_v1`.
#[derive(Debug)]
pub struct SecretChange {
    pub change: ResourceChange,
    /// As the state had it, if the refresh found the live Secret changed.
    pub last_applied: Option<PlannedSecret>,
    /// As it is live.
    pub before: Option<PlannedSecret>,
    /// As the apply leaves it.
    pub after: Option<PlannedSecret>,
    /// The attributes that force a replacement.
    pub replaced_for: Vec<String>,
}

impl SecretChange {
    /// The Secret, unless its name is computed.
    pub fn secret(&self) -> Option<&SecretRef> {
        [&self.before, &self.after].into_iter().find_map(|side| side.as_ref()?.secret.as_ref())
    }

    /// As the state has it. An import has no such version.
    pub fn applied(&self) -> Option<&PlannedSecret> {
        self.last_applied.as_ref().or(self.before.as_ref().filter(|_| !self.change.importing))
    }

    /// The Secret that the apply leaves at this address.
    pub fn secret_after(&self) -> Option<&SecretRef> {
        self.after.as_ref()?.secret.as_ref()
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// When it was made, to the second.
    pub timestamp: Option<Timestamp>,
    /// The `environment` that the root module is given or passes on, if there is one.
    pub environment: Option<String>,
    /// Every Secret, changed or not.
    pub secrets: Vec<SecretChange>,
    /// Those of `others` that may write or delete Secrets.
    pub objects: Vec<(ResourceChange, Object)>,
    /// The random values that it draws for the first time, each with its settings.
    pub new_random_values: Vec<(RandomAddress, Json)>,
    /// Whether the state is marked by a migration that has not finished.
    pub is_migrating: bool,
    /// Whether it lacks a Secret that the state has, and Terraform does not say that it failed.
    pub is_partial: bool,
    /// Whether an apply would save new outputs, or what the refresh found, in the state.
    pub updates_state: bool,
    /// Whether the configuration has a Secret resource, even one with no instances.
    pub configures_secrets: bool,
    /// The other resources to which something happens.
    pub others: Vec<ResourceChange>,
    /// The addresses of Secrets in the state, before and after the plan's moves.
    pub addresses_in_state: Vec<String>,
}

impl Plan {
    /// Whether an apply would do anything to a resource, if only import or move it.
    pub fn has_changes(&self) -> bool {
        !self.others.is_empty() || self.secrets.iter().any(|planned| !planned.change.is_idle())
    }

    /// The addresses at which the state holds a Secret, or will once the plan's moves are made.
    pub fn instances_in_state(&self) -> HashSet<Instance> {
        self.addresses_in_state.iter().filter_map(|address| Instance::parse(address)).collect()
    }
}

impl ResourceChange {
    pub fn is_idle(&self) -> bool {
        self.action == Action::None && !self.importing && self.previous_address.is_none()
    }

    pub fn verb(&self) -> &'static str {
        match self.action {
            Action::None if self.previous_address.is_some() => "move",
            Action::None | Action::Update if self.importing => "import",
            Action::None => "keep",
            Action::Create => "create",
            Action::Update => "update",
            Action::Replace => "replace",
            Action::Delete => "delete",
            Action::Forget => "forget",
        }
    }

    /// How many of `changes` there are for each verb.
    pub fn tally<'a>(changes: impl IntoIterator<Item = &'a Self>) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for change in changes {
            *counts.entry(change.verb()).or_default() += 1;
        }
        counts
    }
}

/// The name of an output that a migration keeps in the state until it has finished.
pub const MIGRATION_MARK: &str = "sadopt_is_migrating";
