//! The writes that `add`, `remove` and `rotate` share.

use crate::cli::args::WriteArgs;
use crate::cli::plan::{Plan, Step, Weight};
use crate::cli::{Error, Invocation, Result};
use crate::repo::{Repository, SopsRules, Transaction, Values};
use crate::sops::{self, Audience, Lock, Recipient};

/// What the writing actions share.
pub struct Change<'a> {
    pub cx: &'a Invocation<'a>,
    write: &'a WriteArgs,
    repository: &'a Repository,
    pub values: Values<'a>,
    pub audience: Audience,
    pub rules: Option<SopsRules>,
}

impl<'a> Change<'a> {
    pub fn start(
        cx: &'a Invocation<'a>,
        repository: &'a Repository,
        write: &'a WriteArgs,
    ) -> Result<Self> {
        let values = repository.values_or_new(&cx.keyring)?;
        Ok(Self {
            audience: values.file.encrypted().audience(),
            rules: repository.sops_rules()?,
            cx,
            write,
            repository,
            values,
        })
    }

    pub fn relock(&self, lock: Option<Lock>) -> Result<Transaction> {
        let Some(lock) = lock else {
            return Ok(Transaction::default());
        };
        let (transaction, failures) =
            self.repository.stage_relock(&self.values, &lock, &self.cx.keyring)?;
        for failure in failures {
            let reason = Error::from(failure).causes.join(": ");
            self.cx.ui.warn(format!(
                "a backup stays as it is: {}",
                reason.lines().next().unwrap_or_default()
            ));
        }
        Ok(transaction)
    }

    /// The write of `.sops.yaml` after `edit` for each of `recipients`.
    pub fn configure(
        &self,
        recipients: &[Recipient],
        edit: impl Fn(&SopsRules, &sops::Config, &Recipient) -> Result<sops::Config, sops::Error>,
    ) -> Result<Transaction> {
        let mut transaction = Transaction::default();
        let Some(rules) = &self.rules else {
            self.cx
                .ui
                .warn("no rule in a .sops.yaml matches the values file, so only the file changes");
            return Ok(transaction);
        };
        let mut edited = None;
        for recipient in recipients {
            edited = Some(edit(rules, edited.as_ref().unwrap_or(&rules.config), recipient)?);
        }
        if let Some(config) = edited.filter(|config| config.text() != rules.config.text()) {
            transaction.write(&rules.source, config.text().to_owned());
        }
        Ok(transaction)
    }

    pub fn rotation(&self) -> Step {
        Step::new(
            Weight::Replaces,
            "rotate",
            self.values.source.path.display(),
            "gets a new data key; the values stay the same",
        )
    }

    pub fn carry_out(
        &self,
        steps: Vec<Step>,
        question: Option<&str>,
        transaction: Transaction,
    ) -> Result<bool> {
        Plan::new(None, steps).carry_out(
            self.cx,
            self.write,
            question,
            &self.repository.root,
            transaction,
        )
    }
}
