//! The writes that `add`, `remove` and `rotate` share.

use crate::cli::args::WriteArgs;
use crate::cli::error::{Error, Result};
use crate::cli::invocation::Invocation;
use crate::cli::write::summary::{Impact, Summary, SummaryLine};
use crate::repo::{Repository, SopsRules, Transaction, Values};
use crate::sops;
use crate::sops::{KeyGroups, Recipient, WrappedDataKey};

/// What the writing actions share.
pub struct RecipientChange<'a> {
    pub cx: &'a Invocation<'a>,
    write: &'a WriteArgs,
    repository: &'a Repository,
    pub values: Values<'a>,
    pub key_groups: KeyGroups,
    pub rules: Option<SopsRules>,
}

impl<'a> RecipientChange<'a> {
    pub fn start(
        cx: &'a Invocation<'a>,
        repository: &'a Repository,
        write: &'a WriteArgs,
    ) -> Result<Self> {
        let values = repository.values_or_new(&cx.keyring)?;
        Ok(Self {
            key_groups: values.file.encrypted().key_groups(),
            rules: repository.sops_rules()?,
            cx,
            write,
            repository,
            values,
        })
    }

    pub fn rekey(&self, lock: Option<WrappedDataKey>) -> Result<Transaction> {
        let Some(lock) = lock else {
            return Ok(Transaction::default());
        };
        let (transaction, failures) =
            self.repository.stage_rekey(&self.values, &lock, &self.cx.keyring)?;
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
        edit: impl Fn(
            &SopsRules,
            &sops::SopsConfig,
            &Recipient,
        ) -> Result<sops::SopsConfig, sops::Error>,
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

    pub fn rotation(&self) -> SummaryLine {
        SummaryLine::new(
            Impact::Replaces,
            "rotate",
            self.values.source.path.display(),
            "gets a new data key; the values stay the same",
        )
    }

    pub fn carry_out(
        &self,
        steps: Vec<SummaryLine>,
        question: Option<&str>,
        transaction: Transaction,
    ) -> Result<bool> {
        Summary::new(None, steps).carry_out(
            self.cx,
            self.write,
            question,
            &self.repository.root,
            transaction,
        )
    }
}
