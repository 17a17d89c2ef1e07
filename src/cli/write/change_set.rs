//! The one way in which a command changes Secrets, in the repository or in the cluster.
//!
//! A command decides on its edits, puts them into a [`ChangeSet`], and calls
//! [`ChangeSet::finish`]. That adds the backup and the blocks, asks if need be, and writes.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use miette::{Context, miette};

use crate::adopt::{BlocksError, Operation, blocks_after, counted};
use crate::cli::{
    Hint, Impact, Invocation, NeedsState, RestoreResult, Result, RollbackSource, Summary,
    SummaryLine, Target, Ui, WriteArgs, advise_on_state, describe, engine_of,
};
use crate::cluster::{Evidence, Identity, RestoreStep, VerifiedCluster};
use crate::model::{Binding, SecretBytes, SecretEdit, Secrets};
use crate::repo::{
    Backup, Editor, RepoChange, RepoFile, Transaction, UnitChange, backup_copy,
    require_unit_reads_own_values,
};
use crate::terraform::Blocks;

#[must_use = "nothing happens until the change set is finished"]
pub struct ChangeSet<'a> {
    editor: &'a Editor<'a>,
    operation: Operation,
    edits: &'a [SecretEdit],
    lines: Vec<SummaryLine>,
    target: Target,
    live: Cow<'a, Secrets>,
    state: Option<SecretBytes>,
    backup_copy: Option<&'a Path>,
    binding: Option<Binding>,
    blocks: Option<Blocks>,
    unit_change: UnitChange,
    source: Option<RollbackSource>,
    rebinding: Option<&'a Identity>,
    restores: Option<(&'a VerifiedCluster, &'a [RestoreStep<'a>])>,
}

impl<'a> ChangeSet<'a> {
    pub fn new(
        editor: &'a Editor<'a>,
        operation: Operation,
        edits: &'a [SecretEdit],
        lines: impl IntoIterator<Item = SummaryLine>,
    ) -> Self {
        Self {
            editor,
            operation,
            edits,
            lines: lines.into_iter().collect(),
            target: Target::offline(editor.env),
            live: Cow::default(),
            state: None,
            backup_copy: None,
            binding: None,
            blocks: None,
            unit_change: UnitChange::default(),
            source: None,
            rebinding: None,
            restores: None,
        }
    }

    /// Puts these Secrets, which were read from `target`, into the backup.
    pub fn saving(self, target: Target, live: &'a Secrets) -> Self {
        Self { target, live: Cow::Borrowed(live), ..self }
    }

    pub fn saving_state(self, state: Option<SecretBytes>) -> Self {
        Self { state, ..self }
    }

    /// Copies the backup to `path` instead of to `backup.yaml`.
    pub fn copying_backup_to(self, path: Option<&'a Path>) -> Self {
        Self { backup_copy: path, ..self }
    }

    pub fn binding(self, binding: Option<Binding>) -> Self {
        Self { binding, ..self }
    }

    /// Writes these blocks, for a change whose edits do not tell what the state may hold.
    pub fn with_blocks(self, blocks: Blocks) -> Self {
        Self { blocks: Some(blocks), ..self }
    }

    /// Binds the environment to `cluster` in place of its former one, if that was rebuilt.
    pub fn rebinding(mut self, cluster: &'a VerifiedCluster) -> Self {
        let identity = cluster.identity();
        if let Evidence::Rebuilt(former) = &identity.evidence {
            self.lines.insert(
                0,
                SummaryLine::new(
                    Impact::Replaces,
                    "rebind",
                    self.editor.env,
                    identity.change_from(former),
                ),
            );
            (self.binding, self.rebinding) = (Some(identity.bind_anew(&self.live)), Some(identity));
        }
        self
    }

    pub fn changing_unit(self, unit_change: UnitChange) -> Self {
        Self { unit_change, ..self }
    }

    pub fn going_back_to(self, source: Option<RollbackSource>) -> Self {
        Self { source, ..self }
    }

    /// Writes to the cluster, once the backup of what that overwrites is on disk.
    pub fn restoring(self, cluster: &'a VerifiedCluster, steps: &'a [RestoreStep<'a>]) -> Self {
        Self { restores: Some((cluster, steps)), ..self }
    }

    /// Shows the change, asks where the operation needs consent, and writes it. `false` if nothing
    /// was written, because this is a dry run or there is nothing to write.
    pub fn finish(mut self, cx: &Invocation<'_>, args: &WriteArgs) -> Result<bool> {
        let Self { editor, operation, edits, .. } = self;
        if matches!(operation, Operation::Capture { .. } | Operation::Create | Operation::Set(_)) {
            require_unit_reads_own_values(
                &editor.repository.root,
                &editor.repository.config,
                editor.env,
            )?;
        }
        let blocks = self.take_blocks(cx)?;
        let transaction = self.stage(cx, blocks.as_ref())?;
        if let Some((cluster, steps)) = self.restores {
            cluster.dry_run(steps).context("nothing was changed, because a dry run failed")?;
        }

        let rebinding = self
            .rebinding
            .map(|identity| format!("Bind {} to {}?", editor.env, identity.observed.server));
        let question =
            rebinding.or_else(|| operation.question(editor.env, edits, &editor.stored.module));
        let mut summary = Summary::new(Some(self.target), self.lines);
        summary.source = self.source;
        let root = &editor.repository.root;
        let wrote = summary.commit(cx, args, question.as_deref(), root, transaction)?;
        let mut results = Vec::new();
        if wrote && let Some((cluster, steps)) = self.restores {
            results = restore(cx.ui, cluster, steps);
        }
        let failed = results.iter().filter(|result| result.error.is_some()).count();
        summary.cluster = matches!(operation, Operation::Rollback { .. }).then_some(results);
        cx.ui.report(&summary, args.output)?;
        if wrote && let Some(blocks) = &blocks {
            advise_on_state(cx, editor, edits, blocks)?;
        }
        if failed > 0 {
            let error = miette!("{} could not be restored", counted(failed, "Secret"));
            return Err(error.hint("run the same command again: it does only what is left"));
        }
        Ok(wrote)
    }

    /// Writes a change that is part of a larger one, which the user has agreed to. Gives the first file,
    /// which is the backup if there is one.
    pub fn write_unasked(mut self, cx: &Invocation<'_>) -> Result<PathBuf> {
        let blocks = self.take_blocks(cx)?;
        let (transaction, root) = (self.stage(cx, blocks.as_ref())?, &self.editor.repository.root);
        let path = transaction.paths().first().map(|path| cx.shown(root, path));
        if !transaction.is_empty() {
            transaction.commit(root)?;
        }
        Ok(path.unwrap_or_default())
    }

    /// What `sadopt.tf` must hold afterwards. `None` leaves it as it is.
    fn take_blocks(&mut self, cx: &Invocation<'_>) -> Result<Option<Blocks>> {
        let Self { editor, operation, edits, .. } = *self;
        if self.blocks.is_some() || !operation.needs_blocks(edits) {
            return Ok(self.blocks.take());
        }
        let current = editor.unit_blocks()?;
        match blocks_after(
            current.blocks(),
            &current.unit,
            cx.state_addresses.get(),
            operation,
            edits,
        ) {
            Err(reason @ BlocksError::NeedsState(_)) => {
                Err(NeedsState { env: editor.env.clone(), reason }.into())
            }
            blocks => Ok(Some(blocks?)),
        }
    }

    fn stage(&self, cx: &Invocation<'_>, blocks: Option<&Blocks>) -> Result<Transaction<'static>> {
        let Editor { repository, values, new_key, .. } = self.editor;
        if let Some(key) = new_key {
            cx.ui.warn(format!(
                "backups are encrypted for a new age key in {}; keep a copy of it somewhere safe",
                key.path.display()
            ));
        } else if !repository.has_inventory() && !values.sops.encrypted().can_decrypt(&cx.keyring) {
            cx.ui.warn(
                "backups are encrypted for the rule in .sops.yaml, and you hold none of its keys",
            );
        }
        let blocks = match blocks {
            Some(blocks) => Some((blocks, engine_of(cx, &self.editor.unit_blocks()?.unit))),
            None => None,
        };
        Ok(self.editor.stage(&RepoChange {
            backup: &Backup {
                origin: self.target.origin(self.operation.command()),
                secrets: Cow::Borrowed(&self.live),
                edits: Cow::Borrowed(self.edits),
                state: self.state.clone(),
            },
            always_backs_up: self.operation.always_backs_up(),
            backup_copy: self.backup_copy(cx)?,
            blocks,
            binding: self.binding.as_ref(),
            unit: &self.unit_change,
        })?)
    }

    fn backup_copy(&self, cx: &Invocation<'_>) -> Result<Option<RepoFile>> {
        let backs_up =
            self.operation.always_backs_up() || self.edits.iter().any(SecretEdit::is_change);
        if !backs_up || !self.operation.copies_backup() {
            return Ok(None);
        }
        let chosen = self.backup_copy.map(|path| cx.folder.join(path));
        let copy = backup_copy(&self.editor.repository.root, chosen.as_deref())?;
        if copy.is_none() {
            cx.ui.warn(
                "backup.yaml is not sadopt's, and stays as it is; roll back from the file in \
                 .sadopt/backups",
            );
        }
        Ok(copy)
    }
}

fn restore(ui: &Ui, cluster: &VerifiedCluster, steps: &[RestoreStep<'_>]) -> Vec<RestoreResult> {
    let results = cluster.restore(steps).into_iter().map(|(secret, result)| {
        for dropped in result.iter().flat_map(|restored| &restored.dropped) {
            ui.warn(format!("{secret} was created without {dropped}"));
        }
        RestoreResult { secret, error: result.err().map(describe) }
    });
    results.collect()
}
