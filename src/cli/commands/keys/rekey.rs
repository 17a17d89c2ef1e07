//! The writes that `add`, `remove` and `rotate` share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::miette;

use crate::adopt::listed;
use crate::cli::{
    Hint, Impact, Invocation, Result, SummaryLine, choose_values_file, warn_of_kept_backups,
};
use crate::model::EnvName;
use crate::repo::{
    DecryptedValues, Repository, SopsRules, Transaction, ValuesFile, stage_backups_rekey,
};
use crate::sops::{KeyGroups, Recipient, RuleChanges, SopsConfig, WrappedDataKey};
use crate::{repo, sops};

/// The values file and its rule, opened in order to change who can read them.
pub struct Rekey<'a> {
    cx: &'a Invocation<'a>,
    repository: &'a Repository,
    pub values: DecryptedValues<'a>,
    pub key_groups: KeyGroups,
    /// The environments whose values the file holds.
    pub environments: Vec<EnvName>,
    pub rules: SopsRules,
    /// The recipients of the rule for the file, if there is one.
    pub configured: Option<KeyGroups>,
}

impl<'a> Rekey<'a> {
    pub fn open(cx: &'a Invocation<'a>, repository: &'a Repository) -> Result<Self> {
        let path = choose_values_file(cx, repository)?;
        let values = repository.values_file_at(&path)?.decrypt_or_create(&cx.keyring)?;
        let rules = SopsRules::read(&repository.root, &path)?;
        Ok(Self {
            cx,
            repository,
            key_groups: values.sops.encrypted().key_groups(),
            environments: repository.values_files().remove(&path).unwrap_or_default(),
            configured: rules.key_groups()?,
            values,
            rules,
        })
    }

    /// Adds the writes that put the values, and the backups of their environments, under `key`.
    pub fn stage_files(
        &self,
        key: &'a WrappedDataKey,
        transaction: &mut Transaction<'a>,
    ) -> Result<()> {
        let Self { cx, repository, values, .. } = self;
        let text = values.sops.rekey(key).map_err(repo::Error::sops(&values.file.path))?;
        transaction.write(&values.file, text);
        let is_included = |env: &EnvName| repository.layout().values(env) == values.file.path;
        warn_of_kept_backups(
            cx,
            stage_backups_rekey(
                &repository.root,
                values,
                is_included,
                key,
                &cx.keyring,
                transaction,
            )?,
        );
        Ok(())
    }

    /// Makes `edit` to the rule in `.sops.yaml`, for each of `recipients`.
    pub fn edit_rules(
        &mut self,
        recipients: &[Recipient],
        edit: impl Fn(&SopsConfig, &Path, &Recipient) -> Result<SopsConfig, sops::Error>,
    ) -> Result<()> {
        if self.configured.is_none() {
            self.cx
                .ui
                .warn("no rule in a .sops.yaml matches the values file, so only the file changes");
            return Ok(());
        }
        let (rules, root) = (&mut self.rules, self.repository.root.path());
        let values = rules.values.clone();
        let mut others = self.repository.values_files().into_keys().map(|other| root.join(other));
        if others.any(|other| other != values && rules.config.has_one_rule_for([&other, &values])) {
            rules.add_own_rule(&values, RuleChanges::default())?;
        }
        for recipient in recipients {
            rules.config = edit(&rules.config, &values, recipient)?;
        }
        Ok(())
    }

    /// `recipients` as sops would take them from the rule, with its `aws_profile` and comments.
    pub fn as_configured(&self, recipients: &[Recipient]) -> Result<Vec<Recipient>> {
        let configured = self.rules.key_groups()?;
        let spelt_out = recipients.iter().map(|recipient| {
            configured.as_ref().and_then(|groups| groups.find(recipient)).unwrap_or(recipient)
        });
        Ok(spelt_out.cloned().collect())
    }

    /// The recipient that `text` is, or that `.sops.yaml` calls so.
    pub fn recipient_called(&self, text: &str) -> Result<Recipient> {
        let known = [Some(&self.key_groups), self.configured.as_ref()]
            .into_iter()
            .flatten()
            .flat_map(KeyGroups::recipients);
        let mut named = BTreeSet::from_iter(
            known.filter(|recipient| self.rules.config.name_of(recipient) == Some(text)),
        );
        match (named.pop_first(), named.is_empty()) {
            (Some(recipient), true) => Ok(recipient.clone()),
            (Some(_), false) => Err(miette!("several recipients are called `{text}`")
                .hint("give the key; `sadopt keys list` shows them")),
            (None, _) => Ok(text.parse()?),
        }
    }

    /// The other values files that one of `recipients` can read.
    pub fn other_files_for(&self, recipients: &[Recipient]) -> Vec<PathBuf> {
        let can_read = |path: &PathBuf| {
            let file = self.repository.values_file_at(path).and_then(ValuesFile::parse);
            file.is_ok_and(|file| {
                file.recipients().iter().any(|reader| recipients.contains(reader))
            })
        };
        self.repository
            .values_files()
            .into_keys()
            .filter(|path| *path != self.values.file.path && can_read(path))
            .collect()
    }

    /// ` of stage, prod`, or nothing in a repository with one environment.
    pub fn of_environments(&self) -> String {
        if self.repository.bindings.len() > 1 {
            format!(" of {}", listed(&self.environments))
        } else {
            String::new()
        }
    }

    pub fn rotation_line(&self) -> SummaryLine {
        let detail = "gets a new data key; the values stay the same";
        SummaryLine::new(Impact::Replaces, "rotate", self.values.file.path.display(), detail)
    }
}
