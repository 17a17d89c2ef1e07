//! A Terraform plan that is named on the command line.

use std::io::{self, IsTerminal};
use std::path::Path;

use miette::{Context, miette};

use crate::adopt::check_plan;
use crate::cli::{Hint, Result, input_name, read_input};
use crate::model::EnvName;
use crate::repo::Repository;
use crate::terraform::{Plan, PlanError};

/// A plan that has been read and not yet parsed.
pub struct PlanInput {
    name: String,
    json: Vec<u8>,
}

impl PlanInput {
    pub fn read(path: &Path) -> Result<Self> {
        // Waiting for a plan to be typed would look like a hang.
        if path == "-" && io::stdin().is_terminal() {
            return Err(miette!("no plan was given").hint(PlanError::HOW_TO_MAKE_ONE));
        }
        Ok(Self { name: input_name(path), json: read_input(path)? })
    }

    /// The plan, unless it shows that it is another environment's.
    pub fn parse(self, repository: &Repository, env: &EnvName) -> Result<Plan> {
        let plan = Plan::read(self.json).context(format!("cannot use {} as a plan", self.name))?;
        if plan.is_partial {
            return Err(PlanError::Unfinished)
                .context(format!("cannot use {} as a plan", self.name));
        }
        check_plan(env, &repository.bindings, &plan)?;
        Ok(plan)
    }
}
