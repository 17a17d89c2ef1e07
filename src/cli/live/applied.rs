//! Reads a unit that has no inventory: its state, and the live Secrets that this has.

use std::collections::HashMap;

use crate::adopt::{as_applied, check_state};
use crate::cli::{ChildEnvironment, Invocation, Result, Terraform, get_secrets, program_of};
use crate::model::{SecretRef, Secrets, StoredEnvironment};
use crate::repo::Repository;

pub struct AppliedUnit {
    /// What the state says of each Secret, in the form of entries and values.
    pub stored: StoredEnvironment,
    pub addresses: HashMap<SecretRef, String>,
    pub live: Secrets,
}

impl AppliedUnit {
    /// Fails unless `child` has the cluster that the state describes.
    pub fn read(
        cx: &Invocation<'_>,
        repository: &Repository,
        child: &ChildEnvironment,
    ) -> Result<Self> {
        let program = program_of(cx, &repository.unit(&child.env)?);
        let state = Terraform::in_folder(cx.ui, child, program, repository.root.path().to_owned())
            .state()?;
        let addresses = HashMap::from_iter(
            state.all_secrets().map(|(address, secret, _)| (secret.clone(), address)),
        );
        let live = get_secrets(cx.ui, &child.cluster, &Vec::from_iter(addresses.keys().cloned()))?;
        check_state(
            child.cluster.identity(),
            state.all_secrets().map(|(.., applied)| applied),
            &live,
        )?;
        Ok(Self { stored: as_applied(&state, &live), addresses, live })
    }
}

/// What `diff` and `scan` advise for a difference from the state.
pub const ADVICE_WITHOUT_INVENTORY: &str = "to keep a change made in the cluster, make it in the configuration too; `sadopt apply --allow NAMESPACE/NAME` undoes it";
