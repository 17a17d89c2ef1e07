//! Getting a file's data key with whatever this user holds.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use miette::Diagnostic;

use super::identities::{self, IdentitySource};
use super::keyservice::KeyService;
use super::master_keys::MasterKey;
use super::{Environment, MasterKeys, Recipient, shamir};
use crate::model::SecretBytes;
use crate::sops::cipher::DataKey;

/// The private keys within reach. Nothing is read, run or asked until a file needs it.
pub struct Keyring {
    pub(super) environment: Environment,
    state: Mutex<State>,
}

struct State {
    sources: Vec<IdentitySource>,
    known: Vec<DataKey>,
}

/// Ways to unwrap a key, in the order in which they are tried: the user is asked only if need be.
#[derive(Clone, Copy, PartialEq)]
enum UnwrapMethod {
    /// Reading variables and files.
    KeyFiles,
    /// Running key commands and plugins, and asking for passphrases.
    Interactive,
    /// Calling gpg or a remote service, through sops.
    KeyService,
}

const UNWRAP_METHODS: [UnwrapMethod; 3] =
    [UnwrapMethod::KeyFiles, UnwrapMethod::Interactive, UnwrapMethod::KeyService];

impl Keyring {
    /// Looks for keys where sops does.
    pub(crate) fn from_env() -> Self {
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

    /// Unwraps the data key in `master_keys`, unless one that was unwrapped for another file
    /// `fits`.
    pub(in crate::sops) fn data_key(
        &self,
        master_keys: &MasterKeys,
        fits: impl Fn(&DataKey) -> bool,
    ) -> Result<DataKey, NoKey> {
        if let Some(key) = self.state().known.iter().find(|key| fits(key)) {
            return Ok(key.clone());
        }
        let mut search = self.search();
        let mut closed: Vec<_> = master_keys.groups.iter().collect();
        let mut secrets = Vec::new();
        for method in UNWRAP_METHODS {
            closed.retain(|group| {
                if secrets.len() >= master_keys.threshold {
                    return true;
                }
                let secret = group.iter().find_map(|key| search.unwrap(key, method));
                let stays_closed = secret.is_none();
                secrets.extend(secret);
                stays_closed
            });
        }
        let secret = match master_keys.groups.len() {
            _ if secrets.len() < master_keys.threshold => None,
            1 => secrets.first().cloned(),
            _ => shamir::combine(&secrets),
        };
        let Some(key) = secret.and_then(DataKey::new) else {
            let problem = |key: &MasterKey| search.failures.get(&key.recipient).cloned();
            return Err(NoKey {
                recipients: closed
                    .into_iter()
                    .flatten()
                    .map(|key| (key.recipient.clone(), problem(key)))
                    .collect(),
                places: self.state().sources.iter().filter_map(IdentitySource::report).collect(),
                opened_groups: secrets.len(),
                threshold: master_keys.threshold,
            });
        };
        self.state().known.push(key.clone());
        Ok(key)
    }

    pub(in crate::sops) fn held(&self, master_keys: &MasterKeys) -> Vec<Recipient> {
        let mut search = self.search();
        let is_held = |key: &&MasterKey| {
            UNWRAP_METHODS.into_iter().any(|method| search.unwrap(key, method).is_some())
        };
        master_keys.keys().filter(is_held).map(|key| key.recipient.clone()).collect()
    }

    fn search(&self) -> Search<'_> {
        Search {
            keyring: self,
            service: KeyService::new(&self.environment),
            failures: HashMap::new(),
        }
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
    failures: HashMap<Recipient, String>,
}

impl Search<'_> {
    fn unwrap(&mut self, key: &MasterKey, method: UnwrapMethod) -> Option<SecretBytes> {
        match (&key.recipient, method) {
            (Recipient::Age(..), UnwrapMethod::KeyService) if !self.service.has_remote() => None,
            (Recipient::Age(recipient, _), UnwrapMethod::KeyFiles | UnwrapMethod::Interactive) => {
                self.keyring.state().sources.iter_mut().find_map(|source| {
                    source.unwrap(
                        recipient,
                        &key.ciphertext,
                        method == UnwrapMethod::Interactive,
                        &self.keyring.environment,
                    )
                })
            }
            (recipient, UnwrapMethod::KeyService) => {
                (self.service.decrypt(recipient, &key.ciphertext))
                    .map_err(|problem| self.failures.insert(recipient.clone(), problem))
                    .ok()
            }
            _ => None,
        }
    }
}

/// No key within reach opens the file. It tells which would, and where none was found.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub struct NoKey {
    recipients: Vec<(Recipient, Option<String>)>,
    places: Vec<String>,
    opened_groups: usize,
    threshold: usize,
}

impl fmt::Display for NoKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.opened_groups, self.threshold) {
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
