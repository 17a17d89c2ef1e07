//! A Terraform plan that is named on the command line.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::Path;

use crate::cli::error::{Error, Result};
use crate::cli::input::input_name;
use crate::cli::invocation::Invocation;
use crate::model::EnvName;
use crate::repo::Repository;
use crate::terraform::{Plan, PlanError};

const HOW_TO_MAKE_IT: &str = "save the plan with `terraform plan -out=plan.tfplan`, then pass the \
    output of `terraform show -json plan.tfplan`";

/// A plan that has been read and not yet parsed.
pub struct PlanInput {
    name: String,
    json: Vec<u8>,
}

impl Invocation<'_> {
    pub fn read_plan(&self, path: &Path) -> Result<PlanInput> {
        // Waiting for a plan to be typed would look like a hang.
        if path == "-" && io::stdin().is_terminal() {
            return Err(Error::new("no plan was given").hint(HOW_TO_MAKE_IT));
        }
        Ok(PlanInput { name: input_name(path), json: self.read_input(path)? })
    }
}

impl PlanInput {
    /// The plan, unless it shows that it is another environment's.
    pub fn parse(self, repository: &Repository, env: &EnvName) -> Result<Plan> {
        let plan = Plan::read(self.json).map_err(|error| {
            let is_misuse = !matches!(
                error,
                PlanError::Errored | PlanError::Unfinished | PlanError::Version(_)
            );
            let error = Error::from(error).context(format!("cannot use {} as a plan", self.name));
            if is_misuse { error.hint(HOW_TO_MAKE_IT) } else { error }
        })?;
        let mut others = repository.environments()?.into_iter().filter(|other| other != env);
        let live = plan.secrets.iter().filter_map(|planned| planned.before.as_ref()?.uid.as_ref());
        let live: HashSet<_> = live.collect();
        let has_witness = |env: &EnvName| {
            repository.binding(env).witnesses.values().any(|uid| live.contains(uid))
        };
        let is_named = |env: &EnvName| plan.environment.as_deref() == Some(env.as_str());
        match others.find(|other| is_named(other) || (has_witness(other) && !has_witness(env))) {
            Some(other) => {
                Err(Error::new(format!("the plan is for environment {other}, not {env}"))
                    .hint("pass --env"))
            }
            None => Ok(plan),
        }
    }
}
