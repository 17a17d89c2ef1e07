//! Getting a file's data key with whatever this user holds.

use std::ffi::OsString;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use miette::Diagnostic;

use super::identities::{self, Source};
use super::keyservice::KeyService;
use super::wrapping::Wrapped;
use super::{Environment, Recipient, Wrapping, shamir};
use crate::model::SecretBytes;
use crate::sops::cipher::DataKey;

/// The private keys within reach. Nothing is read, run or asked until a file needs it.
pub struct Keyring {
    pub(super) environment: Environment,
    state: Mutex<State>,
}

struct State {
    sources: Vec<Source>,
    known: Vec<DataKey>,
}

/// Ways to unwrap a key, from the least troublesome on.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    /// Reading variables and files.
    Quiet,
    /// Running key commands and plugins, and asking for passphrases.
    Asking,
    /// Calling gpg or a remote service, through sops.
    Service,
}

const EFFORTS: [Effort; 3] = [Effort::Quiet, Effort::Asking, Effort::Service];

impl Keyring {
    /// Looks for keys where sops does.
    pub fn from_env() -> Self {
        Self::from_vars(std::env::vars_os())
    }

    /// As [`Self::from_env`], with these variables in place of the process's own.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let environment = Environment(
            vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        );
        let state = State { sources: identities::sources(&environment), known: Vec::new() };
        Self { environment, state: Mutex::new(state) }
    }

    /// A data key that is known already and `fits`, or else the one in `wrapping`.
    pub(in crate::sops) fn data_key(
        &self,
        wrapping: &Wrapping,
        fits: impl Fn(&DataKey) -> bool,
    ) -> Result<DataKey, NoKey> {
        if let Some(key) = self.state().known.iter().find(|key| fits(key)) {
            return Ok(key.clone());
        }
        let mut search = self.search();
        let mut closed: Vec<_> = wrapping.groups.iter().collect();
        let mut secrets = Vec::new();
        for effort in EFFORTS {
            closed.retain(|group| {
                let is_needed = secrets.len() < wrapping.threshold;
                let secret =
                    group.iter().filter(|_| is_needed).find_map(|key| search.unwrap(key, effort));
                secret.map(|secret| secrets.push(secret)).is_none()
            });
        }
        let secret = match wrapping.groups.len() {
            _ if secrets.len() < wrapping.threshold => None,
            1 => secrets.first().cloned(),
            _ => shamir::combine(&secrets),
        };
        let Some(key) = secret.and_then(DataKey::new) else {
            let problem = |key: &Wrapped| {
                search
                    .failures
                    .iter()
                    .find(|(recipient, _)| *recipient == key.recipient)
                    .map(|(_, problem)| problem.clone())
            };
            return Err(NoKey {
                recipients: closed
                    .into_iter()
                    .flatten()
                    .map(|key| (key.recipient.clone(), problem(key)))
                    .collect(),
                places: self.state().sources.iter().filter_map(Source::report).collect(),
                groups: (secrets.len(), wrapping.threshold),
            });
        };
        self.state().known.push(key.clone());
        Ok(key)
    }

    pub(in crate::sops) fn held(&self, wrapping: &Wrapping) -> Vec<Recipient> {
        let mut search = self.search();
        let is_held =
            |key: &&Wrapped| EFFORTS.into_iter().any(|effort| search.unwrap(key, effort).is_some());
        wrapping.keys().filter(is_held).map(|key| key.recipient.clone()).collect()
    }

    fn search(&self) -> Search<'_> {
        Search { keyring: self, service: KeyService::new(&self.environment), failures: Vec::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keyring")
    }
}

struct Search<'a> {
    keyring: &'a Keyring,
    service: KeyService<'a>,
    failures: Vec<(Recipient, String)>,
}

impl Search<'_> {
    fn unwrap(&mut self, key: &Wrapped, effort: Effort) -> Option<SecretBytes> {
        match (&key.recipient, effort) {
            (Recipient::Age(_), Effort::Service) => None,
            (Recipient::Age(recipient), _) => {
                self.keyring.state().sources.iter_mut().find_map(|source| {
                    source.unwrap(
                        recipient,
                        &key.ciphertext,
                        effort == Effort::Asking,
                        &self.keyring.environment,
                    )
                })
            }
            (recipient, Effort::Service) => (self.service.decrypt(recipient, &key.ciphertext))
                .map_err(|problem| self.failures.push((recipient.clone(), problem)))
                .ok(),
            _ => None,
        }
    }
}

/// No key within reach opens the file. It tells which would, and where none was found.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub struct NoKey {
    recipients: Vec<(Recipient, Option<String>)>,
    places: Vec<String>,
    /// How many key groups were opened, and how many it takes.
    groups: (usize, usize),
}

impl fmt::Display for NoKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.groups {
            (opened, needed) if opened >= needed => {
                return f.write_str("its encrypted data key is damaged");
            }
            (_, 1) => f.write_str("you hold no key that opens it\nIt is encrypted for:")?,
            (opened, needed) => write!(
                f,
                "it takes keys from {needed} groups, and yours open {opened}\nThe other groups \
                 have:"
            )?,
        }
        for (recipient, problem) in &self.recipients {
            write!(f, "\n  {} {recipient}", recipient.type_name())?;
            if let Some(problem) = problem {
                write!(f, ": {problem}")?;
            }
        }
        if !self.places.is_empty() {
            f.write_str("\nAn age key was sought in:")?;
        }
        self.places.iter().try_for_each(|place| write!(f, "\n  {place}"))
    }
}
