//! The writes that `add`, `remove` and `rotate` share.

use std::path::Path;

use crate::cli::{Error, Impact, Invocation, Result, SummaryLine};
use crate::repo::{DecryptedValues, Repository, SopsRules, Transaction, stage_rekey};
use crate::sops;
use crate::sops::{KeyGroups, Recipient, SopsConfig, WrappedDataKey};

/// The values file and its rule, opened in order to change who can read them.
pub struct Rekey<'a> {
    cx: &'a Invocation<'a>,
    repository: &'a Repository,
    pub values: DecryptedValues<'a>,
    pub key_groups: KeyGroups,
    pub rules: Option<SopsRules>,
}

impl<'a> Rekey<'a> {
    pub fn open(cx: &'a Invocation<'a>, repository: &'a Repository) -> Result<Self> {
        let values = repository.values_file()?.decrypt_or_create(&cx.keyring)?;
        let rules = SopsRules::read(&repository.root, repository.layout())?;
        Ok(Self { cx, repository, key_groups: values.sops.encrypted().key_groups(), values, rules })
    }

    /// Adds the writes that put the values and the backups under `key`.
    pub fn stage_files(
        &self,
        key: &'a WrappedDataKey,
        transaction: &mut Transaction<'a>,
    ) -> Result<()> {
        let root = &self.repository.root;
        for failure in stage_rekey(root, &self.values, key, &self.cx.keyring, transaction)? {
            let reason = format!("{:#}", Error::from(failure));
            self.cx.ui.warn(format!(
                "a backup stays as it is: {}",
                reason.lines().next().unwrap_or_default()
            ));
        }
        Ok(())
    }

    /// Adds the write of `.sops.yaml` after `edit` for each of `recipients`.
    pub fn stage_rules(
        &self,
        recipients: &[Recipient],
        edit: impl Fn(&SopsConfig, &Path, &Recipient) -> Result<SopsConfig, sops::Error>,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let Some(rules) = &self.rules else {
            self.cx
                .ui
                .warn("no rule in a .sops.yaml matches the values file, so only the file changes");
            return Ok(());
        };
        let mut edited = None;
        for recipient in recipients {
            edited =
                Some(edit(edited.as_ref().unwrap_or(&rules.config), &rules.values, recipient)?);
        }
        if let Some(config) = edited.filter(|config| config.text() != rules.config.text()) {
            transaction.write(&rules.file, config.text().to_owned());
        }
        Ok(())
    }

    pub fn rotation_line(&self) -> SummaryLine {
        let detail = "gets a new data key; the values stay the same";
        SummaryLine::new(Impact::Replaces, "rotate", self.values.file.path.display(), detail)
    }
}
