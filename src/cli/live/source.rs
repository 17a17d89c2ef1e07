//! Where live Secrets come from: the environment's own cluster, or a dump.

use std::collections::BTreeSet;
use std::path::Path;

use super::connect::Connection;
use crate::adopt::{Selector, check_dump};
use crate::cli::error::{Context, Error, Result};
use crate::cli::input::input_name;
use crate::cli::invocation::Invocation;
use crate::cli::output::target::Target;
use crate::cluster::read_dump;
use crate::model::{EnvName, SecretRef, Secrets, by_reference};
use crate::repo::Binding;

/// Secrets, or the way to them.
pub enum Live {
    Cluster(Box<Connection>),
    Dump { name: String, secrets: Secrets },
}

/// What a selector found.
#[derive(Default)]
pub struct Selection {
    pub secrets: Secrets,
    /// Helm's release records, which are large and never adopted, and so are only named.
    pub release_records: Vec<SecretRef>,
    /// What the user's rights hid, each a phrase that can follow "could not see".
    pub unseen: Vec<String>,
}

impl Selection {
    /// Warns of what was out of sight, and fails if any part of `selector` found nothing.
    pub fn require_all(
        &self,
        cx: &Invocation<'_>,
        selector: &Selector,
        target: &Target,
    ) -> Result<()> {
        self.unseen.iter().for_each(|part| cx.ui.warn(format!("could not see {part}")));
        let found: BTreeSet<_> = self.secrets.keys().chain(&self.release_records).collect();
        let failure = match selector.require_matches(&found, "Secret") {
            Ok(()) if found.is_empty() => Error::new("found no object of kind Secret to select"),
            Ok(()) => return Ok(()),
            Err(error) => error.into(),
        };
        Err(failure.hint(format!("this was searched: {target}")))
    }
}

impl Invocation<'_> {
    /// Reads the dump that `--from` names, if it names one.
    pub fn dump(&self, path: Option<&Path>) -> Result<Option<Live>> {
        let read = |path| {
            let name = input_name(path);
            let secrets =
                read_dump(self.read_input(path)?).context(format!("cannot use {name}"))?;
            Ok(Live::Dump { name, secrets: by_reference(secrets) })
        };
        path.map(read).transpose()
    }

    /// The `dump`, or else the environment's cluster.
    pub fn live(&self, dump: Option<Live>, env: &EnvName, binding: Binding) -> Result<Live> {
        if let Some(Live::Dump { secrets, .. }) = &dump
            && !self.global.trust_cluster
        {
            check_dump(env, &binding, secrets)?;
        }
        dump.map_or_else(|| Ok(Live::Cluster(self.connect(env, binding)?.into())), Ok)
    }
}

impl Live {
    /// Those of `wanted` that exist, and perhaps others.
    pub fn get(
        self,
        cx: &Invocation<'_>,
        env: &EnvName,
        wanted: &[SecretRef],
    ) -> Result<(Target, Secrets)> {
        match self {
            Self::Cluster(connection) => connection.get(cx, wanted),
            Self::Dump { name, secrets } => Ok((Target::of_dump(env, name), secrets)),
        }
    }

    /// The selected Secrets.
    pub fn select(
        self,
        cx: &Invocation<'_>,
        env: &EnvName,
        selector: &Selector,
    ) -> Result<(Target, Selection)> {
        if let Self::Cluster(connection) = self {
            return connection.select(cx, selector);
        }
        let (target, mut secrets) = self.get(cx, env, &[])?;
        secrets.retain(|_, secret| selector.selects(secret));
        Ok((target, Selection { secrets, ..Selection::default() }))
    }
}
